//! `lockstorm tune` finds the limits that arithmetic and queueing theory give.

use std::fs;
use std::sync::{Mutex, PoisonError};

use serde_json::Value;

use crate::support::{Finished, LOCKSTORM, Sandbox};

/// The searches that measure time do not disturb each other.
static MACHINE: Mutex<()> = Mutex::new(());

fn tune(sandbox: &Sandbox, scenario: &str, more: &[&str]) -> Finished {
    sandbox.write("lock.toml", scenario);
    sandbox.lockstorm(&[&["tune", "lock.toml", "--out=out"], more].concat())
}

/// The first variant's result, and the values that pass and fail.
#[track_caller]
fn edge(sandbox: &Sandbox, scenario: &str, more: &[&str]) -> (Value, f64, f64) {
    let _turn = MACHINE.lock().unwrap_or_else(PoisonError::into_inner);
    let finished = tune(sandbox, scenario, &[more, &["--json"]].concat());
    let variant = finished.json()["variants"][0].take();
    assert_eq!(finished.status, 0, "{variant:#}");
    let [passes, fails] = ["passes", "fails"].map(|side| variant[side].as_f64().unwrap());
    assert!(passes.max(fails) <= 1.1 * passes.min(fails), "{variant:#}");
    (variant, passes, fails)
}

#[test]
fn a_lease_must_outlast_a_fixed_hold() {
    let scenario = "duration = '400ms'
        lock.expiry = 'lease'
        load = { workers = 2, clients = 1, hold = '400ms' }";
    let sandbox = Sandbox::new();
    let (variant, passes, _) =
        edge(&sandbox, scenario, &["--lowest=lock.ttl=300ms..600ms", "--repeat=2"]);
    assert!((401.0..=500.0).contains(&passes), "{variant:#}");

    let points = variant["points"].as_array().unwrap();
    let trials =
        &points.iter().find(|point| point["value"] == variant["passes"]).unwrap()["trials"];
    assert_eq!(trials.as_array().unwrap().last().unwrap()["seed"], 2);
    let folder = format!("out/{}", points[0]["trials"][0]["folder"].as_str().unwrap());
    sandbox.lockstorm(&["check", &folder]).exits(1);
    let page = fs::read_to_string(sandbox.path("out/tune.html")).unwrap();
    assert_eq!(page.matches("class=\"mark ").count(), points.len());
}

#[test]
fn a_lease_must_outlast_a_pause_of_a_slow_job_that_no_trial_drew() {
    let scenario = "duration = '300ms'
        lock.expiry = 'lease'
        load = { workers = 2, clients = 1, hold.durations = ['20ms x 1000000', '300ms'] }
        fault = [{ kind = 'pause', target = 'worker:0', for = '250ms', at = '20ms' }]";
    let (variant, passes, _) =
        edge(&Sandbox::new(), scenario, &["--lowest=lock.ttl=440ms..700ms", "--repeat=1"]);
    assert!((551.0..=660.0).contains(&passes), "{variant:#}");
    let reason = variant["points"][0]["trials"][0]["reason"].as_str().unwrap();
    assert!(reason.starts_with("In the worst case: mutual_exclusion was violated"), "{reason}");
}

/// No wait in a trial of 1 s reaches the threshold, so only the backlog shows that 20 holds fill a second.
#[test]
fn one_lock_takes_as_many_orders_as_fit_in_a_second() {
    let scenario = "duration = '1s'
        load = { clients = 16, arrivals = 'even', rate = 1, hold = '50ms' }
        gate.thresholds = ['wait_max < 2s']";
    let (variant, passes, _) =
        edge(&Sandbox::new(), scenario, &["--highest=load.rate=12..40", "--repeat=1"]);
    assert!((16.0..=21.0).contains(&passes), "{variant:#}");
    assert!(variant["notes"][0].as_str().unwrap().contains("is not sustained"), "{variant:#}");
}

#[test]
fn a_run_of_a_rate_that_is_not_sustained_passes_and_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("lock.toml", "duration = '1s'\nload = { rate = 100, hold = '50ms' }");
    let finished = sandbox.lockstorm(&["run", "lock.toml"]).exits(0);
    finished.says("The rate of 100 a second is not sustained");
}

/// Erlang's loss formula: with no waiting, the share a / (1 + a) of Poisson arrivals is refused, where a is
/// the rate times the mean hold, whatever its tail. The mean here is 10 ms, so half are refused at 100 a second.
/// The median of 5 ms would put the edge at 200.
#[test]
fn a_long_tail_lowers_the_rate_by_its_mean() {
    let scenario = "duration = '2s'
        lock.acquire = 'try_lock'
        load = { clients = 8, rate = 1, hold = { file = 'jobs.csv', unit = 'ms' } }
        gate = { thresholds = ['refused_ratio < 50%'], wait_tolerance = '1s' }";
    let sandbox = Sandbox::new();
    sandbox.write("jobs.csv", "5\n".repeat(16) + "20\n20\n20\n60\n");
    let (variant, passes, _) =
        edge(&sandbox, scenario, &["--highest=load.rate=45..180", "--repeat=1"]);
    assert!((55.0..=140.0).contains(&passes), "{variant:#}");
}

#[test]
fn runs_that_show_nothing_give_no_answer() {
    let scenario = "duration = '50ms'\nload = { workers = 1, clients = 1 }";
    let finished = tune(&Sandbox::new(), scenario, &["--highest=load.keys=1..2"]).exits(3);
    finished
        .says("No load.keys that was tried from 1 to 2 passed")
        .says("No two clients ever wanted");
}

#[test]
fn a_search_that_its_budget_cuts_short_does_not_pass() {
    let sandbox = Sandbox::new();
    let scenario = "name = '<b>orders</b>'\nduration = '600ms'";
    let finished =
        tune(&sandbox, scenario, &["--lowest=lock.ttl=10s..30s", "--budget=1s", "--json"]);
    assert_eq!(finished.exits(3).says("Raise --budget").json()["variants"][0]["confirmed"], false);
    assert!(!fs::read_to_string(sandbox.path("out/tune.html")).unwrap().contains("<b>"));
}

#[test]
fn an_error_in_the_middle_of_a_search_keeps_the_trials_before_it() {
    let script = r#"while read -r order; do
        case $order in *'"ttl_ms":30000'*) ;; *ttl_ms*) exit 1;; esac; printf '%s\n' "$order"
        done | "$0" worker native"#;
    let scenario = format!(
        "duration = '200ms'\nlock.driver.command = ['sh', '-c', {script:?}, {LOCKSTORM:?}]"
    );
    let sandbox = Sandbox::new();
    tune(&sandbox, &scenario, &["--highest=lock.ttl=30s..40s"]).exits(4).says("cannot try");
    let saved: Value =
        serde_json::from_slice(&fs::read(sandbox.path("out/tune.json")).unwrap()).unwrap();
    assert_eq!(saved["verdict"], "inconclusive");
    assert_eq!(saved["variants"][0]["points"][0]["value"], 30_000);
}

#[test]
fn a_key_or_an_end_that_cannot_run_is_refused_before_any_trial() {
    let cases = [
        ("--lowest=lock.tll=1s..5s", "did you mean `ttl`?"),
        ("--lowest=lock.ttl=1..5", "has no unit"),
        ("--lowest=lock.ttl=1ms..5s", "10"),
        ("--highest=lock.wait=1s..5s", "has no effect"),
        ("--highest=name=1..5", "changes nothing"),
        ("--repeat=2", "--lowest"),
    ];
    for (flag, expected) in cases {
        let sandbox = Sandbox::new();
        tune(&sandbox, "duration = '1s'", &[flag]).exits(2).says(expected);
        assert!(!sandbox.path("out").exists());
    }
}
