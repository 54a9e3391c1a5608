//! Tiny legal and illegal histories, and the verdicts that they get.

use lockstorm_model::history::{LeftLock, Note, Step};
use lockstorm_model::invariant::Invariant::*;
use lockstorm_model::result::Verdict;

use crate::histories::{History, MILLISECOND};

fn plain() -> History {
    History::new("")
}

fn left(key: u64, expires: bool) -> Note {
    Note::Leftovers { locks: vec![LeftLock { key, expires }], permanent_keys: 0, channels: Some(0) }
}

#[test]
fn touching_holds_do_not_overlap() {
    for (first, second) in [(0, 1), (1, 0)] {
        let result = plain().contested().hold(first, 1, 5, 1).hold(second, 5, 9, 2).judge();
        assert_eq!(result.verdict, Verdict::Pass, "{:?}", result.reasons);
    }
}

#[test]
fn an_overlap_is_shown_with_both_whole_holds() {
    let result = plain().hold(0, 1, 50, 1).hold(1, 20, 90, 2).judge();
    let lines = [
        "Worker 0 client 0 held key 0 from 0.001 s to 0.050 s.",
        "Worker 1 client 0 entered at 0.020 s, and both held it for 30.0 ms.",
    ];
    assert_eq!(
        (result.verdict, &result.evidence[0].lines),
        (Verdict::Fail, &lines.map(String::from).to_vec())
    );
}

#[test]
fn a_killed_holders_hold_ends_at_the_kill_and_writes_nothing() {
    let killed = |at| plain().enter(0, 1, 1).note(at, Note::Killed { worker: 0 }).hold(1, 5, 9, 2);
    assert_eq!(killed(4).count(MutualExclusion), 0);
    let late = killed(6);
    assert_eq!(
        [MutualExclusion, NoLostUpdate, LossReported].map(|name| late.count(name)),
        [1, 0, 0]
    );
}

#[test]
fn a_fence_refuses_the_stale_write() {
    let overlap =
        |settings| History::new(settings).hold(0, 1, 9, 1).hold(1, 3, 5, 2).count(NoLostUpdate);
    assert_eq!((overlap(""), overlap("resource.fenced = true")), (1, 0));
}

#[test]
fn work_on_a_once_resource_is_duplicated_only_by_holds_that_began_before_it_was_done() {
    let history =
        History::new("resource.kind = 'once'").hold(0, 1, 5, 1).hold(1, 2, 7, 2).hold(2, 6, 9, 3);
    assert_eq!(history.judge().figures.duplicates, Some(1));
}

#[test]
fn a_slow_grant_with_a_lower_token_is_not_a_falling_token() {
    let second =
        |history: History| history.enter(1, 5, 6).step(1, 7, Step::Exit).step(1, 7, Step::NotOwner);
    let slow = plain().ask(0, 1).step(0, 9, Step::Enter { token: Some(5) }).exit(0, 10);
    assert_eq!(second(slow).count(RisingTokens), 0);
    assert_eq!(second(plain().hold(0, 9, 10, 5)).count(RisingTokens), 1);
}

#[test]
fn an_overlap_is_reported_if_either_holder_is_told() {
    let overlap = || plain().enter(0, 1, 1).hold(1, 3, 5, 2);
    assert_eq!(overlap().exit(0, 9).count(LossReported), 1);
    assert_eq!(overlap().step(0, 8, Step::Lost).exit(0, 9).count(LossReported), 0);
    assert_eq!(overlap().step(0, 9, Step::Exit).step(0, 10, Step::NotOwner).count(LossReported), 0);
}

#[test]
fn a_try_lock_may_be_late_by_its_tolerance_and_its_pauses() {
    let refused = |at| {
        History::new("lock = { acquire = 'try_lock', wait = '1s' }").ask(0, 0).step(
            0,
            at,
            Step::Refused,
        )
    };
    let paused = |worker| {
        refused(2000).note(100, Note::Paused { worker }).note(850, Note::Resumed { worker })
    };
    let counts = [refused(1250), refused(1251), paused(0), paused(1)]
        .map(|history| history.count(BoundedWait));
    assert_eq!(counts, [0, 1, 0, 1]);
}

#[test]
fn a_refusal_well_before_the_wait_is_over_breaks_it_unless_tries_allow_that() {
    let refused = |more: &str, at| {
        let settings = format!("gate.wait_tolerance = '9s'\n[lock]\nacquire = 'try_lock'\n{more}");
        History::new(&settings).ask(0, 0).step(0, at, Step::Refused).count(BoundedWait)
    };
    assert_eq!([10_799, 10_800].map(|at| refused("wait = '12s'", at)), [1, 0]);
    assert_eq!([249, 250].map(|at| refused("wait = '500ms'", at)), [1, 0]);
    assert_eq!(
        [1699, 1700].map(|at| refused("wait = '3s'\noptions.retry_delay = '1s'", at)),
        [1, 0]
    );
    let setnx = |more, at| refused(&format!("driver = 'setnx'\n{more}"), at);
    assert_eq!([2699, 2700].map(|at| setnx("wait = '3s'", at)), [1, 0]);
    assert_eq!([8499, 8500].map(|at| setnx("wait = '1m'", at)), [1, 0]);
    let few = "wait = '3s'\noptions = { tries = 3, retry_delay = '100ms' }";
    assert_eq!([149, 150].map(|at| setnx(few, at)), [1, 0]);
    for allowed in ["wait = '250ms'", "wait = '3s'\noptions.tries = 2"] {
        assert_eq!(refused(allowed, 0), 0, "{allowed}");
    }
}

#[test]
fn a_killed_workers_key_leaks_only_if_it_has_no_expiry() {
    let killed = |leftovers| {
        plain().enter(0, 1, 1).note(2, Note::Killed { worker: 0 }).note(9, leftovers).count(NoLeak)
    };
    assert_eq!([left(0, true), left(0, false), left(1, true)].map(killed), [0, 1, 1]);
}

#[test]
fn a_killed_worker_does_not_excuse_the_leak_of_one_that_came_after_it() {
    let forgotten = |history: History, asked| {
        let killed = history.enter(0, 1, 1).note(100, Note::Killed { worker: 0 });
        let entered = killed.ask(1, asked).step(1, 2000, Step::Enter { token: Some(2) });
        let kept = entered.step(1, 2001, Step::Exit).step(1, 2001, Step::Kept);
        kept.note(9000, left(0, true)).count(NoLeak)
    };
    assert_eq!(forgotten(plain(), 1000), 1);
    assert_eq!(forgotten(plain(), 150), 0, "the dead worker's request may have come later");
    let cut_off = History::new("fault = [{ kind = 'partition' }]").fault(0, &[0], 50, 8000);
    assert_eq!(forgotten(cut_off, 1000), 0, "its request may have come at the heal");
}

#[test]
fn a_driver_that_declares_tokens_cannot_pass_without_sending_each() {
    let reasons = |declaring, token| {
        let history = plain().contested().declaring_tokens(declaring).hold(0, 1, 2, 1).ask(1, 3);
        history.step(1, 4, Step::Enter { token }).exit(1, 5).judge().reasons
    };
    assert!(reasons(1, None)[0].starts_with("Worker 1 client 0 entered without a token"));
    assert!(reasons(1, Some(2)).is_empty());
    assert!(reasons(0, None).is_empty(), "in a mixed fleet, only some give tokens");
}

#[test]
fn an_invariant_without_evidence_is_never_held() {
    let result =
        plain().contested().ask(0, 1).step(0, 2, Step::Enter { token: None }).exit(0, 3).judge();
    assert_eq!(
        result.violations.into_keys().collect::<Vec<_>>(),
        [MutualExclusion, NoLostUpdate, LossReported]
    );
}

#[test]
fn an_unexpected_violation_fails_even_a_doubtful_run() {
    let doubtful =
        || plain().hold(0, 1, 5, 1).note(9, Note::Inconclusive { text: "Interrupted.".into() });
    assert_eq!(doubtful().judge().verdict, Verdict::Inconclusive);
    assert_eq!(doubtful().hold(1, 2, 3, 2).judge().verdict, Verdict::Fail);
}

#[test]
fn a_void_run_shows_no_violation() {
    let void = Note::Void { text: "No room.".into() };
    let result = plain().hold(0, 1, 5, 1).hold(1, 2, 3, 2).note(9, void).judge();
    assert_eq!((result.verdict, result.reasons), (Verdict::Inconclusive, vec!["No room.".into()]));
    assert!(result.violations.is_empty() && result.evidence.is_empty());
}

#[test]
fn a_fault_must_fire_and_touch_something() {
    let history =
        || History::new("fault = [{ kind = 'partition', at = '1s' }]").contested().hold(0, 1, 5, 1);
    let fired = |touched| {
        let started = Note::FaultStarted { fault: 0, workers: vec![0], nodes: Vec::new() };
        history().note(1000, started).note(2000, Note::FaultHealed { fault: 0, touched })
    };
    let verdicts = [history(), fired(0), fired(1)].map(|history| history.judge().verdict);
    assert_eq!(verdicts, [Verdict::Inconclusive, Verdict::Inconclusive, Verdict::Pass]);
}

#[test]
fn a_late_return_that_a_stall_explains_is_inconclusive() {
    let late = |stalled_until: u64| {
        let history = History::new("lock.acquire = 'try_lock'").hold(1, 1, 2, 1).ask(0, 10).step(
            0,
            700,
            Step::Refused,
        );
        history.note(10, Note::Stalled { until: stalled_until * MILLISECOND }).judge().verdict
    };
    assert_eq!((late(690), late(200)), (Verdict::Inconclusive, Verdict::Fail));
}
