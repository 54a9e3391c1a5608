//! What a server says of itself in reply to INFO.

use std::time::Duration;

use redis::{Cmd, Value};

use super::wire;
use crate::Error;
use crate::protocol::{ReplicaReport, SHORTFALL_MIN, Time};

/// A replica is counted once it keeps up within this time, so that counting it stalls nothing.
pub(super) const KEEPING_UP: Duration = Duration::from_millis(250);

pub(crate) struct Info {
    text: String,
    replicas: Vec<Replica>,
}

impl Info {
    pub fn command() -> Cmd {
        redis::cmd("INFO").arg("replication").take()
    }

    /// Its reply also has the `run_id`.
    pub fn command_with_identity() -> Cmd {
        redis::cmd("INFO").arg("server").arg("replication").take()
    }

    pub fn parse(value: &Value) -> Result<Self, Error> {
        let text = wire::text(value).ok_or_else(|| wire::refused("INFO", value))?;
        let is_numbered =
            |name: &str| name.strip_prefix("slave").is_some_and(|n| n.parse::<u32>().is_ok());
        let lines = fields(&text).filter(|(name, _)| is_numbered(name));
        Ok(Self { replicas: lines.map(|(_, line)| Replica::parse(line)).collect(), text })
    }

    fn field(&self, wanted: &str) -> &str {
        fields(&self.text).find(|(name, _)| *name == wanted).map_or("", |(_, value)| value)
    }

    /// Changes when the server restarts, and differs between servers.
    pub fn run_id(&self) -> &str {
        self.field("run_id")
    }

    pub fn is_replica(&self) -> bool {
        self.field("role") == "slave"
    }

    /// Whether it has had a replica, or a backup, in the last hour or so.
    pub fn has_replicated(&self) -> bool {
        self.field("repl_backlog_active") == "1"
    }

    fn offset(&self) -> u64 {
        self.field("master_repl_offset").parse().unwrap_or(0)
    }

    /// What one INFO can tell. It takes an earlier one to tell who is current and who has departed.
    pub fn report(&self) -> ReplicaReport {
        let mut report = ReplicaReport::default();
        for replica in &self.replicas {
            report.online += u32::from(replica.is_online);
            report.silent += u32::from(replica.is_online && replica.silence > SHORTFALL_MIN);
            report.syncing += u32::from(!replica.is_online && !replica.is_backup);
        }
        report
    }
}

fn fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.split_once(':'))
}

struct Replica {
    address: String,
    is_backup: bool,
    is_online: bool,
    offset: u64,
    /// Since its last acknowledgement, in whole seconds. It sends one each second.
    silence: Duration,
}

impl Replica {
    fn parse(line: &str) -> Self {
        let part = |name| line.split(',').find_map(|part| part.strip_prefix(name));
        let number = |name| part(name).and_then(|digits| digits.parse().ok()).unwrap_or(0);
        Self {
            address: line.split(",state=").next().unwrap_or_default().into(),
            is_backup: number("port=") == 0,
            // One that is still loading the data is listed as online, but has acknowledged nothing.
            is_online: part("state=") == Some("online") && number("offset=") > 0,
            offset: number("offset="),
            silence: Duration::from_secs(number("lag=")),
        }
    }
}

/// What is remembered of a primary's replicas from one INFO to the next.
#[derive(Default)]
pub(crate) struct ReplicaHistory {
    /// When the latest INFO was sent, and what it came to.
    sent: Time,
    pub report: ReplicaReport,
    /// The addresses of the replicas that were acknowledging.
    active: Vec<String>,
    /// What a replica must have acknowledged to be current, and when the primary had written that.
    mark: Option<(u64, Time)>,
}

impl ReplicaHistory {
    /// Takes the reply to an INFO that was `sent` then, unless a later one has overtaken it.
    pub fn update(&mut self, info: &Info, sent: Time) -> Option<ReplicaReport> {
        if sent < self.sent {
            return None;
        }
        let (mut report, mut active) = (info.report(), Vec::new());
        for replica in info.replicas.iter().filter(|replica| replica.is_online) {
            self.active.retain(|address| *address != replica.address);
            if replica.silence <= Duration::from_secs(1) {
                active.push(replica.address.clone());
                report.current += u32::from(self.mark.is_some_and(|mark| replica.offset >= mark.0));
            }
        }
        report.departed = std::mem::replace(&mut self.active, active).len() as u32;
        if self.mark.is_none_or(|(_, marked)| sent >= marked + KEEPING_UP) {
            self.mark = Some((info.offset(), sent));
        }
        (self.sent, self.report) = (sent, report);
        Some(report)
    }
}
