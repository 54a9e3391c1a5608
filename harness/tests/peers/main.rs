//! The tests that need more than Redis: other languages' toolchains and libraries, and other servers.
//! `make test-peers` installs those and runs this.

#[path = "../support/mod.rs"]
mod support;

mod clock_jump;
mod recipes;
mod servers;
mod toxiproxy;
