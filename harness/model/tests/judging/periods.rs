//! The periods that faults cut a run into.

use lockstorm_model::history::{Note, Step};
use lockstorm_model::result::Phase::{After, Before, During};

use crate::histories::History;

const TWO_FAULTS: &str = "fault = [
    { kind = 'partition', at = '1s', for = '1s' }, { kind = 'latency', delay = '5ms', at = '3s', for = '1s' }]";

#[test]
fn one_faults_cost_is_not_in_the_baseline_of_the_next() {
    let history = History::new(TWO_FAULTS)
        .hold(0, 10, 20, 1)
        .hold(0, 30, 40, 2)
        .fault(0, &[0], 1000, 2000)
        .hold(0, 2100, 2110, 3)
        .fault(1, &[0], 3000, 4000)
        .hold(0, 3100, 3110, 4)
        .note(5000, Note::Stopped);
    let periods = history.judge().periods;
    assert_eq!(
        Vec::from_iter(periods.iter().map(|one| (one.phase, one.fault, one.throughput))),
        [
            (Before, None, Some(2.0)),
            (During, Some(0), Some(0.0)),
            (After, Some(0), Some(1.0)),
            (During, Some(1), Some(1.0)),
            (After, Some(1), Some(0.0)),
        ]
    );
}

#[test]
fn a_period_names_the_faults_that_went_on_through_it() {
    let history = History::new(TWO_FAULTS)
        .fault(0, &[0], 0, 4000)
        .fault(1, &[0], 1000, 2000)
        .note(4000, Note::Stopped);
    let periods = history.judge().periods.into_iter();
    assert_eq!(
        Vec::from_iter(periods.map(|one| (one.phase, one.alongside, one.duration_s))),
        [(During, vec![], 1.0), (During, vec![0], 1.0), (After, vec![0], 2.0)]
    );
}

#[test]
fn a_sliver_of_time_before_a_fault_has_no_rate() {
    let history = History::new(TWO_FAULTS)
        .hold(0, 1, 600, 1)
        .fault(0, &[0], 2, 1000)
        .note(2000, Note::Stopped);
    let before = &history.judge().periods[0];
    assert_eq!((before.phase, before.acquired, before.throughput), (Before, 1, None));
}

#[test]
fn the_errors_of_the_periods_add_up_to_the_runs_with_releases_after_its_end() {
    let lose = |history: History, enter, exit| {
        history.enter(0, enter, enter).step(0, exit, Step::Exit).step(0, exit, Step::NotOwner)
    };
    let history = History::new(TWO_FAULTS).fault(0, &[0], 1000, 2000).note(3000, Note::Stopped);
    let result = lose(lose(history, 900, 1500), 2900, 3500).judge();
    let errors = Vec::from_iter(result.periods.iter().map(|period| period.errors));
    assert_eq!((errors, result.figures.errors), (vec![0, 1, 1], 2));
}
