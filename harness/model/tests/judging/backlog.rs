//! An open loop whose rate the lock does not sustain.

use lockstorm_model::history::{Header, Note, Step};
use lockstorm_model::result::VariantResult;
use lockstorm_model::result::Verdict::{Fail, Inconclusive, Pass};

use crate::histories::{History, MILLISECOND};

/// Ten seconds of one client. `rate` is the scenario's, and a job arrives every `gap` ms.
fn judged(history: History, rate: u32, gap: u64, hold: impl Fn(u64) -> u64) -> VariantResult {
    let (mut history, mut free) = (history.note(10_000, Note::Stopped), 0);
    for due in (1..10_000).step_by(gap as usize) {
        let (at, due_ns) = (due.max(free), due * MILLISECOND);
        if at >= 10_000 {
            history = history.note(20_000, Note::Unserved { due: due_ns });
            continue;
        }
        free = at + hold(at);
        let asked = history.step(0, at, Step::Ask { key: 0, due: Some(due_ns) });
        history = asked.step(0, at, Step::Enter { token: None }).exit(0, free);
    }
    let header = history.header();
    let variant = (header.variant.replace("'100s'", "'10s'"))
        .replace("load = {", &format!("load = {{ rate = {rate},"));
    history.judge_with(Header { variant, ..header })
}

fn backlog(history: History, rate: u32, gap: u64, hold: impl Fn(u64) -> u64) -> Option<String> {
    judged(history, rate, gap, hold).backlog
}

#[test]
fn a_limit_that_only_a_short_run_meets_is_no_pass() {
    let verdict = |rate, gap, thresholds| {
        let history = History::new(&format!("gate.thresholds = [{thresholds}]"));
        judged(history, rate, gap, |_| 50).verdict
    };
    let limits = ["'wait_max < 1m'", "'dropped <= 0'"];
    assert_eq!(limits.map(|limit| verdict(40, 25, limit)), [Inconclusive; 2]);
    assert_eq!(limits.map(|limit| verdict(10, 100, limit)), [Pass; 2]);
    let others = ["'throughput > 10'", "'wait_max > 1s'", "'dropped <= 0', 'wait_max < 1s'"];
    assert_eq!(others.map(|other| verdict(40, 25, other)), [Pass, Pass, Fail]);
}

#[test]
fn arrivals_that_outrun_answers_are_counted() {
    let said = backlog(History::new(""), 40, 25, |_| 50).unwrap();
    assert!(said.contains("400 jobs arrived while 200 were answered"), "{said}");
}

#[test]
fn a_rate_just_over_what_a_key_takes_is_found_although_chance_explains_its_backlog() {
    let said = backlog(History::new(""), 22, 46, |_| 50).unwrap();
    assert!(said.contains("wanted 22.0 times a second and was granted 20.0"), "{said}");
}

#[test]
fn a_rate_just_under_it_is_sustained_although_the_run_drew_more_arrivals() {
    assert_eq!(backlog(History::new(""), 19, 48, |_| 50), None);
}

#[test]
fn one_slow_job_at_the_end_is_no_growing_backlog() {
    assert_eq!(backlog(History::new(""), 50, 20, |at| if at == 7000 { 4000 } else { 5 }), None);
}

#[test]
fn a_fault_is_not_blamed_on_the_rate_and_does_not_hide_it() {
    let faulty = || {
        let fault = "fault = [{ kind = 'latency', delay = '50ms', at = '3s', for = '6s' }]";
        History::new(fault).fault(0, &[0], 3000, 9000)
    };
    let slowed = |at| if (3000..9000).contains(&at) { 100 } else { 15 };
    assert_eq!(backlog(faulty(), 50, 20, slowed), None);
    assert!(backlog(faulty(), 50, 20, |_| 100).is_some());
}
