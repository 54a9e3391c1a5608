//! The tests that need more than Redis: other languages' toolchains and libraries, and other servers.
//! `make test-peers` installs those and runs this.

#[path = "../support/mod.rs"]
mod support;

mod clock_jump;
mod conformance;
mod field_faults;
mod misbehaving;
mod mixed_fleet;
mod own_driver;
mod observability;
mod recipes;
mod scoreboard;
mod report;
mod servers;
mod toxiproxy;
