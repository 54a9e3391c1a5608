//! The process's file descriptors. Without one the proxy resets or ignores a connection, which is a
//! fault that no scenario asked for, so a run must stop before it is blamed on the lock.

use std::error::Error;
use std::fmt::Display;
use std::sync::{Arc, LazyLock};
use std::{fs, io, iter};

use anyhow::{Result, bail};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::watch;

/// One for the process, since variants that run at once share its descriptors.
static SHORTAGES: LazyLock<watch::Sender<()>> = LazyLock::new(watch::Sender::default);

/// Each connection takes two descriptors in the proxy, and the usual soft limit is only 1024.
pub fn raise_limit() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

/// Servers and workers inherit it.
pub fn limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

pub fn advice(who: &str) -> String {
    format!(
        "{who} ran out of open files, of which it may have {}. Raise `ulimit -Hn`, or use fewer \
         clients, nodes or `--jobs`",
        limit()
    )
}

/// Whether a child has its last descriptor open, which the kernel gives out only when all others
/// are taken. A library may hide the error that follows. Go keeps its own limit one lower.
pub fn are_used_up_by(process: impl Display) -> bool {
    fs::symlink_metadata(format!("/proc/{process}/fd/{}", limit() - 2)).is_ok()
}

/// Whether another process's error says that it ran out, in C's words, Go's or Node's.
pub fn are_blamed_in(error: &str) -> bool {
    ["Too many open files", "too many open files", "EMFILE"]
        .iter()
        .any(|words| error.contains(words))
}

/// To be shown any error in opening a descriptor that would otherwise be retried or put up with.
pub fn note(error: &(dyn Error + 'static)) {
    if iter::successors(Some(error), |&error| error.source()).any(is_shortage) {
        SHORTAGES.send_replace(());
    }
}

fn is_shortage(error: &(dyn Error + 'static)) -> bool {
    // The `redis` crate gives the `Arc` around a cause as the cause.
    let shared = error.downcast_ref::<Arc<dyn Error + Send + Sync>>();
    let cause = shared.map_or_else(|| error.downcast_ref::<io::Error>(), |own| own.downcast_ref());
    matches!(cause.and_then(Errno::from_io_error), Some(Errno::MFILE | Errno::NFILE))
}

/// Watches for a shortage from the moment when it is made.
pub struct Watch(watch::Receiver<()>);

impl Watch {
    pub fn start() -> Self {
        Self(SHORTAGES.subscribe())
    }

    /// What to tell the user, if there has been one.
    pub fn shortage(&self) -> Option<String> {
        self.0.has_changed().is_ok_and(|has_changed| has_changed).then(|| advice("lockstorm"))
    }

    /// What `work` gives, unless descriptors run out first.
    pub async fn over<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut shortages = self.0.clone();
        let outcome = tokio::select! {
            _ = shortages.changed() => bail!(advice("lockstorm")),
            outcome = work => outcome.inspect_err(|error| note(error.as_ref())),
        };
        self.shortage().map_or(outcome, |text| bail!(text))
    }
}
