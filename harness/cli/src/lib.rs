//! The `lockstorm` command, and the suites and searches that it builds from runs.
//!
//! - [`commands`] reads arguments, and `doctor` says what is installed.
//! - [`scoreboard`] and `conformance` are suites for drivers, and `explore` runs a search's trials.
//! - `catalogue` finds scenarios.

mod catalogue;
pub mod commands;
mod conformance;
mod doctor;
mod explore;
pub mod scoreboard;
