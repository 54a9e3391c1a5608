//! The least lease that a holder had left, the ttl that the load needs, and what to change.

use lockstorm_model::history::Step;
use lockstorm_model::repeat::combine;
use lockstorm_model::result::Margin;

use crate::histories::{History, MILLISECOND};

const LEASE: &str = "lock = { expiry = 'lease', ttl = '2500ms' }\n";
const WATCHDOG: &str = "lock.ttl = '2500ms'\n";

fn margin(history: History) -> Margin {
    history.judge().margin.unwrap()
}

/// A short hold in a scenario whose longest is `hold`.
fn calm(lock: &str, hold: &str, fault: &str) -> Margin {
    let history = History::new("").hold(0, 10, 110, 1);
    let mut header = history.header();
    header.variant = format!(
        "duration = '100s'\n{lock}load = {{ workers = 5, clients = 1, hold = {hold} }}\nfault = [{fault}]"
    );
    history.judge_with(header).margin.unwrap()
}

#[test]
fn a_lease_has_left_what_its_longest_hold_did_not_use() {
    let history = History::new(LEASE).hold(0, 0, 900, 1).hold(1, 1000, 1100, 2);
    assert_eq!(margin(history).least_lease_left_ms, 1600.0);
    let outlived = margin(History::new(LEASE).hold(0, 0, 2800, 1));
    assert_eq!(outlived.least_lease_left_ms, -300.0);
    assert!(outlived.luck.unwrap().contains("went 2.80 s on one lease"));
}

#[test]
fn a_watchdog_has_left_the_least_of_its_renewals_and_its_exit() {
    let renewed = |margin| {
        let step = Step::Renewed { margin: margin * MILLISECOND };
        History::new(WATCHDOG).enter(0, 0, 1).step(0, 2000, step).exit(0, 3000)
    };
    assert_eq!([500, 1800].map(|left| margin(renewed(left)).least_lease_left_ms), [500.0, 1500.0]);
}

#[test]
fn renewals_that_a_driver_does_not_report_are_estimated() {
    let peer = || History::new("lock = { driver = 'redisson', ttl = '3s' }").hold(0, 0, 9000, 1);
    let [steady, paused] = [peer(), peer().pause(0, 100, 2600)].map(margin);
    assert_eq!(
        (steady.least_lease_left_ms.round(), steady.estimated, steady.luck),
        (2000.0, true, None)
    );
    assert_eq!(paused.least_lease_left_ms, 500.0);
}

#[test]
fn a_lock_with_no_lease_has_no_margin() {
    assert_eq!(History::new("lock.driver = 'none'").hold(0, 0, 10, 1).judge().margin, None);
}

#[test]
fn the_needed_ttl_is_that_of_the_worst_fault_on_the_longest_hold() {
    let pause = "{ kind = 'pause', target = 'holder', for = '1s..2s' }";
    let partition = "{ kind = 'partition', for = '2s' }";
    let late = "{ kind = 'delay_reply', op = 'acquire', delay = '700ms' }";
    let aborting = "lock = { ttl = '2500ms', on_loss = 'abort' }\n";
    let cases = [
        (LEASE, "{ durations = ['10ms x 999', '800ms'] }", pause, 2800.0),
        (LEASE, "'800ms'", partition, 800.0),
        (LEASE, "'800ms'", late, 1500.0),
        (LEASE, "'800ms'", &format!("{late}, {pause}"), 2800.0),
        (LEASE, "'800ms'", &pause.replace("holder", "waiter"), 800.0),
        (LEASE, "'10ms..3s'", "", 3000.0),
        (WATCHDOG, "'1m'", "", 0.0),
        (WATCHDOG, "'1m'", pause, 3000.0),
        (WATCHDOG, "'100ms'", pause, 2100.0),
        (WATCHDOG, "'1m'", partition, 3000.0),
        (WATCHDOG, "'100ms'", partition, 100.0),
        (aborting, "'1m'", partition, 0.0),
    ];
    for (lock, hold, fault, needed) in cases {
        let margin = calm(lock, hold, fault);
        let found = (margin.needed_ttl_ms.round(), margin.luck.is_some());
        assert_eq!(found, (needed, needed > 2500.0), "{lock} {hold} {fault}");
    }
}

#[test]
fn a_hold_with_no_bound_counts_as_its_p999_or_the_longest_that_was_seen() {
    let longest = |mean| {
        calm(LEASE, &format!("{{ distribution = 'exponential', mean = '{mean}' }}"), "")
            .longest_hold_ms
    };
    assert_eq!(["1s", "1ms"].map(longest).map(f64::round), [6908.0, 100.0]);
}

#[test]
fn a_run_with_an_overlap_was_not_lucky_and_has_a_remedy_even_among_repetitions() {
    let overlapping = History::new(LEASE).hold(0, 0, 2800, 1).hold(1, 2600, 2700, 2).judge();
    let sound = History::new(LEASE).contested().hold(0, 0, 100, 1).judge();
    assert_eq!(sound.remedies, []);
    let whole = combine(vec![sound, overlapping]);
    let margin = whole.margin.unwrap();
    assert_eq!((margin.least_lease_left_ms, margin.luck), (-300.0, None));
    assert_eq!(
        Vec::from_iter(whole.remedies.iter().map(|one| &one.set)),
        [&["lock.expiry=watchdog"]]
    );
}
