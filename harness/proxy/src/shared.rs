//! What the caller's thread and the proxy's both see of a link.

use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, MutexGuard};

use lockstorm_system::locked;
use tokio::sync::watch;

use super::Traffic;
use super::conditions::Conditions;
use super::upstream::Upstream;

pub struct Shared {
    pub traffic: Traffic,
    pub upstream: Upstream,
    pub commands: AtomicU64,
    pub connections: AtomicU64,
    /// Wakes the connections when the faults have changed.
    pub changes: watch::Sender<()>,
    conditions: Mutex<Conditions>,
}

impl Shared {
    pub fn new(upstream: Upstream, traffic: Traffic, seed: u64) -> Self {
        let (commands, connections, changes) = Default::default();
        Self {
            traffic,
            upstream,
            commands,
            connections,
            changes,
            conditions: Mutex::new(Conditions::new(seed)),
        }
    }

    pub fn conditions(&self) -> MutexGuard<'_, Conditions> {
        locked(&self.conditions)
    }
}
