//! The lock against real Redis servers, which the tests start and stop. One binary, to link once.

mod access;
#[cfg(feature = "macros")]
mod attribute;
mod basics;
mod cluster;
mod faults;
mod foreign;
#[cfg(feature = "prometheus")]
mod metrics;
mod order;
mod quorum;
mod redisson;
mod replicas;
mod support;
