//! The `[lock]` table: which lock is under test, and how it is called.

use std::time::Duration;

use super::parse_duration;

#[derive(Clone, Debug, PartialEq)]
pub struct Lock {
    /// Never empty. Worker `n` runs driver `n % drivers.len()`.
    pub drivers: Vec<Driver>,
    pub acquire: Acquire,
    pub expiry: Expiry,
    pub on_loss: OnLoss,
    /// The drivers' own settings, passed on as they are.
    pub options: serde_json::Map<String, serde_json::Value>,
}

impl Lock {
    pub fn driver_of(&self, worker: usize) -> &Driver {
        &self.drivers[worker % self.drivers.len()]
    }

    /// The pause between the tries of a lock that polls, if the scenario sets it.
    pub fn retry_delay(&self) -> Option<Duration> {
        let delay = self.options.get("retry_delay")?;
        let of_millis = || Duration::try_from_secs_f64(delay.as_f64()? / 1e3).ok();
        delay.as_str().map_or_else(of_millis, |text| parse_duration(text).ok())
    }

    /// Whether a worker's `try_lock` may give up after some `tries`, as the hand-written locks always do.
    pub fn limits_tries(&self, worker: usize) -> bool {
        self.options.contains_key("tries")
            || matches!(self.driver_of(worker), Driver::BuiltIn { name, .. }
                if name == "setnx" || name.starts_with("broken-"))
    }

    /// A `try_lock` has a limit, which `bounded_wait` holds it to.
    pub fn waits_for_ever(&self) -> bool {
        self.acquire == Acquire::Lock
    }
}

impl Default for Lock {
    fn default() -> Self {
        Self {
            drivers: vec![Driver::BuiltIn { name: "native".into(), version: None }],
            acquire: Acquire::Lock,
            expiry: Expiry::Watchdog(Duration::from_secs(30)),
            on_loss: OnLoss::Continue,
            options: serde_json::Map::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Driver {
    /// One of [`Driver::NAMES`]. `version` picks another release of a peer's library.
    BuiltIn { name: String, version: Option<String> },
    /// The user's own program and its arguments. Never empty.
    Command(Vec<String>),
}

impl Driver {
    /// Whether this is `none`, the control that takes no lock.
    pub fn is_none(&self) -> bool {
        self.is_named("none")
    }

    pub fn is_named(&self, wanted: &str) -> bool {
        matches!(self, Self::BuiltIn { name, .. } if name == wanted)
    }

    pub const NAMES: [&str; 13] = [
        "native",
        "redlock",
        "none",
        "setnx",
        "broken-get-del",
        "broken-blind-release",
        "broken-no-finally",
        "broken-no-ttl",
        "redisson",
        "redis-py",
        "redsync",
        "redis-semaphore",
        "rslock",
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acquire {
    /// Waits as long as it takes.
    Lock,
    /// Gives up after `wait`. Zero is one attempt.
    TryLock { wait: Duration },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expiry {
    /// Runs out after this long, held or not.
    Lease(Duration),
    /// Renewed every third of this while it is held.
    Watchdog(Duration),
}

impl Expiry {
    pub fn ttl(self) -> Duration {
        match self {
            Self::Lease(ttl) | Self::Watchdog(ttl) => ttl,
        }
    }
}

/// What the work does when it is told that its lock is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnLoss {
    Continue,
    Abort,
}
