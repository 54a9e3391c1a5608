//! The lockstorm harness.

pub mod clock;
pub mod proxy;
