//! Tiny histories, each with the cause that it shows, beside a near miss that must not get it.

use lockstorm_model::check::Cause::{self, *};
use lockstorm_model::history::{LeftLock, Note, Step};
use lockstorm_model::result::Verdict;

use crate::histories::{History, MILLISECOND};

const LEASE: &str = "lock.expiry = 'lease'\n";
const SENTINEL: &str = "redis.topology = 'sentinel'\n";

/// With a ttl of 1 s, and work of 10 ms unless `settings` say otherwise.
fn with(settings: &[&str]) -> History {
    History::new(&format!("[[variant]]\nname = 'v'\nlock.ttl = '1s'\n{}", settings.concat()))
}

impl History {
    /// Client 0 holds from 1 s on, and client 1 enters upon it.
    fn overlapping_at(self, at: u64) -> Self {
        self.hold(0, 1000, 9000, 1).hold(1, at, 9500, 2)
    }

    fn pause(self, worker: usize, from: u64, until: u64) -> Self {
        self.note(from, Note::Paused { worker }).note(until, Note::Resumed { worker })
    }

    fn stall(self, from: u64, until: u64) -> Self {
        self.note(from, Note::Stalled { until: until * MILLISECOND })
    }

    fn renewals(self, stamps: &[u64]) -> Self {
        stamps.iter().fold(self, |history, &at| history.step(0, at, Step::Renewed { margin: 0 }))
    }

    fn leaks(self, expires: bool) -> Self {
        let locks = vec![LeftLock { key: 0, expires }];
        self.note(9000, Note::Leftovers { locks, permanent_keys: 0, channels: Some(0) })
    }

    /// Of its first violation.
    fn cause(self) -> Cause {
        self.judge().evidence[0].cause
    }
}

#[test]
fn a_lease_is_blamed_only_once_it_is_over() {
    let at = |entry| with(&[LEASE]).overlapping_at(entry).cause();
    assert_eq!([at(2000), at(1500)], [LeaseRanOut, Unknown]);
}

#[test]
fn a_pause_is_blamed_only_if_the_lock_would_have_lasted_without_it() {
    let paused = |settings: &[&str], from| with(settings).pause(0, from, 3000).overlapping_at(2000);
    assert_eq!(paused(&[LEASE], 1005).cause(), HolderPaused);
    assert_eq!(paused(&[LEASE, "load.hold = '8s'"], 1005).cause(), LeaseRanOut);
    assert_eq!(paused(&[], 1300).cause(), HolderPaused);
    assert_eq!(paused(&[], 1800).cause(), Unknown);
    assert_eq!(with(&[]).pause(2, 1005, 3000).overlapping_at(2000).cause(), Unknown);
}

#[test]
fn renewals_are_blocked_only_by_a_fault_that_can_stop_the_holders() {
    let under = |fault: &str, worker, until| {
        let history = with(&[&format!("fault = [{{ {fault} }}]")]).fault(0, &[worker], 1100, until);
        history.note(1330, Note::FaultStruck { fault: 0 }).overlapping_at(2000).cause()
    };
    assert_eq!(under("kind = 'partition'", 0, 3000), RenewalsBlocked);
    assert_eq!(under("kind = 'latency', delay = '2s'", 0, 3000), RenewalsBlocked);
    assert_eq!(under("kind = 'error_reply', op = 'renew'", 0, 3000), RenewalsBlocked);
    assert_eq!(under("kind = 'partition'", 1, 3000), Unknown);
    assert_eq!(under("kind = 'partition'", 0, 1150), Unknown);
    assert_eq!(under("kind = 'latency', delay = '5ms'", 0, 3000), Unknown);
    assert_eq!(under("kind = 'error_reply', op = 'release'", 0, 3000), Unknown);
}

#[test]
fn a_fault_that_renewals_outlasted_is_not_blamed() {
    let history = with(&["fault = [{ kind = 'partition' }]"]).fault(0, &[0], 1100, 1900);
    assert_eq!(history.renewals(&[1900, 2200, 2500]).overlapping_at(2600).cause(), Unknown);
}

#[test]
fn a_grant_whose_reply_was_held_up_is_blamed_whoever_enters_first() {
    let entering = |at| {
        let history = with(&[LEASE, "fault = [{ kind = 'partition', direction = 'replies' }]"]);
        let late = history.fault(0, &[0], 900, at).ask(0, 1000);
        late.step(0, at, Step::Enter { token: Some(1) }).exit(0, 2900).hold(1, 2000, 3000, 2)
    };
    assert_eq!([entering(1600).cause(), entering(2500).cause()], [GrantCameLate; 2]);
}

#[test]
fn a_late_delete_is_blamed_unless_it_found_another_owner() {
    let released = |asked, at, step| {
        let stale = with(&[LEASE]).enter(2, asked, 0).step(2, 750, Step::Exit).step(2, at, step);
        stale.overlapping_at(1200).cause()
    };
    assert_eq!(released(1, 1150, Step::Released), ReleasedByAnother);
    assert_eq!(released(1, 1201, Step::Released), ReleasedByAnother, "its reply may come last");
    assert_eq!(released(1, 1150, Step::NotOwner), Unknown);
    assert_eq!(released(700, 1150, Step::Released), Unknown, "its own lease still ran");
}

#[test]
fn a_refusal_is_blamed_only_if_the_proxy_saw_it_delete_that_key_during_the_hold() {
    let refused = |at| {
        let history =
            with(&[LEASE, "lock.acquire = 'try_lock'\nlock.driver = 'broken-blind-release'"]);
        history.ask(2, at).step(2, at + 2, Step::Refused)
    };
    let deleting = |at, key| refused(at).note(at + 1, Note::Deleted { worker: 2, key });
    assert_eq!(deleting(1100, 0).overlapping_at(1200).cause(), ReleasedByAnother);
    assert_eq!(refused(1100).overlapping_at(1200).cause(), Unknown, "a name is no evidence");
    assert_eq!(deleting(1100, 1).overlapping_at(1200).cause(), Unknown);
    assert_eq!(deleting(500, 0).overlapping_at(1200).cause(), Unknown);
}

#[test]
fn a_delete_that_releases_a_running_lease_is_not_blamed() {
    let releasing = with(&[LEASE]).enter(2, 700, 0).step(2, 750, Step::Exit);
    let deleted = releasing.note(1100, Note::Deleted { worker: 2, key: 0 });
    assert_eq!(deleted.step(2, 1150, Step::Released).overlapping_at(1200).cause(), Unknown);
}

#[test]
fn an_eviction_is_blamed_only_during_the_hold_and_under_a_policy_that_evicts() {
    let evicted = |policy: &str, at| {
        let settings =
            format!("redis.config.maxmemory-policy = '{policy}'\nfault = [{{ kind = 'evict' }}]");
        with(&[&settings]).fault(0, &[], at, at + 1).overlapping_at(1200).cause()
    };
    assert_eq!(evicted("volatile-lru", 1100), ServerForgot);
    assert_eq!(evicted("volatile-lru", 999), ServerForgot, "it was under way at the grant");
    assert_eq!([evicted("noeviction", 1100), evicted("volatile-lru", 900)], [Unknown; 2]);
}

#[test]
fn a_restart_forgets_without_persistence_and_with_it_only_blocks_renewals() {
    let restart = |config: &str, down: u64| {
        let fault = format!("fault = [{{ kind = 'crash', target = 'primary', for = '{down}ms' }}]");
        with(&[config, &fault]).fault(0, &[], 1100, 1100 + down).overlapping_at(1150 + down).cause()
    };
    let logged = "redis.config.appendonly = true\n";
    assert_eq!([restart("", 100), restart("", 2000)], [ServerForgot; 2]);
    assert_eq!([restart(logged, 100), restart(logged, 2000)], [Unknown, RenewalsBlocked]);
}

#[test]
fn a_clock_is_blamed_only_for_a_step_forwards_that_is_long_enough() {
    let jump = |expiry: &str, keys: &str, from| {
        let history = with(&[expiry, &format!("fault = [{{ kind = 'clock_jump', {keys} }}]")]);
        let until = if keys.contains("for") { 1100 } else { 9000 };
        history.fault(0, &[], from, until).overlapping_at(1500).cause()
    };
    assert_eq!(jump("", "by = '+5s'", 1100), ClockJumped);
    assert_eq!(jump(LEASE, "by = '+500ms'", 1100), ClockJumped);
    assert_eq!(jump("", "by = '-5s', for = '600ms'", 500), ClockJumped, "it steps back");
    assert_eq!(jump("", "by = '+100ms'", 1100), Unknown);
    assert_eq!(jump("", "by = '-5s'", 1100), Unknown);
    assert_eq!(jump("", "by = '+5s'", 500), Unknown, "the lease was granted on the new time");
}

#[test]
fn a_failover_is_blamed_if_the_replica_cannot_have_had_the_lock() {
    let faults = "fault = [{ kind = 'crash', target = 'primary' }, { kind = 'partition', target = 'replication' }]";
    let crashed = || with(&[SENTINEL, faults]).fault(0, &[], 1100, 9000);
    assert_eq!(crashed().overlapping_at(1700).cause(), Failover);
    assert_eq!(crashed().fault(1, &[], 0, 9000).overlapping_at(3000).cause(), Failover);
    assert_eq!(crashed().overlapping_at(3000).cause(), RenewalsBlocked);

    let of_replica = with(&[SENTINEL, "fault = [{ kind = 'crash', target = 'replica' }]"]);
    assert_eq!(of_replica.fault(0, &[], 1100, 9000).overlapping_at(1700).cause(), Unknown);
}

#[test]
fn a_second_grant_beside_a_primary_that_still_renews_is_a_split_brain() {
    let cut_off = |topology: &str| {
        let history = with(&[topology, "fault = [{ kind = 'partition', target = 'primary' }]"]);
        history.fault(0, &[], 1100, 9000).renewals(&[2300, 2600, 2900]).overlapping_at(3000).cause()
    };
    assert_eq!([cut_off(SENTINEL), cut_off("")], [SplitBrain, Unknown]);
}

#[test]
fn a_holder_that_is_cut_off_with_its_primary_is_not_said_to_be_blocked() {
    let history = with(&[SENTINEL, "fault = [{ kind = 'partition', target = 'primary+holder' }]"]);
    let renewing = history.fault(0, &[0], 1100, 9000).renewals(&[2300, 2600, 2900]);
    assert_eq!(renewing.overlapping_at(3000).cause(), SplitBrain);
}

#[test]
fn a_stall_that_outlasts_the_lease_makes_the_run_inconclusive() {
    for expiry in ["", LEASE] {
        let result = with(&[expiry]).stall(1005, 1990).overlapping_at(2000).judge();
        assert_eq!(
            (result.evidence[0].cause, result.verdict),
            (MachineStalled, Verdict::Inconclusive)
        );
    }
}

#[test]
fn a_violation_that_only_a_stall_explains_does_not_meet_an_expectation() {
    let expecting =
        "gate.expect_violated = ['mutual_exclusion', 'no_lost_update', 'loss_reported']";
    let overlap = || with(&[LEASE, expecting]).overlapping_at(2000);
    assert_eq!(overlap().judge().verdict, Verdict::Pass);
    assert_eq!(overlap().stall(1005, 1990).judge().verdict, Verdict::Inconclusive);
}

#[test]
fn a_stall_between_a_grant_and_its_entry_explains_a_short_lease() {
    let history = with(&[LEASE, "load.hold = '500ms'"]).ask(0, 1000).stall(1000, 1700);
    let entered = history.step(0, 1700, Step::Enter { token: Some(1) }).exit(0, 2200);
    assert_eq!(entered.hold(1, 2000, 2500, 2).cause(), MachineStalled);
}

#[test]
fn a_stall_that_keeps_a_holder_from_aborting_explains_its_overlap() {
    let stalled = |from, until| {
        let history = with(&["lock.on_loss = 'abort'\nfault = [{ kind = 'partition' }]"]);
        history.fault(0, &[0], 1000, 9000).stall(from, until).overlapping_at(2010).cause()
    };
    assert_eq!([stalled(1850, 2005), stalled(1200, 1400)], [MachineStalled, RenewalsBlocked]);
}

#[test]
fn a_stall_does_not_excuse_what_would_have_happened_anyway() {
    let long_work = with(&[LEASE, "load.hold = '8s'"]).stall(1005, 1990);
    assert_eq!(long_work.overlapping_at(2000).cause(), LeaseRanOut);
    let cut_off = with(&["fault = [{ kind = 'partition' }]"]).fault(0, &[0], 1000, 9000);
    assert_eq!(cut_off.stall(1200, 1990).overlapping_at(2000).cause(), RenewalsBlocked);
    assert_eq!(with(&[]).stall(1700, 1990).overlapping_at(2000).judge().verdict, Verdict::Fail);
    assert_eq!(with(&[]).stall(1005, 1700).overlapping_at(1710).cause(), Unknown);
}

#[test]
fn a_late_return_is_put_down_to_what_covered_its_deadline() {
    let late = || {
        let settings =
            "lock.acquire = 'try_lock'\nlock.wait = '1s'\nfault = [{ kind = 'partition' }]";
        with(&[settings]).ask(0, 1000).step(0, 2500, Step::Refused)
    };
    assert_eq!(late().stall(1900, 2500).cause(), MachineStalled);
    assert_eq!(late().stall(1200, 1800).cause(), Unknown);
    assert_eq!(late().fault(0, &[0], 1500, 2500).stall(1900, 2500).cause(), RedisUnreachable);
    assert_eq!(late().fault(0, &[1], 1500, 2500).cause(), Unknown);
}

#[test]
fn a_token_that_falls_is_put_down_to_lost_state() {
    let after = |settings: &str| {
        let history =
            with(&[settings, "fault = [{ kind = 'crash', target = 'primary', for = '1ms' }]"]);
        history.hold(0, 1, 5, 7).fault(0, &[], 10, 20).hold(1, 30, 40, 1).cause()
    };
    assert_eq!([after(""), after("redis.config.appendonly = true\n")], [ServerForgot, Unknown]);
}

#[test]
fn a_leak_is_put_down_to_the_last_that_was_seen_of_its_key() {
    let ended = |step| with(&[]).enter(0, 1, 1).step(0, 5, Step::Exit).step(0, 6, step);
    assert_eq!(ended(Step::Kept).leaks(true).cause(), NeverReleased);
    assert_eq!(ended(Step::ReleaseError).leaks(true).cause(), ReleaseFailed);
    assert_eq!(ended(Step::Kept).hold(1, 2000, 2010, 2).leaks(true).cause(), Unknown);
    let killed = with(&[]).enter(0, 1, 1).note(5, Note::Killed { worker: 0 });
    assert_eq!(killed.leaks(false).cause(), HolderKilled);
}

#[test]
fn a_leak_after_a_failed_acquire_is_an_unclaimed_grant_if_a_fault_met_one() {
    let failed = || {
        let history = with(&["fault = [{ kind = 'drop_reply', op = 'acquire' }]"]);
        history.fault(0, &[0], 0, 8000).ask(0, 10).step(0, 12, Step::Error).leaks(true)
    };
    assert_eq!(failed().note(13, Note::FaultStruck { fault: 0 }).cause(), GrantUnclaimed);
    assert_eq!(failed().cause(), Unknown);
}
