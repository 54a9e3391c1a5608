//! A seeded simulation of several clients of one lock, on a clock of its own.
//!
//! [`LockState`], [`Replicas`] and [`Ballots`] are the real ones. Around them stand small models of
//! the engine ([`client`]), the callers, the transport ([`link`]), the network and the servers.
//! [`faults`] disturbs those, and [`checks`] panics at the first broken promise.
//!
//! [`LockState`]: super::LockState
//! [`Replicas`]: super::Replicas
//! [`Ballots`]: super::Ballots

mod callers;
mod checks;
mod client;
mod faults;
mod link;
mod network;
mod nodes;
pub(crate) mod rng;
mod scenario;
pub(crate) mod server;
mod tests;
mod world;

use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub(crate) const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}
