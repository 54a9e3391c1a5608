//! What each figure counts, on histories small enough to work out by hand.

use lockstorm_model::history::{Note, Step};
use lockstorm_model::judge::Observer;
use lockstorm_model::time::Nanos;

use crate::histories::{History, MILLISECOND};

const ENTER: Step = Step::Enter { token: None };

fn plain() -> History {
    History::new("")
}

#[test]
fn a_handoff_needs_a_client_that_was_waiting() {
    let after = |asked| {
        plain().hold(0, 1, 10, 1).ask(1, asked).step(1, 17, ENTER).exit(1, 20).judge().figures
    };
    assert_eq!(after(5).handoff_ms.unwrap().max, 7.0);
    assert_eq!(after(11).handoff_ms, None);
}

#[test]
fn the_live_outputs_hear_of_each_handoff_that_the_figures_count() {
    struct Handoffs(u64);
    impl Observer for Handoffs {
        fn handoff(&mut self, _at: Nanos, _length: Nanos) {
            self.0 += 1;
        }
    }
    let past_the_end = plain().hold(0, 1, 100_010, 1).ask(1, 100_005).step(1, 100_017, ENTER);
    let (history, mut heard) = (past_the_end.exit(1, 100_020), Handoffs(0));
    let counted = history.observed(history.header(), &mut heard).figures.handoff_ms.unwrap().count;
    assert_eq!((counted, heard.0), (1, 1));
}

#[test]
fn a_paused_waiter_makes_no_handoff_and_is_not_stuck() {
    let history = plain().hold(0, 1, 10, 1).ask(1, 5).step(1, 900, ENTER).exit(1, 901);
    let figures = history
        .note(6, Note::Paused { worker: 1 })
        .note(897, Note::Resumed { worker: 1 })
        .judge()
        .figures;
    assert_eq!((figures.handoff_ms, figures.stuck_max_ms), (None, Some(3.0)));
}

#[test]
fn a_key_is_stuck_while_it_is_refused_with_no_holder() {
    let refuse = |history: History, at| history.ask(1, at).step(1, at + 1, Step::Refused);
    let orphaned = plain().enter(0, 1, 1).note(50, Note::Killed { worker: 0 });
    let history = [20, 100, 400, 800].into_iter().fold(orphaned, refuse).hold(1, 5000, 5001, 2);
    assert_eq!(history.judge().figures.stuck_max_ms, Some(701.0));
}

#[test]
fn a_key_is_stuck_while_it_is_only_failed_for() {
    let fail = |history: History, at| {
        history.ask(1, at).ask(2, at).step(1, at + 1, Step::Error).step(2, at + 2, Step::Error)
    };
    let history = [100, 400, 800].into_iter().fold(plain().hold(0, 1, 2, 1), fail);
    assert_eq!(history.judge().figures.stuck_max_ms, Some(702.0));
}

#[test]
fn losing_two_races_far_apart_is_not_being_stuck() {
    let releasing = plain()
        .enter(0, 1, 1)
        .step(0, 10, Step::Exit)
        .step(0, 13, Step::Released)
        .ask(1, 11)
        .step(1, 12, Step::Refused);
    let history = releasing
        .ask(0, 9000)
        .ask(1, 9000)
        .step(1, 9001, Step::Refused)
        .step(0, 9002, ENTER)
        .exit(0, 9003);
    assert_eq!(history.judge().figures.stuck_max_ms, Some(2.0));
}

#[test]
fn a_wait_that_is_open_at_the_end_counts_as_far_as_the_end() {
    let history = plain().enter(0, 1, 1).ask(1, 100).note(2000, Note::Stopped).exit(0, 2500).step(
        1,
        2600,
        Step::Cancelled,
    );
    let figures = history.judge().figures;
    assert_eq!(
        (figures.wait_ms.unwrap().max, figures.cancelled, figures.throughput),
        (1900.0, 1, 0.5)
    );
    assert_eq!((figures.refused_ratio, figures.error_ratio), (Some(0.0), Some(0.0)));
}

#[test]
fn what_a_worker_does_before_it_hears_of_the_end_is_checked_and_adds_no_throughput() {
    let late = plain().hold(0, 1, 2, 1).note(1000, Note::Stopped).ask(1, 900);
    let result = late.step(1, 1010, ENTER).exit(1, 1030).hold(2, 1020, 1025, 2).judge();
    let figures = &result.figures;
    assert_eq!((figures.attempts, figures.acquired, figures.cancelled), (2, 1, 1));
    assert_eq!((figures.wait_ms.unwrap().max, figures.hold_ms.unwrap().count), (100.0, 1));
    assert_eq!(
        result.evidence[0].lines[0],
        "Worker 1 client 0 held key 0 from 1.010000 s to 1.030000 s."
    );
}

#[test]
fn an_arrival_waits_from_when_it_was_due() {
    let history = plain()
        .step(0, 50, Step::Ask { key: 0, due: Some(10 * MILLISECOND) })
        .step(0, 52, ENTER)
        .exit(0, 60);
    assert_eq!(history.judge().figures.wait_ms.unwrap().max, 42.0);
}

#[test]
fn a_starved_client_shows_in_the_fairness() {
    let history = (0..4).fold(plain(), |history, client| {
        history.hold(client, client as u64 * 2, client as u64 * 2 + 1, 1 + client as u64)
    });
    assert_eq!(history.judge().figures.fairness, Some(0.8));
}

#[test]
fn a_client_is_starved_if_it_is_left_waiting_while_others_get_ten_times_its_share() {
    let starved = |grants: u64, history: History| {
        let turn = |history: History, turn| history.hold(0, 10 + turn * 2, 11 + turn * 2, 1 + turn);
        (0..grants).fold(history.ask(1, 1).ask(2, 1), turn).judge().figures.starved
    };
    assert_eq!([49, 50].map(|grants| starved(grants, plain())), [0, 2]);
    assert_eq!(starved(50, plain().note(2, Note::Paused { worker: 2 })), 1);
}

#[test]
fn a_release_that_found_its_lease_gone_is_told_from_one_that_failed() {
    let released =
        |step| plain().enter(0, 1, 1).step(0, 2, Step::Exit).step(0, 3, step).judge().figures;
    let counts =
        [Step::NotOwner, Step::ReleaseError].map(released).map(|one| (one.errors, one.leases_gone));
    assert_eq!(counts, [(1, 1), (1, 0)]);
}

#[test]
fn a_release_that_reports_a_loss_is_an_error() {
    let history =
        plain().enter(0, 1, 1).step(0, 2, Step::Exit).step(0, 3, Step::NotOwner).hold(1, 4, 5, 2);
    assert_eq!(history.judge().figures.error_ratio, Some(0.5));
}

#[test]
fn figures_are_split_around_a_fault_and_recovery_is_the_struck_workers() {
    let history = History::new(
        "fault = [{ kind = 'partition', target = 'worker:1', at = '1s', for = '2s' }]",
    )
    .hold(0, 10, 20, 1)
    .fault(0, &[1], 1000, 3000)
    .hold(0, 3010, 3020, 2)
    .hold(1, 3400, 3410, 3)
    .note(3500, Note::Stopped);
    let fault = &history.judge().faults[0];
    let throughputs = [&fault.before, &fault.during, &fault.after]
        .map(|phase| phase.as_ref().unwrap().throughput);
    assert_eq!((throughputs, fault.recovery_ms), ([1.0, 0.0, 4.0], Some(400.0)));
}

#[test]
fn a_quick_recovery_does_not_hide_that_the_next_never_came() {
    let history = History::new("fault = [{ kind = 'partition', for = '1s', every = '2s' }]")
        .fault(0, &[0], 0, 1000)
        .hold(0, 1005, 1010, 1)
        .fault(0, &[0], 2000, 3000)
        .note(3900, Note::Stopped);
    assert_eq!(history.judge().faults[0].recovery_ms, Some(900.0));
}

#[test]
fn a_command_fault_is_over_once_its_last_command_is_through() {
    let fault =
        "fault = [{ kind = 'delay_reply', op = 'acquire', at = '1s', count = 2, delay = '500ms' }]";
    let history = History::new(fault)
        .note(1000, Note::FaultStarted { fault: 0, workers: vec![0], nodes: Vec::new() })
        .note(1100, Note::FaultStruck { fault: 0 })
        .hold(0, 1700, 1710, 1)
        .note(2000, Note::FaultStruck { fault: 0 })
        .hold(0, 2520, 2530, 2)
        .note(4000, Note::Stopped)
        .note(4001, Note::FaultHealed { fault: 0, touched: 2 });
    let fault = &history.judge().faults[0];
    let lengths = [&fault.before, &fault.during, &fault.after]
        .map(|phase| phase.as_ref().unwrap().duration_s);
    assert_eq!((lengths, fault.recovery_ms), ([1.0, 1.5, 1.5], Some(20.0)));
}
