//! `lockstorm run`: the load, the figures and the verdict.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::{Finished, Sandbox, passing};

#[test]
fn the_terminal_names_the_winner_and_the_settings_that_differ() {
    let sandbox = Sandbox::new();
    let variants = "variant = [{ name = 'locked' }, { name = 'bare', lock.driver = 'none' }]";
    sandbox.write("two.toml", format!("duration = '300ms'\nresource.kind = 'once'\n{variants}"));
    let run = sandbox.lockstorm(&["run", "two.toml"]).exits(1);
    let run = run.says("locked wins: it alone stayed safe.").says("differ in `lock.driver`.");
    run.says("Work was done twice with bare.").says("finished it too");
}

#[test]
fn the_demo_shows_a_violation_beside_the_safe_variant() {
    let finished = Sandbox::new().lockstorm(&["run", "lease-vs-watchdog"]).exits(0);
    let row = finished.stdout.lines().find(|line| line.contains("mutual_exclusion")).unwrap();
    assert!(row.contains("violated (expected)") && row.ends_with("held"), "{row}");
    finished.says("held key 0 from").says("entered at").says("Why: the lease ran out");
}

#[test]
fn an_unexpected_violation_fails_the_gate() {
    let finished = Sandbox::new().run("duration = '300ms'\nlock.driver = 'none'", &[]).exits(1);
    let variant = &finished.variants()[0];
    assert!(variant["violations"]["mutual_exclusion"].as_u64() > Some(0));
    assert_eq!(variant["evidence"][0]["cause"], "no_lock");
    assert!(variant["violations"].get("rising_tokens").is_none(), "it has no tokens to show");
}

#[test]
fn an_expected_violation_that_does_not_come_fails_the_gate() {
    let scenario = "duration = '300ms'\ngate.expect_violated = ['mutual_exclusion']";
    Sandbox::new().run(scenario, &[]).exits(1).says("held, but the gate expects it to be violated");
}

#[test]
fn a_missed_threshold_fails_and_one_without_samples_is_inconclusive() {
    let scenario = "duration = '300ms'\nload = { workers = 1, clients = 1 }";
    let with = |threshold: &str| {
        Sandbox::new().run(scenario, &["--set", &format!("gate.thresholds=['{threshold}']")])
    };
    with("hold_p50 < 5ms").exits(1).says("`hold_p50 < 5ms` was missed");
    with("handoff_max < 1s").exits(3).says("has no samples");
}

#[test]
fn a_run_in_which_nothing_is_acquired_is_inconclusive() {
    let scenario = "duration = '300ms'\nfault = [{ kind = 'partition', at = '0s' }]";
    Sandbox::new().run(scenario, &[]).exits(3).says("Nothing was acquired");
}

#[test]
fn a_fault_that_finds_no_target_is_inconclusive() {
    let scenario = "
        duration = '300ms'
        load = { workers = 1, clients = 1 }
        fault = [{ kind = 'pause', target = 'waiter', at = '100ms' }]";
    Sandbox::new().run(scenario, &[]).exits(3).says("never fired");
}

#[test]
fn latency_adds_its_delay_in_each_direction() {
    let variants = passing(
        "
        duration = '600ms'
        load = { workers = 1, clients = 1, hold = '0s' }
        fault = [{ kind = 'latency', at = '0s', delay = '40ms' }]
        matrix = { 'fault.0.direction' = ['both', 'replies'] }",
    );
    let [both, replies] = [0, 1].map(|index| variants[index]["wait_ms"]["p50"].as_f64().unwrap());
    assert!(both >= 80.0 && (40.0..80.0).contains(&replies), "{both} and {replies}");
}

#[test]
fn the_warm_up_is_left_out_of_the_figures_and_still_checked() {
    let scenario = "
        duration = '200ms'
        warmup = '1s'
        lock.driver = 'none'
        load = { workers = 1, clients = 2, hold = '20ms' }";
    let variant = &Sandbox::new().run(scenario, &[]).exits(1).variants()[0];
    let acquired = variant["acquired"].as_u64().unwrap();
    assert!((1..30).contains(&acquired), "{acquired}");
    assert!(variant["violations"]["mutual_exclusion"].as_u64().unwrap() > acquired);
}

#[test]
fn an_open_loop_accounts_for_every_arrival_and_times_it_from_when_it_was_due() {
    let variant = &passing(
        "
        duration = '1s'
        gate.speed_only = true
        load = { workers = 1, clients = 1, hold = '100ms', rate = 100, arrivals = 'even', queue = 5 }",
    )[0];
    let count = |name: &str| variant[name].as_u64().unwrap();
    assert_eq!(count("attempts") + count("dropped"), 100);
    assert!(count("dropped") >= 80 && count("acquired") <= 11, "{variant}");
    assert!(variant["wait_ms"]["max"].as_f64() > Some(400.0), "the queue is part of the wait");
}

#[test]
fn re_entry_zipf_keys_and_long_tails_keep_every_invariant() {
    let variant = &passing(
        "
        duration = '700ms'
        lock = { acquire = 'try_lock', wait = '2s' }
        [load]
        keys = 50
        key_distribution = 'zipf'
        depth = 3
        think = '0s..2ms'
        hold = { distribution = 'lognormal', median = '1ms', p99 = '20ms' }",
    )[0];
    assert_eq!(variant["violations"].as_object().unwrap().len(), 6);
    assert!(variant["contended"].as_u64() > Some(0));
    assert_eq!(variant["errors"], 0);
}

#[test]
fn a_seed_fixes_the_jobs() {
    let longest_hold = |seed: &str| {
        let scenario = "
            duration = '300ms'
            gate.speed_only = true
            load = { workers = 1, clients = 1, hold = '0s..1s', rate = 1, arrivals = 'even' }";
        let variant = &Sandbox::new().run(scenario, &["--seed", seed]).exits(0).variants()[0];
        variant["hold_ms"]["max"].as_f64().unwrap()
    };
    let (first, again, other) = (longest_hold("1"), longest_hold("1"), longest_hold("4"));
    assert!(
        (first - again).abs() < 100.0 && (first - other).abs() > 200.0,
        "{first}, {again}, {other}"
    );
}

#[test]
fn a_lock_that_is_never_released_is_a_leak() {
    let scenario = "duration = '200ms'\nload = { workers = 1, clients = 1, forget_ratio = 1 }";
    let variant = &Sandbox::new().run(scenario, &[]).exits(1).variants()[0];
    assert_eq!(variant["violations"]["no_leak"], 1);
    assert_eq!(variant["evidence"][0]["cause"], "never_released");
}

#[test]
fn a_hold_that_outlasts_the_drain_is_inconclusive() {
    let scenario = "duration = '200ms'\ndrain = '200ms'\nload.hold = '1m'";
    Sandbox::new().run(scenario, &[]).exits(3).says("Raise `drain`");
}

#[test]
fn a_temporary_folder_whose_name_is_not_text_is_refused() {
    let sandbox = Sandbox::new();
    let folder = sandbox.path(OsStr::from_bytes(b"caf\xe9"));
    std::fs::create_dir(&folder).unwrap();
    sandbox.write("scenario.toml", "duration = '200ms'");
    let output = sandbox.command(&["run", "scenario.toml"]).env("TMPDIR", &folder).output();
    Finished::from(output.unwrap()).exits(4).says("is not UTF-8: set TMPDIR");
}

#[test]
fn several_runs_share_a_machine_and_a_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("quick.toml", "duration = '300ms'");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| sandbox.lockstorm(&["run", "quick.toml"]).exits(0));
        }
    });
    assert_eq!(std::fs::read_dir(sandbox.path("lockstorm-runs")).unwrap().count(), 4);
}
