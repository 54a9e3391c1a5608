//! The `[lock]` table: which lock is under test, and how it is called.

use std::time::Duration;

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
