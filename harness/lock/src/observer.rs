//! What a client reports about its locks, for metrics.

use std::time::Duration;

use crate::Error;

/// Something that happened to a lock. Each `Waiting` is followed by one `Acquired`, `Failed` or
/// `Cancelled`, and each `Acquired` by one `Released`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A call began to wait.
    Waiting,
    /// It got the lock.
    Acquired {
        /// The time since the call began.
        waited: Duration,
    },
    /// It returned an error, [`Error::Busy`] included.
    Failed {
        /// The time since the call began.
        waited: Duration,
        /// What it returned.
        error: &'a Error,
    },
    /// Its future was dropped.
    Cancelled {
        /// The time since the call began.
        waited: Duration,
    },
    /// Redis confirmed a renewal or an extension.
    Renewed {
        /// What was left of the old lease. Near two thirds of the ttl is healthy.
        margin: Duration,
    },
    /// The loss signal fired, or a release found that the lock had been lost. At most once a hold.
    Lost,
    /// The last guard was released or dropped.
    Released {
        /// The time since the lock was acquired.
        held: Duration,
    },
    /// A primary has no replica left and grants without one, so a failover can lose its locks.
    /// This comes with the server's address in place of a lock's name.
    Unreplicated,
    /// That primary has a replica again, or is no longer used. It follows each `Unreplicated`.
    UnreplicatedEnded,
}

/// Hears of every [`Event`], with the lock's name. Closures of the same shape are observers.
///
/// It is called from the callers' threads and from the one that renews the locks, so it must be quick and must not block.
pub trait Observer: Send + Sync + 'static {
    /// Takes note of `event`.
    fn observe(&self, name: &str, event: Event<'_>);
}

impl<F: Fn(&str, Event<'_>) + Send + Sync + 'static> Observer for F {
    fn observe(&self, name: &str, event: Event<'_>) {
        self(name, event);
    }
}

#[derive(Default)]
pub(crate) struct Observers(pub Vec<Box<dyn Observer>>);

impl Observers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn tell(&self, name: &str, event: Event<'_>) {
        for observer in &self.0 {
            // A faulty observer must not take the watchdog down with it. The panic hook reports it.
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                observer.observe(name, event)
            }));
        }
    }
}
