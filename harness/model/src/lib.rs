//! The pure half of lockstorm: nothing here has a clock, a socket or a runtime.
//!
//! - [`scenario`] reads what to run, and [`schedule`] draws its jobs from a seed.
//! - [`history`] is what happened: the only thing that running and judging share.
//! - [`attempt`] follows each client through a history.
//! - [`check`] and [`stats`] fold attempts into violations and figures.
//! - `evidence` puts violations into words.
//! - [`gate`] turns those into a verdict, and [`judge`] ties the folds together into a [`result`].
//! - [`shard`] divides a load among hosts, and [`fleet`] merges their histories into one.
//! - [`repeat`] sums up a variant's repetitions, with the intervals of [`estimate`].
//! - [`compare`] holds one run's repetitions against another's.
//! - [`explore`] draws fault schedules, tells a lock's flaws from a lease's limits, and shrinks them.

pub mod attempt;
pub mod check;
pub mod compare;
pub mod estimate;
mod evidence;
pub mod explore;
pub mod fleet;
pub mod gate;
pub mod history;
pub mod invariant;
pub mod judge;
pub mod live;
pub mod log;
pub mod repeat;
pub mod result;
pub mod scenario;
pub mod schedule;
pub mod shard;
pub mod stats;
pub mod time;

#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
