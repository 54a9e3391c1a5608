//! A fault that was not what its scenario says is refused beforehand, or is no pass.

use super::{ONE_CLIENT, SETNX, figure};
use crate::support::Sandbox;

#[test]
fn a_fault_that_would_outlast_the_load_is_refused_before_anything_starts() {
    let sandbox = Sandbox::new();
    let scenario = "fault = [{ kind = 'pause', target = 'holder', at = '2s', for = '1m' }]";
    sandbox.run(scenario, &[]).exits(2).says("would be cut short").says("Raise `duration` to");
    assert!(!sandbox.path("out").exists());
    sandbox.lockstorm(&["validate", "scenario.toml"]).exits(2);
    sandbox.lockstorm(&["validate", "scenario.toml", "--set", "duration=62s"]).exits(0);
}

#[test]
fn one_that_is_cut_short_because_its_holder_came_late_is_inconclusive() {
    let scenario = "
        duration = '2s'
        load = { workers = 2, clients = 1, hold = '300ms' }
        fault = [{ kind = 'partition', for = '1s' }, { kind = 'pause', target = 'holder', for = '2s' }]";
    Sandbox::new().run(scenario, &[]).exits(3).says("of its 2s, because the load ended");
}

#[test]
fn a_pause_of_the_holder_past_its_ttl_never_passes_however_brief_the_holds() {
    let scenario = "
        duration = '800ms'
        lock.ttl = '200ms'
        load = { workers = 2, clients = 1, hold = '0s', think = '5ms' }
        fault = [{ kind = 'pause', target = 'holder', at = '100ms', for = '500ms' }]";
    let variant = Sandbox::new().run(scenario, &["--repeat", "5"]).variants().remove(0);
    let repetitions = variant["repetitions"].as_array().unwrap();
    assert!(repetitions.iter().all(|one| one["verdict"] != "pass"), "{}", variant["reasons"]);
}

#[test]
fn one_on_a_server_that_the_lock_never_wrote_to_is_inconclusive() {
    let scenario = format!(
        "duration = '500ms'\nlock.driver = 'none'\n{ONE_CLIENT}\n\
         fault = [{{ kind = 'crash', target = 'primary', at = '100ms', for = '100ms' }}]"
    );
    Sandbox::new().run(&scenario, &[]).exits(3).says("a server that the lock did not use");
}

#[test]
fn on_a_cluster_only_the_primary_of_the_one_key_is_used() {
    let pause = |node| format!("{{ kind = 'pause', target = 'node:{node}', for = '50ms' }}");
    let scenario = format!(
        "duration = '500ms'\nredis = {{ topology = 'cluster', replicas = 0 }}\nfault = [{}]",
        [0, 1, 2].map(pause).join(", ")
    );
    let reasons = |more| Sandbox::new().run(&scenario, more).variants()[0]["reasons"].to_string();
    assert_eq!(reasons(&[]).matches("did not use").count(), 2);
    assert_eq!(reasons(&["--set", "load.keys=500"]).matches("did not use").count(), 0);
}

#[test]
fn a_free_key_that_is_only_failed_for_is_stuck() {
    let scenario = format!(
        "duration = '2s'\n{SETNX}\nload = {{ workers = 1, clients = 1, think = '20ms' }}\n\
         fault = [{{ kind = 'error_reply', op = 'acquire', count = 100_000, at = '500ms' }}]\n\
         gate.thresholds = ['stuck_max < 800ms']"
    );
    let variant = &Sandbox::new().run(&scenario, &[]).exits(1).variants()[0];
    assert!((1000.0..1600.0).contains(&figure(variant, "/stuck_max_ms")), "{variant}");
}
