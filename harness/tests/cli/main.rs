//! The `lockstorm` binary as users call it, against real Redis servers.

#[path = "../support/mod.rs"]
mod support;

mod metrics;
mod repeating;
mod running;
