//! The messages between the harness and a driver. `docs/driver-protocol.md` is the contract.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use lockstorm_model::history::Key;
use lockstorm_model::schedule::Behaviour;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

pub const VERSION: u32 = 1;

/// From the harness to a driver.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Order {
    Setup(Box<Setup>),
    Jobs { jobs: Vec<JobRow> },
    Cancel,
    Stop,
}

/// From a driver to the harness.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Report {
    Hello(Hello),
    Ready {
        #[serde(skip_serializing_if = "Option::is_none")]
        can: Option<BTreeSet<Capability>>,
    },
    Fatal {
        message: String,
        bad_input: bool,
    },
    Steps {
        now_ns: u64,
        steps: Vec<StepRow>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub protocol: u32,
    pub driver: String,
    pub version: String,
    #[serde(default)]
    pub can: BTreeSet<Capability>,
    #[serde(default = "single")]
    pub topologies: Vec<String>,
    #[serde(default)]
    pub options: Vec<String>,
    #[serde(default)]
    pub key_prefix: String,
    /// How its operations look as Redis commands. The proxy reads it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wire: Option<serde_json::Value>,
}

fn single() -> Vec<String> {
    vec!["single".into()]
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    Tokens,
    Watchdog,
    LossNotice,
    Cancel,
    Reentry,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub clients: usize,
    pub prefix: String,
    pub live: bool,
    pub redis: RedisSetup,
    pub lock: LockSetup,
}

/// Not `Debug`, so that the password cannot reach a log.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RedisSetup {
    pub topology: String,
    pub addresses: Vec<String>,
    pub address_map: BTreeMap<String, String>,
    pub primary_name: Option<String>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub database: i64,
    pub tls: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LockSetup {
    pub wait_ns: Option<u64>,
    pub expiry: ExpiryName,
    pub ttl_ms: u64,
    pub on_loss: OnLossName,
    pub options: serde_json::Map<String, serde_json::Value>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExpiryName {
    Lease,
    Watchdog,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnLossName {
    Continue,
    Abort,
}

/// Client, key, due, think, hold, depth and work.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct JobRow(pub u32, pub Key, pub u64, pub u64, pub u64, pub u32, pub Behaviour);

/// Client, step, stamp and detail.
#[derive(Debug, Serialize, Deserialize)]
pub struct StepRow(pub u32, pub StepName, pub u64, #[serde(default)] pub Detail);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepName {
    Ask,
    Refused,
    Cancelled,
    Error,
    Enter,
    Renewed,
    Lost,
    Exit,
    Abort,
    Released,
    NotOwner,
    ReleaseError,
    Kept,
}

#[derive(Debug, Default, Serialize)]
#[serde(untagged)]
pub enum Detail {
    #[default]
    None,
    Number(u64),
    Text(String),
}

impl Detail {
    pub fn number(&self) -> Option<u64> {
        if let Self::Number(number) = *self { Some(number) } else { None }
    }
}

// Serde's tagged and untagged enums copy their input into a tree first, which costs more than a
// lock cycle does. So the rows are read directly, and only the rare messages are read twice.

#[derive(Deserialize)]
#[serde(expecting = "an object with a `type`")]
struct Envelope {
    r#type: String,
    #[serde(default)]
    jobs: Vec<JobRow>,
    #[serde(default)]
    steps: Vec<StepRow>,
    now_ns: Option<u64>,
    can: Option<BTreeSet<Capability>>,
    #[serde(default)]
    message: String,
    #[serde(default)]
    bad_input: bool,
}

impl Order {
    pub fn parse(line: &[u8]) -> serde_json::Result<Self> {
        let envelope: Envelope = serde_json::from_slice(line)?;
        match envelope.r#type.as_str() {
            "setup" => Ok(Self::Setup(serde_json::from_slice(line)?)),
            "jobs" => Ok(Self::Jobs { jobs: envelope.jobs }),
            "cancel" => Ok(Self::Cancel),
            "stop" => Ok(Self::Stop),
            other => Err(de::Error::unknown_variant(other, &["setup", "jobs", "cancel", "stop"])),
        }
    }
}

impl Report {
    pub fn parse(line: &[u8]) -> serde_json::Result<Self> {
        let Envelope { r#type, steps, now_ns, can, message, bad_input, .. } =
            serde_json::from_slice(line)?;
        match r#type.as_str() {
            "hello" => Ok(Self::Hello(serde_json::from_slice(line)?)),
            "ready" => Ok(Self::Ready { can }),
            "fatal" => Ok(Self::Fatal { message, bad_input }),
            "steps" => Ok(Self::Steps {
                now_ns: now_ns.ok_or_else(|| de::Error::missing_field("now_ns"))?,
                steps,
            }),
            other => Err(de::Error::unknown_variant(other, &["hello", "ready", "fatal", "steps"])),
        }
    }
}

/// A message as one line.
pub fn line(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("messages have only string keys");
    line.push(b'\n');
    line
}

impl<'de> Deserialize<'de> for Detail {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DetailVisitor)
    }
}

struct DetailVisitor;

impl Visitor<'_> for DetailVisitor {
    type Value = Detail;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("null, a whole number or a message")
    }

    fn visit_unit<E>(self) -> Result<Detail, E> {
        Ok(Detail::None)
    }

    fn visit_u64<E>(self, number: u64) -> Result<Detail, E> {
        Ok(Detail::Number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Detail, E> {
        Ok(Detail::Text(text.into()))
    }
}
