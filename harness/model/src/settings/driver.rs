//! The drivers: those that are built in, what each is known to do, and how a scenario names one.

use std::collections::BTreeSet;
use std::fmt;

use strum::{Display, EnumMessage, EnumString, IntoStaticStr, VariantArray};

use super::command;
use crate::format::tree::Value;
use crate::format::{
    Condition, Field, Read, Resolved, Setting, Settings, Shape, Table, Usage, Word, form, settings,
};

/// The built-in drivers. Each doc comment is its row in the manual.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumMessage,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum DriverName {
    /// lockstorm's lock, on one primary
    Native,
    /// lockstorm's lock, over a quorum
    Redlock,
    /// No lock, as a control
    None,
    /// The lock that people write by hand
    Setnx,
    /// `setnx` with a release that checks the owner with `GET`, and then sends `DEL`
    BrokenGetDel,
    /// `setnx` with a release that sends `DEL` unchecked, even after a failed acquire
    BrokenBlindRelease,
    /// `setnx` that does not release when the work fails
    BrokenNoFinally,
    /// `setnx` that sets no expiry
    BrokenNoTtl,
    /// A peer: the Java library
    Redisson,
    /// A peer: the lock of the Python client
    RedisPy,
    /// A peer: the Go library
    Redsync,
    /// A peer: the Node.js library
    RedisSemaphore,
    /// A peer: the Rust library
    Rslock,
    /// A peer: the npm package `redlock`
    NodeRedlock,
    /// A peer: Spring Integration's `RedisLockRegistry`
    SpringIntegration,
}

/// What is known of a driver's lock before it starts. The rest is in its `hello`.
#[derive(Clone, Copy)]
pub struct Abilities {
    /// It wraps someone else's library, which has releases to choose from.
    pub is_peer: bool,
    pub takes_lock: bool,
    pub expires: bool,
    /// Its `try_lock` gives up after some tries, whatever its wait.
    pub limits_tries: bool,
    /// Its waiters are told of a release, and need not poll.
    pub is_notified: bool,
    /// It surely checks the owner and deletes in one step.
    pub releases_safely: bool,
    /// The share of a lease that is left when its watchdog renews, if that is known.
    pub renewal_margin: Option<f64>,
}

impl Abilities {
    const UNKNOWN: Self = Self {
        is_peer: false,
        takes_lock: true,
        expires: true,
        limits_tries: false,
        is_notified: false,
        releases_safely: false,
        renewal_margin: None,
    };
}

impl DriverName {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Self::VARIANTS.iter().copied()
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn abilities(self) -> Abilities {
        let sound = Abilities {
            releases_safely: true,
            renewal_margin: Some(2.0 / 3.0),
            ..Abilities::UNKNOWN
        };
        let hand_written = Abilities { limits_tries: true, renewal_margin: None, ..sound };
        let peer = Abilities { is_peer: true, ..sound };
        match self {
            Self::Native | Self::Redlock => Abilities { is_notified: true, ..sound },
            Self::None => Abilities { takes_lock: false, ..Abilities::UNKNOWN },
            Self::Setnx | Self::BrokenNoFinally => hand_written,
            Self::BrokenGetDel | Self::BrokenBlindRelease => {
                Abilities { releases_safely: false, ..hand_written }
            }
            Self::BrokenNoTtl => Abilities { expires: false, ..hand_written },
            Self::Redisson => Abilities { is_notified: true, ..peer },
            Self::RedisPy | Self::Redsync | Self::Rslock | Self::SpringIntegration => peer,
            Self::RedisSemaphore => Abilities { renewal_margin: Some(0.2), ..peer },
            // It renews a fixed time before the end, whatever the ttl.
            Self::NodeRedlock => Abilities { renewal_margin: None, ..peer },
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Driver {
    /// `version` picks another release of a peer's library.
    BuiltIn { name: DriverName, version: Option<String> },
    /// The user's own program and its arguments. Never empty.
    Command(Vec<String>),
}

impl Driver {
    /// Whether it is lockstorm's own lock, which has every capability and reports its renewals.
    pub fn is_own(&self) -> bool {
        matches!(self, Self::BuiltIn { name: DriverName::Native | DriverName::Redlock, .. })
    }

    pub fn abilities(&self) -> Abilities {
        match self {
            Self::BuiltIn { name, .. } => name.abilities(),
            Self::Command(_) => Abilities::UNKNOWN,
        }
    }
}

impl From<DriverName> for Driver {
    fn from(name: DriverName) -> Self {
        Self::BuiltIn { name, version: None }
    }
}

/// `native`, `redisson 4.8.0`, or a command line.
impl fmt::Display for Driver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn { name, version: None } => name.fmt(formatter),
            Self::BuiltIn { name, version: Some(version) } => write!(formatter, "{name} {version}"),
            Self::Command(words) => formatter.write_str(&words.join(" ")),
        }
    }
}

settings! {
    pub struct Keys {
        /// The lock under test.
        driver: Vec<Driver> = setting().one_or_more("\"native\"").or(vec![DriverName::Native.into()]),
        /// Another release of a peer's library than the pinned one.
        version: Option<String> = version().optional(),
    }
}

settings! {
    struct DriverTable {
        /// Your own driver: the program, then its arguments.
        command: Option<Vec<String>> = command::setting().optional(),
        /// A built-in driver.
        name: Option<DriverName> = form::word().optional(),
        /// The release of that driver's library.
        version: Option<String> = version().optional(),
    }
}

impl Resolved for Vec<Driver> {
    type Keys = Keys;

    /// Gives `lock.version` to the peers that have none of their own.
    fn resolve(
        Keys { driver: mut drivers, version }: Keys,
        table: &Table<'_>,
        usage: &mut Usage,
    ) -> Read<Self> {
        let Some(chosen) = version else { return Ok(drivers) };
        let mut libraries = BTreeSet::new();
        for driver in &mut drivers {
            if let Driver::BuiltIn { name, version: version @ None } = driver
                && name.abilities().is_peer
            {
                *version = Some(chosen.clone());
                libraries.insert(*name);
            }
        }
        if libraries.len() > 1 {
            let problem = "`lock.version` is ambiguous in a fleet of several libraries".to_owned();
            let fix =
                "give it in the list instead, as { name = \"redisson\", version = \"4.8.0\" }";
            return Err(table.mistake(&["version", "driver"], problem, fix));
        }
        let peers = DriverName::all().filter(|name| name.abilities().is_peer);
        let peers: Vec<_> = peers.map(DriverName::name).collect();
        let needs = &format!("a driver without a version of its own, out of {}", peers.join(", "));
        usage.key(
            table,
            "version",
            Condition { holds: !libraries.is_empty(), decided_by: "driver", needs },
        );
        Ok(drivers)
    }

    fn to_keys(&self) -> Keys {
        Keys { driver: self.clone(), version: None }
    }
}

fn setting() -> Setting<Driver> {
    let shape = || {
        Shape::AnyOf(vec![
            Shape::Word(DriverName::words()),
            Shape::Table(DriverTable::keys().to_vec()),
        ])
    };
    let write = |driver: &Driver| match driver.clone() {
        Driver::BuiltIn { name, version: None } => name.name().into(),
        Driver::BuiltIn { name, version } => {
            DriverTable { command: None, name: Some(name), version }.write().into()
        }
        Driver::Command(words) => {
            DriverTable { command: Some(words), name: None, version: None }.write().into()
        }
    };
    Setting::new(shape, read, write)
}

fn read(field: &Field<'_>, usage: &mut Usage) -> Read<Driver> {
    if !matches!(field.node.value, Value::Table(_)) {
        let name =
            field.choice(&DriverName::words(), DriverName::VARIANTS).map_err(|mut mistake| {
                mistake.fix.push_str(", or your own as { command = [\"python3\", \"driver.py\"] }");
                mistake
            });
        return name.map(Driver::from);
    }
    let table = Table::of(field, DriverTable::keys())?;
    match DriverTable::read(&table, usage)? {
        DriverTable { command: Some(words), name: None, version: None } => {
            Ok(Driver::Command(words))
        }
        DriverTable { command: Some(_), .. } => {
            let problem = "a driver with a `command` has no `name` or `version`".to_owned();
            Err(table.mistake(&["name", "version", "command"], problem, "keep one or the other"))
        }
        DriverTable { name: None, .. } => Err(table.missing("name", "redisson")),
        DriverTable { name: Some(name), version: Some(_), .. } if !name.abilities().is_peer => {
            let problem = format!("`{name}` is part of lockstorm, and has no other versions");
            Err(table.mistake(&["version"], problem, "remove `version`"))
        }
        DriverTable { name: Some(name), version, .. } => Ok(Driver::BuiltIn { name, version }),
    }
}

fn version() -> Setting<String> {
    Setting::new(
        || Shape::Text,
        |field, _| read_version(field),
        |version: &String| version.as_str().into(),
    )
}

/// It goes into build files, folder names and package managers' arguments, so it is kept plain.
fn read_version(field: &Field<'_>) -> Read<String> {
    let version = field.text_or_digits()?.trim();
    let is_plain = version.starts_with(|first: char| first.is_ascii_alphanumeric())
        && version.chars().all(|each| each.is_ascii_alphanumeric() || ".-+_".contains(each));
    if !is_plain {
        return Err(field.mistake("is not a version", "name one exact release, such as \"4.8.0\""));
    }
    Ok(version.to_owned())
}
