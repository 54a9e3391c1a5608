//! Faults on what a server holds. `peers` has the clock jump.

use std::collections::BTreeMap;

use crate::support::observed::Observed;
use crate::support::{Finished, Sandbox, eventually, passing};

/// Returns once the only lock has met memory pressure under this policy, and the limit is back.
fn squeezed(policy: &str) -> Observed {
    let run = Observed::start(&format!(
        "redis.config = {{ maxmemory = '64mb', maxmemory-policy = '{policy}' }}
        lock.expiry = 'lease'
        load = {{ workers = 1, clients = 1, hang_ratio = 1 }}
        fault = [{{ kind = 'evict' }}]"
    ));
    eventually("the pressure", || (run.calls("config|set") == 2).then_some(()));
    let settings: BTreeMap<String, String> = run.ask("CONFIG GET maxmemory*");
    assert_eq!(settings["maxmemory"], (64 << 20).to_string());
    assert_eq!(settings["maxmemory-eviction-tenacity"], "10");
    run
}

#[test]
fn the_server_itself_evicts_a_lock_that_its_policy_exposes() {
    for policy in ["volatile-lru", "volatile-ttl", "allkeys-lfu"] {
        let run = squeezed(policy);
        assert!(run.info::<u64>("evicted_keys") > Some(0) && !run.has_lock(), "{policy}");
        assert_eq!(run.stop()["faults"][0]["occurrences"][0]["touched"], 1, "only the lock counts");
    }
}

#[test]
fn noeviction_keeps_a_lock_through_the_pressure() {
    let run = squeezed("noeviction");
    assert!(run.info::<u64>("evicted_keys") == Some(0) && run.has_lock());
}

#[test]
fn a_script_flush_empties_the_cache() {
    let run = Observed::start("fault = [{ kind = 'script_flush', every = '200ms' }]");
    let digest: String = run.ask("SCRIPT LOAD return");
    eventually("the script to go", || {
        (run.ask::<Vec<bool>>(&format!("SCRIPT EXISTS {digest}")) == [false]).then_some(())
    });
}

#[test]
fn a_client_kill_closes_plain_and_subscribed_connections() {
    let run = Observed::start("fault = [{ kind = 'client_kill', every = '300ms' }]");
    for command in ["PING", "SUBSCRIBE"] {
        let mut connection = eventually(command, || {
            let mut connection = run.connect();
            redis::cmd(command).arg("news").exec(&mut connection).ok().map(|()| connection)
        });
        eventually("the close", || redis::cmd("PING").exec(&mut connection).err());
    }
}

#[test]
fn faults_that_strike_a_server_at_once_all_land() {
    passing(
        "
        duration = '1500ms'
        load = { workers = 1, clients = 1, hang_ratio = 1 }
        fault = [
            { kind = 'client_kill', at = '700ms' },
            { kind = 'script_flush', at = '700ms' },
            { kind = 'evict', at = '700ms' },
        ]",
    );
}

#[test]
fn a_fault_on_a_server_that_is_down_touches_nothing() {
    let scenario = "
        duration = '2s'
        fault = [
            { kind = 'crash', target = 'primary', for = '1s' },
            { kind = 'script_flush', at = '100ms' },
        ]";
    Sandbox::new().run(scenario, &[]).exits(3).says("touched nothing");
}

#[test]
fn without_libfaketime_a_clock_jump_is_refused_before_anything_runs() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["run", "lease-vs-watchdog", "clock-jump", "--out", "out"]);
    let output = command.env("LOCKSTORM_LIBFAKETIME", "absent.so").output().unwrap();
    Finished::from(output).exits(4).says("apt-get install libfaketime");
    assert!(!sandbox.path("out").exists());
}
