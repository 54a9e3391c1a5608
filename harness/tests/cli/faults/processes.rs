//! Faults on processes: pause, crash and cancel, alone, repeated and on top of each other.

use std::collections::BTreeSet;

use lockstorm_model::history::{Event, Note, Step};
use lockstorm_model::time::millis;

use super::figure;
use crate::support::observed::Observed;
use crate::support::processes::process;
use crate::support::{Sandbox, VARIANT_FOLDER, eventually, passing};

/// When each worker, which has one client, entered, in milliseconds from the start of the load.
fn entries(duration: &str, workers: usize, faults: &str) -> Vec<Vec<f64>> {
    let sandbox = Sandbox::new();
    let load = format!(
        "load = {{ workers = {workers}, clients = 1, keys = 1_000_000 }}\ngate.speed_only = true"
    );
    sandbox.run(&format!("duration = '{duration}'\n{load}\nfault = [{faults}]"), &[]).exits(0);
    let (mut entries, mut started) = (vec![Vec::new(); workers], 0);
    for event in sandbox.events(VARIANT_FOLDER) {
        match event {
            Event::Note { at, note } if *note == Note::Started => started = at,
            Event::Step { at, client, step: Step::Enter { .. } } => {
                entries[client as usize].push(millis(at - started));
            }
            _ => {}
        }
    }
    entries
}

fn any_within(entries: &[f64], from_ms: f64, until_ms: f64) -> bool {
    entries.iter().any(|at| (from_ms..until_ms).contains(at))
}

#[track_caller]
fn stops_and_goes_on_twice(id: i32) {
    for is_stopped in [true, false, true, false] {
        eventually("its state to change", || {
            ((process(id).unwrap().state == 'T') == is_stopped).then_some(())
        });
    }
}

#[test]
fn a_paused_worker_is_stopped_and_resumed_on_each_period() {
    let run = Observed::start(
        "load.workers = 1\nfault = [{ kind = 'pause', for = '200ms', every = '400ms' }]",
    );
    stops_and_goes_on_twice(eventually("a worker", || run.workers().pop()).id);
}

#[test]
fn a_paused_server_is_stopped_and_resumed_on_each_period() {
    let run = Observed::start(
        "fault = [{ kind = 'pause', target = 'primary', for = '200ms', every = '400ms' }]",
    );
    stops_and_goes_on_twice(run.info("process_id").unwrap());
}

#[test]
fn a_crashed_worker_comes_back_as_a_new_process_on_each_period() {
    let run = Observed::start(
        "load.workers = 1\nfault = [{ kind = 'crash', at = '100ms', for = '100ms', every = '500ms' }]",
    );
    let mut seen = Vec::new();
    for _ in 0..3 {
        let is_new = |id: &i32| !seen.contains(id);
        seen.push(eventually("a new worker", || {
            run.workers().pop().map(|new| new.id).filter(is_new)
        }));
    }
    assert!(process(seen[0]).is_none() && process(seen[1]).is_none());
}

#[test]
fn a_crashed_server_comes_back_on_its_port_with_its_config() {
    let run = Observed::start(
        "redis.config.hz = 42
        fault = [{ kind = 'crash', target = 'primary', at = '100ms', for = '100ms', every = '1s' }]",
    );
    let first: i32 = run.info("process_id").unwrap();
    eventually("a new server", || (run.info("process_id") != Some(first)).then_some(()));
    assert!(process(first).is_none());
    assert_eq!(run.info("configured_hz"), Some(42));
}

#[test]
fn a_worker_under_two_pauses_runs_only_when_both_are_over() {
    let entries = entries(
        "3s",
        2,
        "{ kind = 'pause', target = 'worker:0', for = '1s' },
         { kind = 'pause', target = 'worker:0', at = '300ms', for = '1700ms' }",
    );
    assert!(!any_within(&entries[0], 0.0, 2000.0) && !entries[0].is_empty(), "{entries:?}");
    assert!(any_within(&entries[1], 1000.0, 2000.0), "the other worker goes on");
}

#[test]
fn a_worker_that_crashes_and_restarts_during_a_pause_stays_paused() {
    let entries = entries(
        "3s",
        2,
        "{ kind = 'pause', target = 'worker:0', for = '2s' },
         { kind = 'crash', target = 'worker:0', at = '200ms', for = '200ms' }",
    );
    assert!(!any_within(&entries[0], 0.0, 2000.0) && !entries[0].is_empty(), "{entries:?}");
}

#[test]
fn a_server_that_crashes_and_restarts_during_a_pause_stays_paused() {
    let entries = entries(
        "3500ms",
        1,
        "{ kind = 'pause', target = 'primary', for = '2s' },
         { kind = 'partition', for = '1200ms' },
         { kind = 'crash', target = 'primary', at = '200ms', for = '200ms' }",
    );
    assert!(!any_within(&entries[0], 0.0, 2000.0), "{entries:?}");
}

#[test]
fn a_worker_that_restarts_while_its_link_is_down_keeps_trying() {
    let entries = entries(
        "3s",
        2,
        "{ kind = 'refuse', target = 'worker:0', for = '1200ms' },
         { kind = 'crash', target = 'worker:0', for = '100ms' }",
    );
    assert!(!any_within(&entries[0], 0.0, 1200.0) && !entries[0].is_empty(), "{entries:?}");
}

#[test]
fn a_repeating_crash_with_no_restart_takes_one_holder_after_another() {
    let run = Observed::start(
        "lock.ttl = '300ms'
        load = { workers = 3, clients = 1, hold = '100ms' }
        fault = [{ kind = 'crash', target = 'holder', at = '500ms', every = '500ms' }]",
    );
    eventually("the workers", || (!run.workers().is_empty()).then_some(()));
    eventually("all of them to die", || run.workers().is_empty().then_some(()));
    assert_eq!(run.stop()["faults"][0]["occurrences"].as_array().unwrap().len(), 3);
}

#[test]
fn cancel_ends_the_waits_in_flight_and_leaves_the_hold_alone() {
    let variants = passing(
        "
        duration = '1500ms'
        lock.expiry = 'lease'
        load = { workers = 1, clients = 3, hang_ratio = 1 }
        fault = [{ kind = 'cancel', at = '500ms', every = '500ms' }]
        matrix = { 'lock.driver' = ['native', 'setnx'] }",
    );
    for variant in variants {
        // Two waiters, at each of two turns and at the end.
        assert_eq!([figure(&variant, "/acquired"), figure(&variant, "/cancelled")], [1.0, 6.0]);
    }
}

#[test]
fn each_pause_has_a_length_of_its_own_within_the_range() {
    let scenario = "
        duration = '3s'
        fault = [{ kind = 'pause', target = 'worker:0', for = '50ms..400ms', every = '500ms' }]";
    let variant = passing(scenario).remove(0);
    let length_ms = |each| (figure(each, "/until_ns") - figure(each, "/from_ns")) / 1e6;
    let mut lengths: Vec<f64> =
        variant["faults"][0]["occurrences"].as_array().unwrap().iter().map(length_ms).collect();
    // The end of the load may cut the last one short.
    lengths.pop();
    lengths.sort_by(f64::total_cmp);
    assert!(lengths[0] >= 50.0 && lengths[lengths.len() - 1] - lengths[0] > 100.0, "{lengths:?}");
}

#[test]
fn workers_take_their_numbers_of_clients_from_a_list_in_turn() {
    let sandbox = Sandbox::new();
    sandbox.run("duration = '500ms'\nload = { workers = 3, clients = [3, 1] }", &[]).exits(0);
    let client = |event| if let Event::Step { client, .. } = event { Some(client) } else { None };
    let clients: BTreeSet<_> = sandbox.events(VARIANT_FOLDER).filter_map(client).collect();
    assert_eq!(clients, (0..7).collect());
}
