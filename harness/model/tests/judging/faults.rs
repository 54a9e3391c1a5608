//! A fault is evidence only if it was what its scenario says.

use lockstorm_model::history::{Note, Step};

use crate::histories::History;

fn with(fault: &str) -> History {
    History::new(&format!("fault = [{{ {fault} }}]")).contested().hold(2, 1, 2, 1)
}

/// Whether the run has this reason. It may have no other.
#[track_caller]
fn says(history: History, words: &str) -> bool {
    let reasons = history.judge().reasons;
    assert!(reasons.iter().all(|reason| reason.contains(words)), "{reasons:?}");
    !reasons.is_empty()
}

#[test]
fn one_that_the_end_of_the_load_cut_short_is_no_evidence() {
    let is_short = |lasts: &str, from| {
        let history = with(&format!("kind = 'partition', for = '{lasts}'"));
        says(history.fault(0, &[0], from, 50_001).note(50_000, Note::Stopped), "the load ended")
    };
    assert_eq!([49_100, 49_101].map(|from| is_short("1s", from)), [false, true]);
    assert_eq!([10_250, 10_251].map(|from| is_short("40s", from)), [false, true]);
}

#[test]
fn one_whole_occurrence_is_enough() {
    let history = with("kind = 'partition', for = '1s', every = '2s'").fault(0, &[0], 0, 1000);
    assert!(!says(history.fault(0, &[0], 2000, 2101).note(2100, Note::Stopped), ""));
}

#[test]
fn a_fault_on_commands_that_met_them_all_needs_no_more_time() {
    let is_short = |count| {
        let fault = format!("kind = 'error_reply', op = 'acquire', for = '9s', count = {count}");
        let struck = with(&fault).fault(0, &[0], 10, 101).note(20, Note::FaultStruck { fault: 0 });
        says(struck.note(100, Note::Stopped), "the load ended")
    };
    assert_eq!([1, 2].map(is_short), [false, true]);
}

#[test]
fn a_pause_caught_its_holder_only_if_the_hold_spans_it() {
    let missed = |client, enter, exit| {
        let history =
            with("kind = 'pause', target = 'holder', for = '1s'").fault(0, &[0], 100, 1100);
        says(history.hold(client, enter, exit, 2), "held nothing")
    };
    assert!(!missed(0, 90, 1099), "it may wake before the resume is stamped");
    assert!(!missed(0, 101, 1101), "it may enter before the signal lands");
    assert!(missed(0, 90, 101) && missed(0, 1099, 1200) && missed(1, 90, 1200));
}

#[test]
fn a_crash_caught_its_holder_only_if_it_cut_a_hold() {
    let crashed = || {
        let history = with("kind = 'crash', target = 'holder'").fault(0, &[0], 100, 900);
        history.enter(0, 90, 2).note(102, Note::Killed { worker: 0 })
    };
    assert_eq!(
        [crashed(), crashed().exit(0, 101)].map(|one| says(one, "held nothing")),
        [false, true]
    );
}

#[test]
fn a_fault_on_links_must_begin_inside_the_hold_or_the_wait() {
    let struck =
        |target| with(&format!("kind = 'partition', target = '{target}'")).fault(0, &[0], 100, 900);
    let holder = |(enter, exit)| says(struck("holder").hold(0, enter, exit, 2), "held nothing");
    assert_eq!([(90, 110), (80, 90), (110, 120)].map(holder), [false, true, true]);
    let waiter =
        |at| says(struck("waiter").ask(0, 50).step(0, at, Step::Cancelled), "stopped waiting");
    assert_eq!([110, 90].map(waiter), [false, true]);
}

#[test]
fn one_on_a_server_that_the_lock_did_not_use_is_no_evidence() {
    let unused = |node| {
        let history = with("kind = 'crash', target = 'primary'").fault(0, &[], 100, 900);
        says(history.note(0, Note::Unused { nodes: vec![node], is_all: false }), "did not use")
    };
    assert_eq!([0, 1].map(unused), [true, false]);
}
