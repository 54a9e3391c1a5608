//! Which violations `explore` lays at the lock's door. The ttl is 600 ms throughout.

use std::collections::BTreeSet;

use lockstorm_model::diagnosis::Diagnosis;
use lockstorm_model::explore::TrialObserver;
use lockstorm_model::history::{LeftLock, Note, Restored, ServerChange, Step};
use lockstorm_model::judge::Judge;
use proptest::prelude::*;

use crate::histories::{History, MILLISECOND};

const LEASE: &str = "lock = { expiry = 'lease', ttl = '600ms' }";
const WATCHDOG: &str = "lock.ttl = '600ms'";

const RESTART: ServerChange = ServerChange::Restarted(Restored::Nothing);
const NONE: [&str; 0] = [];

fn diagnoses(history: &History) -> Vec<String> {
    examine(history).into_iter().map(Diagnosis::file_stem).collect()
}

fn examine(history: &History) -> Vec<Diagnosis> {
    let mut judge = Judge::new(history.header()).unwrap();
    let mut observer = TrialObserver::new(judge.variant());
    history.events().iter().for_each(|event| judge.observe(event, &mut observer).unwrap());
    let violations = observer.conclude(&judge).violations;
    Vec::from_iter(BTreeSet::from_iter(violations.iter().map(|violation| violation.diagnosis)))
}

/// A history in which one fault strikes worker 0, or node 0, from `from` to `until`.
fn with_fault(lock: &str, fault: &str, from: u64, until: u64) -> History {
    let (workers, nodes) =
        if fault.contains("primary") { (vec![], vec![0]) } else { (vec![0], vec![]) };
    let history = History::new(&format!("{lock}\nfault = [{{ {fault} }}]"));
    let history = if fault == "kind = 'pause'" { history.pause(0, from, until) } else { history };
    history
        .note(from, Note::FaultStarted { fault: 0, workers, nodes })
        .note(from, Note::FaultStruck { fault: 0 })
        .note(until, Note::FaultHealed { fault: 0, touched: 1 })
}

/// Worker 0 holds from 0 to 1500, and worker 1 enters at 700.
fn overtaken(history: History, release: Step) -> History {
    history.enter(0, 0, 1).hold(1, 700, 800, 2).step(0, 1500, Step::Exit).step(0, 1500, release)
}

fn left(history: History, expires: bool) -> History {
    let locks = vec![LeftLock { key: 0, expires }];
    history.note(3000, Note::Leftovers { locks, permanent_keys: 0, channels: None })
}

#[test]
fn a_void_trial_has_no_diagnosis() {
    let history = || overtaken(History::new(WATCHDOG), Step::Released);
    assert_ne!(diagnoses(&history()), NONE);
    assert_eq!(diagnoses(&history().note(1600, Note::Void { text: "No room.".into() })), NONE);
}

#[test]
fn a_paused_holder_overlaps_blamelessly_but_must_be_told() {
    let paused = || with_fault(WATCHDOG, "kind = 'pause'", 50, 1400);
    assert_eq!(diagnoses(&overtaken(paused(), Step::NotOwner)), ["lease-ran-out"]);
    assert_eq!(diagnoses(&overtaken(paused(), Step::Released)), ["loss-untold", "lease-ran-out"]);
}

#[test]
fn a_watchdog_must_outlive_one_failed_renewal_but_not_a_partition() {
    let after =
        |fault| diagnoses(&overtaken(with_fault(WATCHDOG, fault, 200, 1400), Step::NotOwner));
    assert_eq!(after("kind = 'error_reply', op = 'renew'"), ["watchdog-stopped"]);
    assert_eq!(after("kind = 'partition'"), ["lease-ran-out"]);
}

#[test]
fn a_watchdog_that_renews_late_is_not_blamed_when_that_renewal_is_held_up() {
    let held_up =
        with_fault(WATCHDOG, "kind = 'delay_request', op = 'renew', delay = '1s'", 580, 1400);
    assert_eq!(diagnoses(&overtaken(held_up, Step::NotOwner)), ["lease-ran-out"]);
}

#[test]
fn work_that_aborts_on_loss_must_get_its_signal_in_time_unless_it_is_paused() {
    let lock = "lock = { ttl = '600ms', on_loss = 'abort' }";
    let after = |fault| diagnoses(&overtaken(with_fault(lock, fault, 50, 1400), Step::NotOwner));
    assert_eq!(after("kind = 'partition'"), ["late-signal"]);
    assert_eq!(after("kind = 'pause'"), ["lease-ran-out"]);
}

#[test]
fn an_overlap_within_both_leases_is_a_flaw_unless_the_server_forgot() {
    let overlap = |history: History| {
        history.enter(0, 0, 1).hold(1, 100, 150, 2).step(0, 200, Step::Exit).step(
            0,
            200,
            Step::NotOwner,
        )
    };
    assert_eq!(diagnoses(&overlap(History::new(LEASE))), ["two-holders"]);
    assert_eq!(
        diagnoses(&overlap(
            with_fault(LEASE, "kind = 'crash', target = 'primary'", 50, 60).server(60, RESTART)
        )),
        ["server-forgot"]
    );
}

#[test]
fn a_server_is_an_excuse_only_for_what_it_was_seen_to_do_during_those_holds() {
    let overlap_at = |at: u64, fault: &str, seen: &[ServerChange]| {
        let settings = format!("{LEASE}\nredis.topology = 'sentinel'");
        let history =
            with_fault(&settings, &format!("kind = '{fault}', target = 'primary'"), 50, 60);
        let history = seen.iter().fold(history, |history, &change| history.server(60, change));
        let history = history.enter(0, at, 1).hold(1, at + 100, at + 150, 2);
        diagnoses(&history.step(0, at + 200, Step::Exit).step(0, at + 200, Step::NotOwner))
    };
    let promoted = [ServerChange::Promoted { beside: Some(1) }];
    assert_eq!(overlap_at(0, "crash", &[RESTART]), ["server-forgot"]);
    assert_eq!(overlap_at(1000, "crash", &[RESTART]), ["two-holders"]);
    assert_eq!(overlap_at(0, "evict", &[]), ["two-holders"]);
    assert_eq!(overlap_at(0, "evict", &[ServerChange::Evicted]), ["server-forgot"]);
    assert_eq!(overlap_at(1000, "pause", &[]), ["two-holders"]);
    assert_eq!(overlap_at(1000, "pause", &promoted), ["split-brain"]);
}

#[test]
fn a_planned_failover_is_no_excuse_unless_something_else_was_wrong_with_the_servers() {
    let settings = "redis.topology = 'sentinel'\nfault = [{ kind = 'failover' }, { kind = 'crash', target = 'replica' }]";
    let history = || {
        let promoted = History::new(settings).fault(0, &[], 50, 900).node(
            1,
            60,
            ServerChange::Promoted { beside: Some(0) },
        );
        overtaken(promoted, Step::NotOwner)
    };
    assert_eq!(diagnoses(&history()), ["unsafe-failover"]);
    assert_eq!(diagnoses(&history().fault(1, &[], 10, 20)), ["split-brain"]);
}

#[test]
fn a_watchdog_is_not_blamed_while_its_worker_is_blocked() {
    let history = || overtaken(History::new(WATCHDOG), Step::NotOwner);
    assert_eq!(diagnoses(&history()), ["watchdog-stopped"]);
    assert_eq!(diagnoses(&history().silence(0, 100, 650)), ["lease-ran-out"]);
}

#[test]
fn a_lock_is_stuck_only_if_it_serves_nobody_long_after_a_fault_that_healed() {
    let waits = |fault, healed, until| {
        let history = with_fault(LEASE, fault, 50, healed);
        diagnoses(&history.hold(0, 0, 10, 1).ask(1, 20).note(until, Note::Stopped))
    };
    let lost_wake_up = "kind = 'drop_reply', op = 'notify', close = false";
    assert_eq!(waits(lost_wake_up, 60, 13_000), ["stuck"]);
    assert_eq!(waits(lost_wake_up, 60, 11_000), NONE);
    assert_eq!(waits("kind = 'partition'", 5000, 13_000), NONE);
    assert_eq!(waits("kind = 'drop_reply', op = 'acquire', close = false", 60, 13_000), NONE);

    let stalls_until = |until: u64| {
        let stall = Note::Stalled { until: until * MILLISECOND };
        diagnoses(&History::new(LEASE).ask(1, 20).note(6000, stall).note(13_000, Note::Stopped))
    };
    assert_eq!((stalls_until(6200), stalls_until(9000)), (vec!["stuck".to_owned()], vec![]));
}

#[test]
fn a_release_that_outlasts_its_lease_is_named_when_the_next_owner_is_overtaken() {
    let history =
        with_fault(LEASE, "kind = 'delay_reply', op = 'release', delay = '700ms'", 100, 5000)
            .enter(0, 0, 1)
            .step(0, 100, Step::Exit)
            .step(0, 800, Step::Released)
            .hold(1, 610, 900, 2)
            .hold(2, 810, 1000, 3);
    assert_eq!(diagnoses(&history), ["released-by-another"]);
}

#[test]
fn a_release_is_not_blamed_for_a_key_that_the_holders_own_library_gave_up() {
    let history = with_fault(WATCHDOG, "kind = 'error_reply', op = 'renew'", 1100, 1100)
        .hold(1, 0, 900, 1)
        .enter(0, 900, 2)
        .hold(2, 1150, 1200, 3)
        .step(0, 1300, Step::Exit)
        .step(0, 1300, Step::NotOwner);
    assert_eq!(diagnoses(&history), ["two-holders"]);
}

#[test]
fn a_token_that_repeats_is_a_flaw_even_after_a_restart() {
    let history = with_fault(LEASE, "kind = 'crash', target = 'primary'", 50, 60);
    assert_eq!(
        diagnoses(&history.server(60, RESTART).hold(0, 0, 10, 1).hold(1, 100, 110, 1)),
        ["token-fell"]
    );
}

#[test]
fn a_key_that_a_planned_failover_leaves_is_a_flaw_unless_another_fault_could_have_lost_the_release()
{
    let after = |faults: &str| {
        let history = History::new(&format!("redis.topology = 'sentinel'\nfault = [{faults}]"))
            .fault(0, &[], 50, 900)
            .node(1, 60, ServerChange::Promoted { beside: Some(0) })
            .hold(0, 0, 100, 1);
        diagnoses(&left(history, true))
    };
    assert_eq!(after("{ kind = 'failover' }"), ["left-by-failover"]);
    assert_eq!(after("{ kind = 'failover' }, { kind = 'reset' }"), ["split-brain"]);
}

#[test]
fn a_key_that_is_left_is_named_for_why() {
    let lasting = "lock.expiry = 'lease'";
    let failed = History::new(lasting).enter(0, 0, 1).step(0, 5, Step::Fail).step(0, 5, Step::Kept);
    assert_eq!(diagnoses(&left(failed, true)), ["no-release-on-failure"]);
    let reset = |lock| with_fault(lock, "kind = 'reset'", 5, 5).ask(0, 0).step(0, 6, Step::Error);
    assert_eq!(diagnoses(&left(reset(lasting), true)), ["grant-unclaimed"]);
    assert_eq!(diagnoses(&left(reset(lasting), false)), ["no-expiry"]);
    assert_eq!(diagnoses(&left(reset(WATCHDOG), true)), ["key-left"]);
    let slow = with_fault(lasting, "kind = 'latency', delay = '9ms'", 0, 50);
    assert_eq!(diagnoses(&left(slow.ask(0, 0).step(0, 6, Step::Cancelled), true)), ["key-left"]);
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    /// A sound lease lock, played out: each client is granted the key once the last has released it or
    /// run out, and a fault holds up whatever worker 0 would have seen or done while it lasts.
    #[test]
    fn a_sound_lease_lock_is_never_blamed(
        fault in proptest::sample::select(&["kind = 'pause'", "kind = 'partition'"][..]),
        (from, length) in (0..2500_u64, 1..2000_u64),
        order in Just(vec![0, 1, 2, 3, 4]).prop_shuffle(),
        turns in proptest::collection::vec((0..50_u64, 0..150_u64, 1..900_u64), 5),
    ) {
        let mut history = with_fault(LEASE, fault, from, from + length);
        let mut free_at = 0;
        for (token, (client, (idle, jitter, work))) in (1..).zip(order.into_iter().zip(turns)) {
            let held_up = |at: u64| if client == 0 && (from..from + length).contains(&at) { from + length } else { at };
            let granted = free_at + idle;
            let enter = held_up(granted + jitter);
            let exit = held_up(enter + work);
            let release = if exit < granted + 600 { Step::Released } else { Step::NotOwner };
            history = history.ask(client, 0).step(client, enter, Step::Enter { token: Some(token) });
            history = history.step(client, exit, Step::Exit).step(client, exit, release);
            free_at = exit.min(granted + 600) + 1;
        }
        let diagnoses = examine(&history);
        prop_assert!(!diagnoses.iter().any(|diagnosis| diagnosis.is_flaw()), "{:?}", diagnoses);
    }
}
