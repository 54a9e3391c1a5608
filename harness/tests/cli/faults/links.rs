//! Faults on links and on commands. `running` has latency.

use serde_json::Value;

use super::{ONE_CLIENT, SETNX, figure};
use crate::support::observed::Observed;
use crate::support::{eventually, passing};

/// One client of `setnx` under this fault, which may leave its key behind.
fn under(fault: &str) -> Value {
    let scenario = format!(
        "duration = '2s'\n{SETNX}\n{ONE_CLIENT}\nfault = [{fault}]\ngate.tolerate = ['no_leak']"
    );
    passing(&scenario).remove(0)
}

fn observed(fault: &str) -> Observed {
    Observed::start(&format!("{SETNX}\n{ONE_CLIENT}\nfault = [{fault}]"))
}

/// The server has granted the lock, and the client has not heard.
#[track_caller]
fn grant_is_held_back(fault: &str) {
    let run = observed(fault);
    eventually("the lock", || run.has_lock().then_some(()));
    // Sixty holds could have passed by the time that the key has aged this much.
    let key = run.ask::<Vec<String>>("KEYS lockstorm:*:0").remove(0);
    eventually("it to age", || (run.ask::<i64>(&format!("PTTL {key}")) < 29_400).then_some(()));
    assert!(run.has_lock());
    assert_eq!(run.calls("set"), 2, "the scratch key's and this one");
}

#[test]
fn a_partition_of_replies_lets_the_request_through() {
    grant_is_held_back("{ kind = 'partition', direction = 'replies' }");
}

#[test]
fn a_delayed_reply_comes_from_a_command_that_has_run() {
    grant_is_held_back("{ kind = 'delay_reply', op = 'acquire', delay = '1m' }");
}

#[test]
fn a_reply_that_is_dropped_in_silence_leaves_the_client_waiting() {
    grant_is_held_back("{ kind = 'drop_reply', op = 'acquire', close = false }");
}

#[test]
fn a_partition_delivers_what_it_held_when_it_heals() {
    let variant = under("{ kind = 'partition', for = '1s' }");
    assert!(figure(&variant, "/wait_ms/max") > 700.0);
    assert_eq!(variant["errors"], 0);
}

#[test]
fn a_delayed_request_reaches_the_server_late_and_so_keeps_its_whole_lease() {
    let variants = passing(
        "
        duration = '2s'
        lock = { driver = 'setnx', expiry = 'lease', ttl = '800ms' }
        load = { workers = 1, clients = 1 }
        fault = [{ kind = 'delay_request', op = 'acquire', delay = '1s' }]
        gate.tolerate = ['mutual_exclusion']
        matrix = { 'fault.0.kind' = ['delay_request', 'delay_reply'] }",
    );
    for (variant, leases_lost) in variants.iter().zip([0, 1]) {
        assert!(figure(variant, "/wait_ms/max") >= 1000.0);
        assert_eq!(variant["release_errors"], leases_lost);
    }
}

#[test]
fn a_narrow_link_carries_no_more_than_its_rate() {
    // A SET and the release's EVALSHA are over 200 bytes together.
    let variant = under("{ kind = 'bandwidth', rate = '1kB/s', direction = 'requests' }");
    assert!(figure(&variant, "/acquired") <= 11.0 && figure(&variant, "/wait_ms/p50") > 50.0);
}

#[test]
fn a_reset_makes_the_client_connect_again() {
    let run = observed("{ kind = 'reset', at = '100ms', every = '200ms' }");
    let mut seen = std::collections::BTreeSet::new();
    eventually("a third connection", || {
        let clients: String = run.ask("CLIENT LIST");
        let workers = clients.lines().filter(|client| client.contains(" cmd=set "));
        seen.extend(workers.filter_map(|client| client.split(' ').next().map(String::from)));
        // A reset that meets a command can leave the key behind, and then the client only polls.
        (seen.len() >= 3).then_some(())
    });
}

#[test]
fn a_refusing_link_refuses_until_it_heals() {
    let variant = under("{ kind = 'refuse', for = '1s' }");
    assert!(variant["messages"].to_string().contains("refused"), "{}", variant["messages"]);
    assert_eq!(variant["faults"][0]["during"]["acquired"], 0);
    assert!(figure(&variant, "/faults/0/after/acquired") > 0.0);
}

#[test]
fn a_release_whose_reply_is_dropped_has_run_and_one_that_is_failed_has_not() {
    let dropped = under("{ kind = 'drop_reply', op = 'release', count = 2 }");
    assert_eq!(dropped["release_errors"], 2);
    assert_eq!(dropped["violations"]["no_leak"], 0);

    let failed = under("{ kind = 'error_reply', op = 'release' }");
    assert!(failed["messages"].to_string().contains("lockstorm injected this error"));
    assert_eq!(failed["evidence"][0]["cause"], "release_failed");
}

#[test]
fn a_fault_on_commands_repeats_on_its_period() {
    let variant = under("{ kind = 'error_reply', op = 'acquire', every = '700ms' }");
    assert_eq!(variant["errors"], 3);
}

#[test]
fn overlapping_latencies_add_up() {
    let latency = "{ kind = 'latency', delay = '50ms' }";
    assert!(figure(&under(&format!("{latency}, {latency}")), "/wait_ms/p50") >= 200.0);
}

#[test]
fn a_lost_notification_makes_its_waiter_late() {
    let variant = &passing(
        "
        duration = '2s'
        load = { workers = 2, clients = 1, hold = '50ms', think = '1m' }
        fault = [{ kind = 'drop_reply', op = 'notify', close = false }]",
    )[0];
    assert_eq!(variant["acquired"], 2);
    assert!(figure(variant, "/handoff_ms/max") > 100.0);
}

#[test]
fn a_run_waits_for_a_delayed_request_and_cannot_pass_without_it() {
    let scenario = "
        duration = '1s'
        lock.acquire = 'try_lock'
        load = { workers = 2, clients = 1, think = '10ms' }
        gate.wait_tolerance = '1m'
        fault = [{ kind = 'delay_request', op = 'acquire', target = 'worker:0', delay = '4s' }]";
    let began = std::time::Instant::now();
    passing(scenario);
    assert!(began.elapsed().as_secs() >= 4, "it looked for leaks before the request arrived");
    let never = crate::support::Sandbox::new().run(scenario, &["--set=fault.0.delay=1h"]);
    never.exits(3).says("A delayed request had not reached its server");
}
