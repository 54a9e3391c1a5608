//! The tests that need more than Redis: other languages' toolchains and libraries, and other servers.
//! `make test-peers` installs those and runs this.

#[path = "../support/mod.rs"]
mod support;

mod apps;
mod clock_jump;
mod conformance;
mod examples;
mod fair_to_peers;
mod faulty_locks;
mod field_faults;
mod foreign_locks;
mod manual;
mod misbehaving;
mod mixed_fleet;
mod observability;
mod own_driver;
mod peer_topologies;
mod report;
mod scoreboard;
mod servers;
mod sharding;
mod toxiproxy;
mod watching;
