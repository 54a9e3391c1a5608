//! The lockstorm harness.

pub mod clock;
