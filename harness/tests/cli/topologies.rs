//! Replicas, Sentinel, Cluster and a quorum, on servers that lockstorm starts.

use std::net::TcpStream;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::catalogue::passes_with_causes;
use crate::support::processes::signal;
use crate::support::{LOCKSTORM, Sandbox, VARIANT_FOLDER, eventually};

/// The variants spend their time waiting for elections, so they can do that together.
const AT_ONCE: &[&str] = &["--jobs", "4"];

fn struck_nodes(result: &Value, fault: usize) -> &Value {
    &result["faults"][fault]["occurrences"][0]["nodes"]
}

#[test]
fn every_topology_serves_from_the_first_attempt_and_is_left_clean() {
    crate::support::topologies::serve_from_the_first_attempt("redis-server");
}

#[test]
fn a_cluster_forms_although_a_node_stalls_as_they_meet() {
    let sandbox = Sandbox::new();
    let run = sandbox.start("duration = '300ms'\nredis.topology = 'cluster'", &[]);
    let log = |name| std::fs::read_to_string(sandbox.path(VARIANT_FOLDER).join(name)).ok();
    eventually("the second node's epoch", || log("node-1.log")?.find("configEpoch set"));
    let first = log("node-0.log").unwrap().split_once(':').unwrap().0.parse().unwrap();
    signal(first, Signal::STOP);
    // The others give up on a handshake after 1.5 s.
    std::thread::sleep(Duration::from_secs(2));
    signal(first, Signal::CONT);
    run.finish().exits(0);
}

#[test]
fn no_server_outlives_its_links_to_dial_their_ports() {
    let sandbox = Sandbox::new();
    let scenario = "duration = '100ms'\nredis = { topology = 'replicated', proxy = true }";
    sandbox.run(scenario, &[]).exits(0);
    for replica in ["node-1.log", "node-2.log"] {
        let log = std::fs::read_to_string(sandbox.path(VARIANT_FOLDER).join(replica)).unwrap();
        assert!(log.contains("Finished with success") && !log.contains(" lost"), "{log}");
    }
}

#[test]
fn stalled_replication() {
    passes_with_causes("topologies/stalled-replication", &[], &[]);
}

#[test]
fn failover() {
    passes_with_causes("topologies/failover", AT_ONCE, &["failover"]);
}

#[test]
fn split_brain() {
    passes_with_causes("topologies/split-brain", AT_ONCE, &["split_brain"]);
}

#[test]
fn redlock_forgets() {
    passes_with_causes("topologies/redlock-forgets", AT_ONCE, &["server_forgot"]);
}

#[test]
fn planned_failover() {
    passes_with_causes("topologies/planned-failover", AT_ONCE, &[]);
}

#[test]
fn reshard() {
    passes_with_causes("topologies/reshard", &[], &[]);
}

#[test]
fn quorum_links() {
    passes_with_causes("topologies/quorum-links", &[], &["renewals_blocked"]);
}

/// A failover shows that the partition reached the Sentinels or the bus, in both directions.
#[test]
fn roles_are_resolved_anew_after_a_partitioned_primary_is_replaced() {
    let scenario = r#"
        duration = "15s"
        lock.ttl = "4s"
        load = { clients = 1, think = "20ms" }
        fault = [
            { kind = "partition", target = "primary", at = "500ms" },
            { kind = "latency", target = "primary", at = "14s", delay = "1ms" },
            { kind = "latency", target = "replication", at = "14s", delay = "1ms" },
            { kind = "latency", target = "replica", at = "100ms", for = "300ms", delay = "1ms" },
        ]
        matrix = { "redis.topology" = ["sentinel", "cluster"] }
    "#;
    for result in Sandbox::new().run(scenario, AT_ONCE).exits(0).variants() {
        let [old, new, primaries, replica] =
            [0, 1, 2, 3].map(|fault| struck_nodes(&result, fault).as_array().unwrap());
        assert!(old.len() == 1 && new.len() == 1 && old != new, "{}", result["faults"]);
        assert!(primaries.contains(&new[0]) && !primaries.contains(&old[0]));
        assert!(replica.len() == 1 && replica != old);
    }
}

#[test]
fn a_crashed_primary_comes_back_as_a_replica_of_its_successor() {
    let sandbox = Sandbox::new();
    let scenario = r#"
        duration = "16s"
        redis.topology = "sentinel"
        lock.ttl = "4s"
        load = { clients = 1, think = "20ms" }
        fault = [{ kind = "crash", target = "primary", for = "11s" }]
    "#;
    let result = &sandbox.run(scenario, &[]).exits(0).variants()[0];
    assert_eq!(struck_nodes(result, 0), &json!([0]));
    let log = std::fs::read_to_string(sandbox.path(VARIANT_FOLDER).join("node-0.log"));
    assert!(log.unwrap().contains("REPLICAOF 127.0.0."));
}

#[test]
fn a_forgotten_lock_is_a_leak_on_every_topology() {
    let scenario = r#"
        duration = "300ms"
        lock.expiry = "lease"
        load = { workers = 1, clients = 1, forget_ratio = 1 }
        gate.expect_violated = ["no_leak"]
        variant = [
            { name = "sentinel", redis.topology = "sentinel" },
            { name = "cluster", redis = { topology = "cluster", replicas = 1 } },
            { name = "quorum", redis.topology = "quorum", lock.driver = "redlock" },
        ]
    "#;
    Sandbox::new().run(scenario, AT_ONCE).exits(0);
}

#[test]
fn a_driver_that_ignores_the_address_map_is_caught() {
    let run = |meddling: &str| {
        let script = format!(
            r#"{{ read -r setup; {meddling}; printf '%s\n' "$setup"; cat; }} | '{LOCKSTORM}' worker native"#
        );
        let command = json!(["bash", "-c", script]);
        let scenario = format!(
            "duration = '300ms'\nredis = {{ topology = 'sentinel', proxy = true }}\nlock.driver = {{ command = {command} }}"
        );
        Sandbox::new().run(&scenario, &[])
    };
    let for_its_locks = r#"setup=${setup/\"address_map\"/\"address_map\":\{\},\"unused\"}"#;
    run(for_its_locks).exits(4).says("no command passing its proxy");
    let once =
        r#"named=${setup#*address_map\":\{\"}; named=${named%%\"*}; : <>/dev/tcp/${named/://}"#;
    run(once).exits(3).says("bypassed");
}

#[test]
fn a_connection_straight_to_a_node_makes_the_run_inconclusive() {
    let sandbox = Sandbox::new();
    let run =
        sandbox.start("duration = '3s'\nredis = { topology = 'replicated', proxy = true }", &[]);
    let address = ("127.0.0.1", sandbox.server_port());
    let _direct = eventually("a connection", || TcpStream::connect(address).ok());
    run.finish().exits(3).says("bypassed");
}
