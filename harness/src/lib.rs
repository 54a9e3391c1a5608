//! The lockstorm harness.

pub mod clock;
pub mod peers;
pub mod proxy;
