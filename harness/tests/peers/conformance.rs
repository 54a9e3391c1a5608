//! Every peer's driver passes the conformance suite, at its pinned release, which results record.

use crate::support::Sandbox;

/// `lacking` are the capabilities that it does not declare. Any other check must have run.
#[track_caller]
fn conforms(arguments: &[&str], version: &str, lacking: &[&str]) {
    let sandbox = Sandbox::new();
    let finished =
        sandbox.lockstorm(&[&["driver", "test", "--out", "out"], arguments].concat()).exits(0);
    let skipped = finished.stdout.lines().filter_map(|line| line.strip_prefix("not declared"));
    let skipped: Vec<_> = skipped.map(|line| line.trim().split(':').next().unwrap()).collect();
    assert_eq!(skipped, lacking);

    let result = sandbox.saved_result();
    let driver = &result["scenarios"][0]["variants"][0]["setting"]["drivers"][0];
    assert_eq!([&driver["name"], &driver["version"]], [arguments[0], version]);
}

#[test]
fn redisson_conforms() {
    // Most checks start two JVMs, which are slow to start.
    conforms(&["redisson", "--jobs", "1"], "4.8.0", &["loss_notice", "tokens"]);
}

#[test]
fn redis_py_conforms() {
    conforms(&["redis-py"], "8.2.1", &["cancel", "reentry", "tokens"]);
}

#[test]
fn redsync_conforms() {
    conforms(&["redsync"], "v4.18.1", &["reentry", "tokens"]);
}

#[test]
fn redis_semaphore_conforms() {
    conforms(&["redis-semaphore"], "5.8.0", &["reentry", "tokens"]);
}

#[test]
fn rslock_conforms() {
    conforms(&["rslock"], "0.10.0", &["reentry", "tokens"]);
}

#[test]
fn node_redlock_conforms() {
    conforms(&["node-redlock"], "5.0.0-beta.2", &["cancel", "reentry", "tokens"]);
}

#[test]
fn spring_integration_conforms() {
    conforms(&["spring-integration", "--jobs", "1"], "7.2.0", &["loss_notice", "tokens"]);
}

#[test]
fn spring_integrations_other_lock_excludes() {
    let scenario = r#"
        duration = "2s"
        lock = { driver = "spring-integration", options.kind = "pub_sub" }
        load = { workers = 2, clients = 2, hold = "5ms", think = "10ms", depth = 2 }
        gate.thresholds = ["acquired > 4", "error_ratio <= 0"]
    "#;
    assert!(crate::support::passing(scenario)[0]["contended"].as_u64() > Some(0));
}

#[test]
fn redissons_other_locks_exclude_and_only_the_fenced_one_has_tokens() {
    let scenario = r#"
        duration = "2s"
        lock.driver = "redisson"
        load = { workers = 1, clients = 4, hold = "5ms", depth = 2 }
        gate.thresholds = ["acquired > 4", "error_ratio <= 0"]
        matrix."lock.options.kind" = ["fenced", "fair", "spin"]
    "#;
    let variants = Sandbox::new().run(scenario, &["--jobs", "3"]).exits(0).variants();
    let has_tokens = |index: usize| variants[index]["violations"].get("rising_tokens").is_some();
    assert_eq!([0, 1, 2].map(has_tokens), [true, false, false]);
    assert!(variants.iter().all(|variant| variant["contended"].as_u64() > Some(0)));
}

#[test]
fn a_scenario_can_compare_two_releases() {
    let scenario = r#"
        duration = "500ms"
        lock.driver = "redis-semaphore"
        matrix."lock.version" = ["5.7.0", "5.8.0"]
    "#;
    let variants = crate::support::passing(scenario);
    let version = |index: usize| &variants[index]["setting"]["drivers"][0]["version"];
    assert_eq!([0, 1].map(version), ["5.7.0", "5.8.0"]);
}

#[test]
fn a_release_that_does_not_exist_cannot_run_and_says_why() {
    let scenario = r#"lock = { driver = "redis-semaphore", version = "5.999.0" }"#;
    Sandbox::new().run(scenario, &[]).exits(4).says("cannot build").says("redis-semaphore@5.999.0");
}

#[test]
fn each_driver_blames_the_scenario_for_a_bad_option() {
    for (driver, flag) in [
        ("redisson", "unlock_on_cancel"),
        ("redis-py", "from_url"),
        ("redsync", "fail_fast"),
        ("redis-semaphore", "auto_pipelining"),
        ("rslock", "no_delay"),
        ("node-redlock", "auto_pipelining"),
        ("spring-integration", "renew_lock"),
    ] {
        let scenario =
            format!("load.workers = 1\nlock = {{ driver = {driver:?}, options.{flag} = 7 }}");
        Sandbox::new().run(&scenario, &[]).exits(2).says(&format!("{flag} must be true or false"));
    }
}
