//! The lock against real Redis servers, which the tests start and stop. One binary, to link once.

mod access;
mod application;
#[cfg(feature = "macros")]
mod attribute;
mod basics;
mod cluster;
mod connecting;
mod failover;
mod faults;
mod foreign;
#[cfg(feature = "prometheus")]
mod metrics;
mod order;
mod quorum;
mod redisson;
mod replicas;
mod support;
mod waiting;
