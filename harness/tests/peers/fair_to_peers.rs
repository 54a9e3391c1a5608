//! Each peer's driver uses what its library offers, so that no peer is blamed for its driver.

use serde_json::Value;

use crate::support::{Sandbox, passing};

const REDISSON_WITH_LOSS_CHECK: &str = "lock.driver = 'redisson'\nlock.options.loss_check = true";
const NODE_REDLOCK: &str = "lock.driver = 'node-redlock'\nlock.options.tries_per_call = 1";
const SPRING_WITH_RENEW_LOCK: &str =
    "lock.driver = 'spring-integration'\nlock.options.renew_lock = true";

/// The work outlasts its lock, and stops when it is told.
#[track_caller]
fn is_told_in_time(driver: &str, settings: &str) {
    let scenario = format!(
        r#"
        duration = "5s"
        load = {{ workers = 2, clients = 1, hang_ratio = 1 }}
        lock.ttl = "3s"
        lock.on_loss = "abort"
        gate.thresholds = ["acquired >= 2", "hold_max > 2s"]
        {driver}
        {settings}
        "#
    );
    let variant: Value = passing(&scenario).remove(0);
    assert!(variant["losses"].as_u64() > Some(0));
    assert_eq!(variant["violations"]["mutual_exclusion"], 0);
}

#[test]
fn a_library_that_says_when_a_lease_ends_stops_the_work_before_it() {
    for driver in [
        "lock.driver = 'redsync'",
        "lock.driver = 'rslock'",
        REDISSON_WITH_LOSS_CHECK,
        NODE_REDLOCK,
    ] {
        is_told_in_time(driver, "lock.expiry = 'lease'");
    }
}

#[test]
fn a_renewal_that_hangs_does_not_delay_the_loss_notice() {
    let silence = "fault = [{ kind = 'partition', target = 'holder', at = '200ms', for = '4s' }]";
    for driver in [
        "lock.driver = 'redsync'",
        "lock.driver = 'redis-py'",
        REDISSON_WITH_LOSS_CHECK,
        NODE_REDLOCK,
        SPRING_WITH_RENEW_LOCK,
    ] {
        is_told_in_time(driver, silence);
    }
}

#[test]
fn a_lock_that_is_renewed_is_not_reported_lost() {
    let scenario = r#"
        duration = "4s"
        lock = { ttl = "3s", on_loss = "abort" }
        load = { workers = 2, clients = 1, hang_ratio = 1 }
        gate.thresholds = ["hold_max > 3.2s"]
        variant = [
            { name = "redis-py", lock.driver = "redis-py" },
            { name = "redsync", lock.driver = "redsync" },
            { name = "rslock", lock.driver = "rslock" },
            { name = "redisson", lock = { driver = "redisson", options.loss_check = true } },
        ]
    "#;
    for variant in Sandbox::new().run(scenario, &["--jobs", "4"]).exits(0).variants() {
        assert_eq!(variant["losses"], 0, "{}", variant["name"]);
    }
}

#[test]
fn renewals_are_reported_where_the_library_shows_them() {
    for driver in [NODE_REDLOCK, SPRING_WITH_RENEW_LOCK] {
        let scenario = format!(
            r#"
            duration = "4s"
            load = {{ workers = 1, clients = 1, hang_ratio = 1 }}
            gate.thresholds = ["hold_max > 3.2s"]
            lock.ttl = "3s"
            lock.on_loss = "abort"
            {driver}
            "#
        );
        let variant = passing(&scenario).remove(0);
        assert!(variant["renewals"].as_u64() > Some(0), "{driver}");
        assert_eq!(variant["losses"], 0, "{driver}");
    }
}

#[test]
fn a_watchdog_of_the_drivers_soon_repeats_a_renewal_that_failed() {
    // At a third of the ttl apart, the third renewal would come too late.
    let scenario = r#"
        duration = "4s"
        lock = { ttl = "3s", on_loss = "abort" }
        load = { workers = 2, clients = 1, hang_ratio = 1 }
        fault = [{ kind = "error_reply", op = "renew", count = 2 }]
        gate.thresholds = ["hold_max > 3.2s"]
        matrix."lock.driver" = ["redis-py", "redsync"]
    "#;
    Sandbox::new().run(scenario, &["--jobs", "2"]).exits(0);
}

#[test]
fn redissons_async_acquire_keeps_its_deadline_and_undoes_a_late_grant() {
    passing(
        r#"
        duration = "4s"
        lock = { driver = "redisson", acquire = "try_lock", wait = "300ms", options.async = true }
        load = { workers = 1, clients = 2, hold = "50ms", think = "50ms" }
        fault = [{ kind = "delay_request", op = "acquire", delay = "2s", at = "300ms" }]
        gate = { wait_tolerance = "1s", thresholds = ["error_ratio > 0"] }
        "#,
    );
}
