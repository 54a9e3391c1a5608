//! Histories and logs, judged: tiny ones as claims, and random ones against a brute-force oracle.

mod backlog;
mod causes;
mod coverage;
mod diagnoses;
mod faults;
mod figures;
mod histories;
mod invariants;
mod lapses;
mod log_formats;
mod logs;
mod margins;
mod oracle;
mod outages;
mod periods;
mod saving;
mod shards;
mod stranded;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
