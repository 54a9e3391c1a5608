//! Work that fails or hangs, and the hand-written locks. The catalogue has each one's flaw.

use super::{SETNX, figure};
use crate::support::{Sandbox, passing};

#[test]
fn work_that_fails_writes_nothing() {
    let variant = &passing(
        "
        duration = '500ms'
        lock.driver = 'none'
        load.fail_ratio = 1
        gate.expect_violated = ['mutual_exclusion', 'loss_reported']",
    )[0];
    assert!(variant["violations"]["no_lost_update"].is_null(), "with no write, none can be lost");
}

#[test]
fn work_that_hangs_holds_until_the_end_and_then_releases() {
    let variant = &passing("duration = '1500ms'\nload.hang_ratio = 1")[0];
    assert_eq!(variant["acquired"], 1);
    assert!(figure(variant, "/hold_ms/max") > 700.0);
}

#[test]
fn a_blind_release_after_an_overrun_is_never_told_and_setnx_is() {
    passing(
        "
        duration = '1500ms'
        lock = { expiry = 'lease', ttl = '700ms', options.retry_delay = '10ms' }
        load = { workers = 2, clients = 1, hold = '1400ms', think = '1m' }
        [[variant]]
        name = 'blind'
        lock.driver = 'broken-blind-release'
        gate.expect_violated = ['mutual_exclusion', 'no_lost_update', 'loss_reported']
        [[variant]]
        name = 'setnx'
        lock.driver = 'setnx'
        gate.expect_violated = ['mutual_exclusion', 'no_lost_update']",
    );
}

#[test]
fn setnx_gives_up_after_its_tries_under_try_lock_and_never_under_lock() {
    let variants = passing(
        "
        duration = '1s'
        redis.proxy = true
        lock = { driver = 'setnx', expiry = 'lease', wait = '1m' }
        load = { workers = 2, clients = 1, hang_ratio = 1, think = '1m' }
        [[variant]]
        name = 'three tries'
        lock.options = { tries = 3, retry_delay = '10ms' }
        [matrix]
        'lock.acquire' = ['try_lock', 'lock']",
    );
    assert_eq!(variants[0]["refused"], 1);
    assert_eq!(variants[0]["commands"], 5, "a grant, its release and three tries");
    assert_eq!(variants[1]["refused"], 0);
}

#[test]
fn setnx_refuses_what_it_cannot_do_and_options_that_it_cannot_read() {
    for (setting, complaint) in [
        ("lock.expiry=watchdog", "has no watchdog"),
        ("resource.fenced=true", "gives no fencing tokens"),
        ("lock.options.tries=0", "`lock.options.tries` must be a whole number from 1 up, not 0"),
        ("lock.options.backoff=linear", "must be \"fixed\" or \"exponential\""),
    ] {
        Sandbox::new().run(SETNX, &["--set", setting]).exits(2).says(complaint);
    }
}
