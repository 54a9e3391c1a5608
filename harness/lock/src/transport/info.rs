//! What a server says of itself in reply to INFO.

use redis::{Cmd, Value};

use super::wire;
use crate::Error;
use crate::protocol::ReplicaReport;

pub(super) struct Info(String);

impl Info {
    pub fn command() -> Cmd {
        redis::cmd("INFO").arg("replication").take()
    }

    /// Its reply also has the `run_id`.
    pub fn command_with_identity() -> Cmd {
        redis::cmd("INFO").arg("server").arg("replication").take()
    }

    pub fn parse(value: &Value) -> Result<Self, Error> {
        wire::text(value).map(Self).ok_or_else(|| wire::refused("INFO", value))
    }

    fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.lines().filter_map(|line| line.split_once(':'))
    }

    fn field(&self, wanted: &str) -> &str {
        self.fields().find(|(name, _)| *name == wanted).map_or("", |(_, value)| value)
    }

    /// Changes when the server restarts, and differs between servers.
    pub fn run_id(&self) -> &str {
        self.field("run_id")
    }

    pub fn is_replica(&self) -> bool {
        self.field("role") == "slave"
    }

    /// How much the primary has written for its replicas.
    pub fn offset(&self) -> u64 {
        self.field("master_repl_offset").parse().unwrap_or(0)
    }

    /// A replica is current if it has acknowledged `offset`, which the primary had a moment ago.
    pub fn replicas(&self, offset: u64) -> ReplicaReport {
        let is_numbered =
            |name: &str| name.strip_prefix("slave").is_some_and(|n| n.parse::<u32>().is_ok());
        let mut report = ReplicaReport::default();
        for (_, line) in self.fields().filter(|(name, _)| is_numbered(name)) {
            let part = |name| line.split(',').find_map(|part| part.strip_prefix(name));
            let number =
                |name| part(name).and_then(|digits| digits.parse::<u64>().ok()).unwrap_or(0);
            // One that is still loading the data is listed as online, but has acknowledged nothing.
            if part("state=") == Some("online") && number("offset=") > 0 {
                report.online += 1;
                report.current += u32::from(number("offset=") >= offset && number("lag=") <= 1);
            } else {
                // A backup has no port, and stands for no replica that could be promoted.
                report.syncing += u32::from(number("port=") > 0);
            }
        }
        report
    }
}
