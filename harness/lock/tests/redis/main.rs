//! The lock against real Redis servers, which the tests start and stop. One binary, to link once.

mod access;
mod basics;
mod cluster;
mod faults;
mod foreign;
mod order;
mod quorum;
mod replicas;
mod support;
