//! Redis 8 and Valkey, where the other tests have the system's Redis.

use crate::support::{own_redis, topologies};

const SERVERS: [&str; 2] = ["redis-8-server", "valkey-server"];

#[test]
fn a_run_uses_its_own_keys_and_removes_them() {
    SERVERS.into_iter().for_each(own_redis::a_run_uses_its_own_keys_and_removes_them);
}

#[test]
fn faults_reach_a_tls_server_whose_certificate_is_trusted() {
    SERVERS.into_iter().for_each(own_redis::faults_reach_a_tls_server_whose_certificate_is_trusted);
}

#[test]
fn every_topology_serves_from_the_first_attempt_and_is_left_clean() {
    SERVERS.into_iter().for_each(topologies::serve_from_the_first_attempt);
}
