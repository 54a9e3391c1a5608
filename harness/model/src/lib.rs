//! The pure half of lockstorm: nothing here has a clock, a socket or a runtime.

pub mod invariant;
pub mod scenario;
