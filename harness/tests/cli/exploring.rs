//! `lockstorm explore`, from scenarios that list no fault and pass by themselves.

use std::sync::{Mutex, PoisonError};

use serde_json::Value;

use crate::support::{Finished, Sandbox};

/// A search starts several trials at once, so one at a time is enough for a machine.
static MACHINE: Mutex<()> = Mutex::new(());

fn search(sandbox: &Sandbox, driver: &str, more: &[&str]) -> Finished {
    let _turn = MACHINE.lock().unwrap_or_else(PoisonError::into_inner);
    explore(sandbox, driver, more)
}

fn explore(sandbox: &Sandbox, driver: &str, more: &[&str]) -> Finished {
    let expiry = if driver == "native" { "watchdog" } else { "lease" };
    sandbox.write("lock.toml", format!("lock = {{ driver = '{driver}', expiry = '{expiry}' }}"));
    sandbox.lockstorm(&[&["explore", "lock.toml", "--out", "out"], more].concat())
}

/// The file that it writes fails in four runs of five, and passes with the sound lock in its place.
#[track_caller]
fn finds(driver: &str, flaw: &str) {
    let sandbox = Sandbox::new();
    let whole = search(&sandbox, driver, &["--budget", "1m", "--first", "--json"]).exits(1).json();
    let [finding] = whole["variants"][0]["findings"].as_array().unwrap().as_slice() else {
        panic!("{whole:#}");
    };
    assert_eq!(finding["flaw"], flaw, "{whole:#}");
    let [scenario, history, invariant] =
        ["scenario", "history", "breach"].map(|key| finding[key].as_str().unwrap());
    sandbox.lockstorm(&["check", history]).exits(1);

    let runs = sandbox
        .lockstorm(&["run", scenario, "--repeat", "5", "--jobs", "5", "--json"])
        .exits(1)
        .variants();
    let is_broken = |run: &&Value| run["violations"][invariant].as_u64() > Some(0);
    assert!(runs[0]["repetitions"].as_array().unwrap().iter().filter(is_broken).count() >= 4);
    sandbox.lockstorm(&["run", scenario, "--set", "lock.driver=setnx"]).exits(0);
}

#[test]
fn it_finds_a_release_in_two_steps() {
    finds("broken-get-del", "released_by_another");
}

#[test]
fn it_finds_a_release_that_does_not_check() {
    finds("broken-blind-release", "released_by_another");
}

#[test]
fn it_finds_a_missing_finally() {
    finds("broken-no-finally", "no_release_on_failure");
}

#[test]
fn it_finds_a_missing_ttl() {
    finds("broken-no-ttl", "no_expiry");
}

#[test]
fn sound_locks_are_not_blamed_for_what_breaks_the_broken_ones() {
    for driver in ["setnx", "native"] {
        let whole = search(&Sandbox::new(), driver, &["--budget", "20s", "--json"]).exits(0).json();
        for kind in ["failing_work", "slow_work", "delay_reply", "delay_request", "pause", "crash"]
        {
            assert!(whole["variants"][0]["covered"][kind].as_u64() > Some(0), "{kind}: {whole:#}");
        }
    }
}

#[test]
fn a_paused_holder_is_a_finding_only_when_strict() {
    let sandbox = Sandbox::new();
    let pauses = ["--faults", "pause", "--spare-servers", "--first", "--budget", "3s"];
    search(&sandbox, "setnx", &pauses).exits(0).says("The lease ran out").says("pause ");
    assert_eq!(
        std::fs::read_dir(sandbox.path("out")).unwrap().count(),
        1,
        "only the account is kept"
    );
    let strict = [&pauses[..], &["--strict"]].concat();
    search(&Sandbox::new(), "setnx", &strict).exits(1).says("out/lease-ran-out.toml");
}

#[test]
fn bad_input_is_refused_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    explore(&sandbox, "setnx", &["--faults", "paws"]).exits(2).says("pause");
    explore(&sandbox, "setnx", &["--faults", "failover"]).exits(2).says("it needs replicas");
    explore(&sandbox, "setnx", &["--budget", "60"]).exits(2).says("60s");
    explore(&sandbox, "setnx", &["--faults", "pause", "--without", "pause"]).exits(2);
    explore(&sandbox, "setnx", &["--set", "lock.expiry=watchdog"]).exits(2).says("has no watchdog");
    assert_eq!(std::fs::read_dir(sandbox.path("out")).unwrap().count(), 0);
}
