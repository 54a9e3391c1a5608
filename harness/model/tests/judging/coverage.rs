//! An invariant is held only if the run gave it a chance to break.

use lockstorm_model::history::{Note, Step};
use lockstorm_model::invariant::Invariant::*;
use lockstorm_model::repeat;
use lockstorm_model::result::Verdict::*;
use lockstorm_model::result::{Untested, VariantResult};

use crate::histories::History;

const SEARCHED: Note = Note::Leftovers { locks: Vec::new(), permanent_keys: 0, channels: None };
const OFF_SERVER: Note = Note::Unused { nodes: Vec::new(), is_all: true };

fn in_turn(settings: &str) -> History {
    History::new(settings).hold(0, 1, 5, 1).hold(1, 6, 9, 2)
}

/// The second client waits for the first.
fn in_line(history: History, second: u32) -> History {
    let entered = history.hold(0, 1, 5, 1).ask(second, 2);
    entered.step(second, 6, Step::Enter { token: Some(2) }).exit(second, 9)
}

fn untested(result: &VariantResult) -> Vec<&str> {
    result.untested.iter().map(|untested| untested.name.as_str()).collect()
}

#[test]
fn clients_that_never_meet_test_no_exclusion_and_pass_nothing() {
    let result = in_turn("").note(20, SEARCHED).judge();
    assert_eq!(result.verdict, Inconclusive);
    assert_eq!(result.violations.keys().collect::<Vec<_>>(), [&RisingTokens, &NoLeak]);
    let names = ["mutual_exclusion", "no_lost_update", "loss_reported", "wait_p99"];
    assert_eq!(untested(&result), names);
    assert_eq!(in_line(History::new(""), 1).judge().verdict, Pass);
}

#[test]
fn a_run_that_asks_something_else_may_pass_untested_and_is_still_not_safe() {
    for settings in ["gate.speed_only = true", "gate.thresholds = ['acquired > 1']"] {
        let result = in_turn(settings).judge();
        assert_eq!((result.verdict, result.tested_exclusion()), (Pass, false), "{settings}");
    }
    assert_eq!(in_turn("gate.tolerate = ['mutual_exclusion']").judge().verdict, Inconclusive);
}

#[test]
fn clients_of_one_worker_test_no_exclusion_between_processes() {
    let judged = |second| in_line(History::with_clients(2, ""), second).judge();
    let (within, between) = (judged(1), judged(2));
    assert_eq!((within.verdict, between.verdict), (Pass, Pass));
    assert!(within.left_untested(Untested::BETWEEN_PROCESSES));
    assert!(!between.left_untested(Untested::BETWEEN_PROCESSES));
}

#[test]
fn a_lock_that_is_not_in_redis_must_exclude_another_process() {
    let verdict =
        |second| in_line(History::with_clients(2, "").note(0, OFF_SERVER), second).judge().verdict;
    assert_eq!([1, 2].map(verdict), [Inconclusive, Pass]);
}

#[test]
fn no_leak_is_held_only_if_a_leak_could_have_been_found() {
    let is_held = |history: History| history.judge().violations.contains_key(&NoLeak);
    assert!(is_held(in_turn("").note(20, SEARCHED)));
    assert!(!is_held(in_turn("")));
    for blind in [OFF_SERVER, Note::KeyNotFound] {
        assert!(!is_held(in_turn("").note(0, blind).note(20, SEARCHED)));
    }
}

#[test]
fn an_expected_leak_that_cannot_be_found_fails() {
    let hidden = in_turn("gate.expect_violated = ['no_leak']").note(0, Note::KeyNotFound);
    assert_eq!(hidden.note(20, SEARCHED).judge().verdict, Fail);
}

#[test]
fn work_that_never_writes_tests_no_lost_update() {
    let failed = History::new("").contested().enter(0, 1, 1).step(0, 2, Step::Fail).judge();
    assert!(failed.tested_exclusion() && failed.left_untested("no_lost_update"));
}

#[test]
fn a_try_lock_that_nothing_held_up_tests_no_wait() {
    let settings = "lock.acquire = 'try_lock'\nfault = [{ kind = 'partition' }]";
    let is_held = |history: History| history.judge().violations.contains_key(&BoundedWait);
    let histories =
        [in_turn(settings), in_turn(settings).contested(), in_turn(settings).fault(0, &[0], 0, 9)];
    assert_eq!(histories.map(is_held), [false, true, true]);
}

/// Each hold takes 1 ms, but the first takes 50.
fn gated(holds: u64, thresholds: &str) -> VariantResult {
    let first = History::new(&format!("gate.thresholds = [{thresholds}]")).hold(0, 0, 50, 1);
    let hold = |history: History, turn| history.hold(0, 50 + turn * 2, 51 + turn * 2, 1 + turn);
    (1..holds).fold(first, hold).judge()
}

#[test]
fn a_percentile_needs_a_sample_beyond_it() {
    for threshold in ["'hold_p90 < 1s'", "'hold_p90 < 10ms'"] {
        assert_eq!([9, 10].map(|holds| gated(holds, threshold).verdict), [Inconclusive, Pass]);
    }
    assert_eq!(gated(99, "'hold_p99 > 10ms'").verdict, Inconclusive);
    assert!(gated(99, "'hold_p99 < 1s'").reasons[0].contains("100 samples, and the run has 99"));
    let is_untested = |holds| gated(holds, "").left_untested("wait_p99");
    assert_eq!([99, 100].map(is_untested), [true, false]);
}

#[test]
fn too_few_samples_hide_nothing_that_is_certain() {
    let thresholds =
        ["'hold_p99 < 500us'", "'hold_p99 < 1s', 'acquired > 20'", "'hold_p99 > 500us'"];
    assert_eq!(thresholds.map(|thresholds| gated(20, thresholds).verdict), [Fail, Fail, Pass]);
}

#[test]
fn what_any_repetition_tested_is_tested() {
    let settings = "gate.speed_only = true";
    let whole = repeat::combine(vec![
        in_turn(settings).judge(),
        in_line(History::new(settings), 1).judge(),
    ]);
    assert!(whole.tested_exclusion());
    assert_eq!(untested(&whole), ["no_leak", "wait_p99"]);
}

#[test]
fn clients_that_only_met_errors_are_not_told_to_lower_keys() {
    let failing = |history: History, at| history.ask(1, at).step(1, at + 1, Step::Error);
    let history = [100, 200].into_iter().fold(History::new("").hold(0, 0, 10, 1), failing);
    let result = history.judge();
    let said = |words| result.untested.iter().any(|untested| untested.reason.contains(words));
    assert!(said("ended in an error") && !said("Lower `keys`"), "{:?}", result.untested);
}
