//! A risk is shown only where the traffic proves it.

use super::{Watch, lines};
use crate::result::{LockFamily, LockRisk, VariantResult, Verdict};
use crate::traffic::scenario_of;

const RELEASE: &str = "EVALSHA release 1 job:1 token-a; GET job:1; DEL job:1";

fn family(requests: &[(u64, &str)]) -> LockFamily {
    let mut watch = Watch::new(None);
    for (at_ms, request) in requests {
        watch.read(0, &lines(*at_ms, "10.0.0.7:1", request));
    }
    watch.finish().locks.unwrap().remove(0)
}

fn count(family: &LockFamily, risk: LockRisk) -> u64 {
    family.risks.get(&risk).copied().unwrap_or(0)
}

#[test]
fn renewals_from_before_a_family_was_known_to_be_locks_all_count() {
    let renewed_every = |period_ms: u64| {
        let renewals = (0..10).map(|turn| (1 + turn * period_ms, "PEXPIRE job:1 3000"));
        let grant = [(0, "SETNX job:1 token-a")].into_iter();
        family(&Vec::from_iter(grant.chain(renewals).chain([(10 * period_ms, RELEASE)])))
    };
    let timely = renewed_every(1000);
    assert_eq!(timely.renewals, 9);
    assert_eq!([LockRisk::NearTtl, LockRisk::NoTtl].map(|risk| count(&timely, risk)), [0, 0]);
    assert_eq!(count(&renewed_every(2900), LockRisk::NearTtl), 1);
}

#[test]
fn a_setnx_that_an_earlier_lock_may_have_refused_is_not_blamed_where_a_second_command_gives_the_ttl()
 {
    let after = |second: &str| {
        let requests = [
            (0, "SETNX job:1 token-a"),
            (1, second),
            (100, RELEASE),
            (200, "SETNX job:2 token-b"),
            (4000, "PING"),
        ];
        count(&family(&requests), LockRisk::NoTtl)
    };
    assert_eq!([after("PEXPIRE job:1 30000"), after("PING")], [0, 2]);
}

/// A second hold is never released, and its lease is over when `request` comes.
fn after_expiry(grant: &str, client: &str, request: &str) -> VariantResult {
    let mut watch = Watch::new(None);
    for (at_ms, request) in [(0, "SET job:1 token-a NX PX 1000"), (100, RELEASE), (2000, grant)] {
        watch.read(0, &lines(at_ms, "10.0.0.7:1", request));
    }
    for at_ms in [3500, 3600] {
        watch.read(0, &lines(at_ms, client, request));
    }
    watch.finish()
}

const GRANT: &str = "SET job:1 token-b NX PX 1000";

#[test]
fn a_late_holder_that_asks_who_owns_the_lock_and_skips_its_release_does_not_pass() {
    let by_field =
        "EVALSHA take 1 job:1 token-b; EXISTS job:1; HINCRBY job:1 token-b 1; PEXPIRE job:1 1000";
    for (grant, client, request) in [
        (GRANT, "10.0.0.7:1", "GET job:1"),
        (GRANT, "10.0.0.7:2", "GET job:1"),
        (by_field, "10.0.0.9:1", "HEXISTS job:1 token-b"),
    ] {
        let result = after_expiry(grant, client, request);
        assert_eq!(result.verdict, Verdict::Inconclusive, "{request} from {client}");
        assert!(result.reasons[0].contains("may have worked on"), "{:?}", result.reasons);
        assert_eq!(count(&result.locks.unwrap()[0], LockRisk::LateCheck), 1);
    }
}

#[test]
fn a_holder_that_died_passes_though_others_read_its_lock() {
    for (client, request) in [
        ("10.0.0.8:1", "GET job:1"),
        ("10.0.0.7:2", "EXISTS job:1"),
        ("10.0.0.7:2", "HEXISTS job:1 token-c"),
    ] {
        assert_eq!(after_expiry(GRANT, client, request).verdict, Verdict::Pass, "{request}");
    }
}

#[test]
fn a_written_scenario_says_which_holds_its_times_leave_out() {
    let says = |request| {
        let text = scenario_of(&after_expiry(GRANT, "10.0.0.7:1", request)).unwrap();
        text.contains("# The hold times of \"job:*\" leave out 1 of 2 holds")
    };
    let late_release = "EVALSHA release 1 job:1 token-b; GET job:1";
    assert_eq!([says("GET job:1"), says(late_release)], [true, false]);
}
