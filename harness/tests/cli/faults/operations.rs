//! What operators do: backups, reshards and planned failovers, and servers that lack a command.

use serde_json::Value;

use super::{ONE_CLIENT, SETNX, figure};
use crate::support::observed::Observed;
use crate::support::{Sandbox, eventually};

#[test]
fn a_backup_is_a_replica_until_it_has_its_copy() {
    let run = Observed::start("fault = [{ kind = 'backup' }]");
    let replica: String = eventually("the backup client", || run.info("slave0"));
    assert!(replica.contains("state=wait_bgsave"), "{replica}");
    eventually("it to leave", || (run.info("connected_slaves") == Some(0)).then_some(()));
    assert_eq!(run.info("sync_full"), Some(1));
}

#[test]
fn a_backup_that_the_load_does_not_outlast_is_no_evidence() {
    Sandbox::new()
        .run("duration = '1s'\nfault = [{ kind = 'backup' }]", &[])
        .exits(3)
        .says("backup");
}

/// The node that each fault struck. The second one finds the primary after the first.
fn primaries_around(fault: &str, redis: &str) -> [Value; 2] {
    let scenario = format!(
        "duration = '12s'
        redis = {redis}
        load = {{ workers = 2, clients = 1, think = '20ms' }}
        fault = [{fault}, {{ kind = 'latency', target = 'primary', at = '10s', delay = '1ms' }}]"
    );
    let variant = Sandbox::new().run(&scenario, &[]).exits(0).variants().remove(0);
    [0, 1].map(|fault| variant["faults"][fault]["occurrences"][0]["nodes"][0].clone())
}

#[test]
fn a_reshard_leaves_the_key_on_another_primary() {
    let [old, new] = primaries_around(
        "{ kind = 'reshard', for = '500ms' }",
        "{ topology = 'cluster', replicas = 0 }",
    );
    assert!(old.is_u64() && new.is_u64() && old != new, "{old} {new}");
}

#[test]
fn a_planned_failover_changes_the_primary_on_every_topology() {
    std::thread::scope(|scope| {
        for topology in ["replicated", "sentinel", "cluster"] {
            scope.spawn(move || {
                let redis = format!("{{ topology = '{topology}', replicas = 1 }}");
                let [old, new] = primaries_around("{ kind = 'failover', at = '200ms' }", &redis);
                assert!(old.is_u64() && new.is_u64() && old != new, "{topology}: {old} {new}");
            });
        }
    });
}

#[test]
fn a_server_does_not_know_a_command_that_it_is_without() {
    let run = Observed::start("redis.without = ['wait']");
    let answer = redis::cmd("WAIT").arg(0).arg(1).exec(&mut run.connect());
    assert!(answer.unwrap_err().to_string().contains("unknown command"));
}

#[test]
fn a_lock_that_needs_a_missing_command_cannot_start() {
    let scenario = format!("{SETNX}\nredis.without = ['SET']");
    Sandbox::new().run(&scenario, &[]).exits(4).says("unknown command");
}

#[test]
fn a_client_gets_each_error_in_the_words_of_redis() {
    let scenario = format!(
        "duration = '300ms'\n{SETNX}\n{ONE_CLIENT}
        fault = [{{ kind = 'error_reply', op = 'acquire' }}]
        gate.speed_only = true
        matrix = {{ 'fault.0.error' = ['OOM', 'READONLY', 'LOADING', 'MISCONF'] }}"
    );
    let variants = Sandbox::new().run(&scenario, &[]).exits(0).variants();
    let words = ["'maxmemory'", "read only replica", "loading the dataset", "No space left"];
    assert_eq!(variants.len(), words.len());
    for (variant, words) in variants.iter().zip(words) {
        assert_eq!(figure(variant, "/errors"), 1.0);
        assert!(
            variant["messages"][0].as_str().unwrap().contains(words),
            "{}",
            variant["messages"]
        );
    }
}
