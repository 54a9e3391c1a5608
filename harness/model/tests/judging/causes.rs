//! Tiny histories, each with the cause that it shows, beside a near miss that must not get it.

use lockstorm_model::cause::Cause::{self, *};
use lockstorm_model::history::{Header, LeftLock, Note, Restored, ServerChange, Step};
use lockstorm_model::result::Verdict;

use crate::histories::{History, MILLISECOND};

const LEASE: &str = "lock.expiry = 'lease'\n";
const OWN_DRIVER: &str = "lock.driver.command = ['mine']\n";
const PROMOTED: ServerChange = ServerChange::Promoted { beside: Some(0) };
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

    fn stall(self, from: u64, until: u64) -> Self {
        self.note(from, Note::Stalled { until: until * MILLISECOND })
    }

    fn renewals(self, stamps: &[u64]) -> Self {
        stamps.iter().fold(self, |history, &at| {
            history.step(0, at, Step::Renewed { margin: 666 * MILLISECOND })
        })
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
    assert_eq!(with(&[]).pause(2, 1005, 3000).overlapping_at(2000).cause(), NotRenewed);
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
    assert_eq!(under("kind = 'partition'", 1, 3000), NotRenewed);
    assert_eq!(under("kind = 'partition'", 0, 1150), NotRenewed);
    assert_eq!(under("kind = 'latency', delay = '5ms'", 0, 3000), NotRenewed);
    assert_eq!(under("kind = 'error_reply', op = 'release'", 0, 3000), NotRenewed);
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
        let stale = with(&[LEASE, OWN_DRIVER])
            .enter(2, asked, 0)
            .step(2, 750, Step::Exit)
            .step(2, at, step);
        stale.overlapping_at(1200).cause()
    };
    assert_eq!(released(1, 1150, Step::Released), ReleasedByAnother);
    assert_eq!(released(1, 1201, Step::Released), ReleasedByAnother, "its reply may come last");
    assert_eq!(released(1, 1150, Step::NotOwner), Unknown);
    assert_eq!(released(700, 1150, Step::Released), Unknown, "its own lease still ran");
}

#[test]
fn a_holder_whose_lock_was_deleted_unnoticed_deletes_the_next_one() {
    let after_a_late_release_at = |at| {
        with(&[LEASE, OWN_DRIVER])
            .enter(2, 1, 1)
            .step(2, 750, Step::Exit)
            .step(2, at, Step::Released)
            .enter(3, 1100, 2)
            .step(3, 1300, Step::Exit)
            .step(3, 1350, Step::Released)
            .hold(0, 1310, 1900, 3)
            .hold(1, 1400, 1800, 4)
            .cause()
    };
    assert_eq!([1200, 1050].map(after_a_late_release_at), [ReleasedByAnother, Unknown]);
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
    let releasing = with(&[LEASE, OWN_DRIVER]).enter(2, 700, 0).step(2, 750, Step::Exit);
    let deleted = releasing.note(1100, Note::Deleted { worker: 2, key: 0 });
    assert_eq!(deleted.step(2, 1150, Step::Released).overlapping_at(1200).cause(), Unknown);
}

#[test]
fn an_eviction_is_blamed_only_if_one_was_seen_during_the_hold() {
    let history =
        || with(&["fault = [{ kind = 'evict' }]"]).fault(0, &[], 1100, 1101).overlapping_at(1200);
    let evicted = |at| history().server(at, ServerChange::Evicted).cause();
    assert_eq!([evicted(1105), evicted(900), history().cause()], [ServerForgot, Unknown, Unknown]);
}

#[test]
fn a_restart_forgets_unless_every_write_is_synced_and_then_only_blocks_renewals() {
    // With no fault, as on a user's own server.
    let restart = |config: &str, restored, down: u64| {
        let history = with(&[config]).server(1100, ServerChange::Down);
        history
            .server(1100 + down, ServerChange::Restarted(restored))
            .overlapping_at(1150 + down)
            .cause()
    };
    let (synced, logged) = ("redis.config.appendfsync = 'always'", Restored::AppendOnlyFile);
    assert_eq!([100, 2000].map(|down| restart("", Restored::Nothing, down)), [ServerForgot; 2]);
    assert_eq!([100, 2000].map(|down| restart("", logged, down)), [ServerForgot, RenewalsBlocked]);
    assert_eq!([100, 2000].map(|down| restart(synced, logged, down)), [Unknown, RenewalsBlocked]);
}

#[test]
fn a_clock_is_blamed_only_for_a_step_forwards_that_is_long_enough() {
    let jump = |expiry: &str, by_ms, at| {
        with(&[expiry])
            .server(at, ServerChange::ClockStepped { by_ms })
            .overlapping_at(1500)
            .cause()
    };
    assert_eq!([jump("", 5000, 1100), jump(LEASE, 500, 1100)], [ClockJumped; 2]);
    assert_eq!([jump("", 100, 1100), jump("", -5000, 1100)], [Unknown; 2]);
    assert_eq!(jump("", 5000, 500), Unknown, "the lease was granted on the new time");
}

#[test]
fn a_failover_is_blamed_if_it_was_seen_and_the_replica_cannot_have_had_the_lock() {
    let faults = "fault = [{ kind = 'crash', target = 'primary' }, { kind = 'partition', target = 'replication' }]";
    let crashed =
        || with(&[SENTINEL, faults]).fault(0, &[], 1100, 9000).server(1110, ServerChange::Down);
    let failed_over = || crashed().node(1, 1600, PROMOTED);
    assert_eq!(failed_over().overlapping_at(1700).cause(), Failover);
    assert_eq!(failed_over().fault(1, &[], 0, 9000).overlapping_at(3000).cause(), Failover);
    assert_eq!(failed_over().overlapping_at(3000).cause(), RenewalsBlocked);
    assert_eq!(crashed().overlapping_at(1700).cause(), Unknown);
}

#[test]
fn a_second_grant_beside_a_primary_that_still_runs_is_a_split_brain() {
    let promoted = || {
        with(&[SENTINEL]).node(1, 500, PROMOTED).renewals(&[2300, 2600, 2900]).overlapping_at(3000)
    };
    assert_eq!(promoted().cause(), SplitBrain);
    assert_eq!(promoted().server(2000, ServerChange::Demoted).cause(), SplitBrain);
    assert_eq!(
        promoted().server(800, ServerChange::Demoted).cause(),
        Unknown,
        "it was over before the grant"
    );
}

#[test]
fn a_pause_of_the_primary_that_nobody_noticed_is_no_split_brain() {
    let paused = with(&[SENTINEL, "fault = [{ kind = 'pause', target = 'primary' }]"]).fault(
        0,
        &[],
        1100,
        1150,
    );
    let jumped = paused.server(1300, ServerChange::ClockStepped { by_ms: 10_000 });
    assert_eq!(jumped.overlapping_at(1400).cause(), ClockJumped);
}

#[test]
fn a_saved_run_without_a_monitor_keeps_its_causes() {
    let cause = |settings: &str, fault: &str| {
        let history = with(&[settings, &format!("fault = [{{ target = 'primary', {fault} }}]")]);
        let history = history.fault(0, &[], 1100, 1200).overlapping_at(1400);
        history.judge_with(Header { monitored: false, ..history.header() }).evidence[0].cause
    };
    assert_eq!(cause("", "kind = 'crash', for = '100ms'"), ServerForgot);
    assert_eq!(
        cause("redis.config.maxmemory-policy = 'volatile-lru'\n", "kind = 'evict'"),
        ServerForgot
    );
    assert_eq!(cause("", "kind = 'evict'"), Unknown);
    assert_eq!(cause("", "kind = 'clock_jump', by = '5s'"), ClockJumped);
    assert_eq!(
        [cause(SENTINEL, "kind = 'crash'"), cause(SENTINEL, "kind = 'partition'")],
        [Failover, SplitBrain]
    );
}

#[test]
fn a_late_renewal_needs_only_a_short_obstacle() {
    let cut_off = |driver: &str| {
        with(&[driver, "fault = [{ kind = 'partition' }]"])
            .fault(0, &[0], 1750, 9000)
            .overlapping_at(2000)
            .cause()
    };
    assert_eq!(cut_off("lock.driver = 'redis-semaphore'\n"), RenewalsBlocked);
    assert_eq!(cut_off(OWN_DRIVER), Unknown, "it may never have meant to renew");
    let seen = with(&[OWN_DRIVER, "fault = [{ kind = 'partition' }]"]).step(
        0,
        1800,
        Step::Renewed { margin: 200 * MILLISECOND },
    );
    assert_eq!(seen.fault(0, &[0], 2550, 9000).overlapping_at(2800).cause(), RenewalsBlocked);
}

#[test]
fn a_watchdog_that_never_renews_or_stops_is_named() {
    let own = || with(&[OWN_DRIVER]);
    assert_eq!(own().overlapping_at(2000).cause(), NotRenewed);
    assert_eq!(own().renewals(&[1333, 4000]).overlapping_at(5000).cause(), NotRenewed);
    assert_eq!(own().overlapping_at(1500).cause(), Unknown);
    assert_eq!(own().overlapping_at(5000).cause(), Unknown, "it may renew without saying so");
}

#[test]
fn a_worker_that_was_silent_for_its_lease_was_blocked() {
    let silent = |expiry: &str, worker| {
        with(&[expiry]).silence(worker, 1005, 2500).overlapping_at(2000).cause()
    };
    assert_eq!([silent("", 0), silent(LEASE, 0)], [WorkerBlocked; 2]);
    assert_eq!([silent("", 2), silent(LEASE, 2)], [NotRenewed, LeaseRanOut]);
    assert_eq!(
        with(&[]).silence(0, 1005, 2500).stall(1005, 1990).overlapping_at(2000).cause(),
        MachineStalled
    );
}

#[test]
fn work_that_outlasts_a_tiny_lease_is_blamed_on_it_however_late_its_entry_was_stamped() {
    let history = History::new(
        "[[variant]]\nname = 'v'\nlock = { expiry = 'lease', ttl = '10ms' }\nload.hold = '20ms'",
    );
    let stale = history.enter(2, 970, 0).step(2, 995, Step::Exit).step(2, 1004, Step::NotOwner);
    let late = stale.ask(0, 980).step(0, 1000, Step::Enter { token: Some(1) }).exit(0, 1020);
    assert_eq!(late.hold(1, 1003, 1023, 2).cause(), LeaseRanOut);
}

#[test]
fn two_clients_of_a_worker_share_an_owner_only_if_other_workers_were_kept_out() {
    let siblings = || History::with_clients(2, OWN_DRIVER).hold(0, 10, 50, 1).hold(1, 20, 60, 2);
    assert_eq!(siblings().ask(2, 15).step(2, 30, Step::Refused).cause(), SharedOwner);
    assert_eq!(siblings().hold(2, 30, 70, 3).cause(), Unknown, "it keeps nobody out");
    assert_eq!(siblings().cause(), Unknown, "no other worker asked");
    let freed =
        siblings().ask(2, 15).step(2, 55, Step::Enter { token: Some(3) }).exit(2, 70).judge();
    assert_eq!(Vec::from_iter(freed.invariants[0].causes.clone()), [(SharedOwner, 2)]);
}

#[test]
fn a_write_that_lands_after_the_next_holder_has_read_is_lost_unless_it_is_fenced_or_its_worker_dies()
 {
    let late = |more: &str, entry| {
        with(&["resource.commit_delay = '20ms'\n", more]).hold(0, 1, 10, 1).hold(1, entry, 60, 2)
    };
    let result = late("", 29).judge();
    assert_eq!((result.evidence.len(), result.evidence[0].cause), (1, WriteAfterRelease));
    assert!(
        result.evidence[0].lines[1].ends_with("wrote it at 0.030000 s."),
        "{:?}",
        result.evidence
    );
    for safe in [
        late("", 30),
        late("resource.fenced = true", 29),
        late("", 29).note(25, Note::Killed { worker: 0 }),
    ] {
        assert_eq!(safe.judge().evidence, []);
    }
    assert_eq!(
        late("", 5).judge().invariants[1].causes,
        [(Unknown, 1)].into(),
        "those holds overlap"
    );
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
    let history = || with(&[]).hold(0, 1, 5, 7).hold(1, 30, 40, 1);
    let after = |restored| history().server(20, ServerChange::Restarted(restored)).cause();
    assert_eq!(
        [after(Restored::Nothing), after(Restored::Snapshot), history().cause()],
        [ServerForgot, OldSnapshot, Unknown]
    );
}

#[test]
fn a_released_lock_that_is_back_after_a_restart_came_from_the_snapshot() {
    let restarted =
        |restored| with(&[]).hold(0, 1, 5, 1).server(100, ServerChange::Restarted(restored));
    assert_eq!(restarted(Restored::Snapshot).leaks(true).cause(), OldSnapshot);
    assert_eq!(restarted(Restored::Nothing).leaks(true).cause(), Unknown);
    assert_eq!(restarted(Restored::Snapshot).hold(1, 200, 210, 2).leaks(true).cause(), Unknown);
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

#[test]
fn a_node_of_a_quorum_can_forget_its_share_of_a_grant_before_the_holder_enters() {
    let restarted_in_mid_acquire = |settings| {
        with(&[settings])
            .ask(0, 100)
            .node(0, 500, ServerChange::Restarted(Restored::Nothing))
            .step(0, 1000, Step::Enter { token: None })
            .hold(1, 1100, 1200, 2)
            .cause()
    };
    assert_eq!(restarted_in_mid_acquire("redis.topology = 'quorum'\n"), ServerForgot);
    assert_eq!(restarted_in_mid_acquire(""), Unknown);
}

#[test]
fn a_failed_release_is_blamed_for_a_leak_until_another_client_has_had_the_key() {
    let then_held_by = |client| {
        let failed =
            with(&[]).enter(0, 10, 1).step(0, 20, Step::Exit).step(0, 30, Step::ReleaseError);
        failed.hold(client, 100, 200, 2).leaks(true).cause()
    };
    assert_eq!([0, 1].map(then_held_by), [ReleaseFailed, Unknown]);
}

#[test]
fn a_holder_that_stays_with_the_old_primary_is_in_a_split_brain_although_it_reports_no_renewals() {
    let cut_off = with(&[SENTINEL, "fault = [{ kind = 'partition', target = 'primary+holder' }]"])
        .note(1100, Note::FaultStarted { fault: 0, workers: vec![0], nodes: vec![0] })
        .node(1, 3000, PROMOTED);
    assert_eq!(cut_off.overlapping_at(6000).cause(), SplitBrain);
}
