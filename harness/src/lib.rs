//! The lockstorm harness.
