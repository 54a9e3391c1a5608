//! The lockstorm harness: everything behind the `lockstorm` command that touches the world.
//!
//! In the order that a run passes through them, each importing only from those named after it:
//!
//! - [`cli`] reads arguments, and `doctor` says what is installed.
//! - `scoreboard` and `conformance` are suites for drivers, and `explore` searches for faults.
//! - `export` shows a run: terminal, metrics, report.
//! - `run` takes each variant from set-up to verdict, and `saved` keeps its folder.
//! - `catalogue` finds scenarios.
//! - `faults` strike on their schedule, through the `stage`, which deals out jobs and records.
//! - `lab` owns the servers and worker processes, and [`proxy`] the links between them.
//! - [`peers`] builds the drivers of other libraries, and `worker` runs those written here, at the
//!   other end of the driver `protocol`.
//! - [`clock`], [`secret`], `descriptors`, `quote`, `tool`, `walk` and `bad_input` serve them all.
//!
//! Judging is in `lockstorm-model`, and the lock in `lockstorm-lock`.

mod bad_input;
mod catalogue;
pub mod cli;
pub mod clock;
mod conformance;
mod descriptors;
mod doctor;
mod explore;
mod export;
mod faults;
mod lab;
pub mod peers;
pub mod protocol;
pub mod proxy;
mod quote;
mod run;
mod saved;
pub mod scoreboard;
pub mod secret;
mod stage;
mod tool;
mod walk;
mod worker;

pub use bad_input::BadInput;
pub use lab::URL_VARIABLE;
