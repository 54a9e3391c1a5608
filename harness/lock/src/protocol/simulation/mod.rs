//! A seeded simulation of the protocol.

pub(crate) mod dice;
pub(crate) mod server;

use proptest::test_runner::{Config, RngSeed};

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
