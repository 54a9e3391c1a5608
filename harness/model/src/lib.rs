//! The pure half of lockstorm: nothing here has a clock, a socket or a runtime.
//!
//! - [`scenario`] is what to run. Its tables are declared in `settings` and `fault`, with the help of
//!   `format`. [`schedule`] draws its jobs from a seed, and their lengths may be `measured` ones.
//! - [`history`] is what happened: the only thing that running and judging share. [`attempt`] follows each
//!   client through it, and the `timeline` has what went on around them.
//! - Each [`invariant`] has a check, which finds violations and gives each a [`cause`]. `check` runs them
//!   all, and [`stats`] has the figures.
//! - [`gate`] turns those into a verdict, and [`judge`] ties the folds together into a [`result`].
//!   [`live`] is how an output looks on meanwhile.
//! - [`log`] judges a user's own log, and [`shards`] a run from several hosts.
//! - [`traffic`] finds the locks in a server's traffic, and judges them. [`crash`] reads an app's `verify`.
//! - [`repeat`] sums up a variant's repetitions, and [`compare`] holds them against another run's.
//! - [`explore`] searches for faults. A [`diagnosis`] tells a lock's flaws from a lease's limits.
//! - [`tune`] searches for the value at which a gate stops passing. `need` says how long a ttl must be.

pub mod attempt;
mod by_key;
pub mod cause;
mod check;
pub mod compare;
pub mod crash;
mod delimited;
pub mod diagnosis;
pub mod estimate;
pub mod explore;
mod fault;
mod format;
pub mod gate;
pub mod history;
pub mod invariant;
pub mod judge;
pub mod limits;
pub mod live;
pub mod log;
#[cfg(test)]
mod manual;
mod measured;
mod need;
pub mod repeat;
pub mod result;
pub mod scenario;
pub mod schedule;
mod settings;
mod setup;
pub mod shards;
pub mod stats;
pub mod time;
mod timeline;
pub mod traffic;
pub mod tune;
mod unit;

#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
