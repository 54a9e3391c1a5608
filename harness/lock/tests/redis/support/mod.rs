//! Servers, a faulty link, and ways to wait for a condition.

mod proxy;
mod server;
mod topology;
mod traffic;

use std::time::Duration;

use lockstorm_lock::{Error, Guard, Locks, Options};
pub use proxy::{Fault, Proxy};
pub use server::Server;
use tokio::task::JoinHandle;
pub use topology::*;
pub use traffic::{Traffic, Unreplicated};

/// Longer than anything should take on a busy machine, and shorter than the default ttl, so that
/// what happens within it did not happen by expiry.
pub const PATIENCE: Duration = Duration::from_secs(20);

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.expect("it did not finish in time")
}

pub async fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let polling = async {
        while !condition() {
            tokio::time::sleep(ms(5)).await;
        }
    };
    tokio::time::timeout(PATIENCE, polling)
        .await
        .unwrap_or_else(|_| panic!("never saw that {what}"));
}

#[track_caller]
pub fn assert_rejected<T: std::fmt::Debug>(outcome: Result<T, Error>, hint: &str) {
    assert!(matches!(&outcome, Err(Error::Rejected(cause)) if cause.contains(hint)), "{outcome:?}");
}

pub async fn hold(locks: &Locks, name: &str) -> Guard {
    soon(locks.lock(name, Options::default())).await.unwrap()
}

pub async fn try_now(locks: &Locks, name: &str) -> Result<Guard, Error> {
    locks.try_lock(name, Duration::ZERO, Options::default()).await
}

pub fn wait_for(locks: &Locks, name: &str) -> JoinHandle<Guard> {
    let (locks, name) = (locks.clone(), name.to_owned());
    tokio::spawn(async move { hold(&locks, &name).await })
}
