//! `clock_jump`, which needs libfaketime.

use std::path::Path;

use crate::support::catalogue::passes_with_causes;
use crate::support::observed::Observed;
use crate::support::remedies::works;
use crate::support::{Sandbox, eventually};

/// Waits until the server's clock is this many hours from the machine's, to the nearest.
#[track_caller]
fn reaches(run: &Observed, is_wanted: impl Fn(i64) -> bool) {
    eventually("the server's clock", || {
        let (seconds, _): (i64, i64) = run.ask("TIME");
        let ahead = seconds - jiff::Timestamp::now().as_second();
        is_wanted((ahead as f64 / 3600.0).round() as i64).then_some(())
    });
}

#[test]
fn the_built_in_scenario_has_the_outcome_that_its_gate_promises() {
    passes_with_causes("clock-jump", &[], &["clock_jumped"]);
}

#[test]
fn the_clock_steps_and_with_for_steps_back() {
    let run = Observed::start(
        "fault = [{ kind = 'clock_jump', by = '-2h', for = '300ms', every = '600ms' }]",
    );
    [-2, 0, -2].into_iter().for_each(|wanted| reaches(&run, |hours| hours == wanted));
}

#[test]
fn repeated_steps_add_up() {
    let run = Observed::start("fault = [{ kind = 'clock_jump', by = '+1h', every = '200ms' }]");
    reaches(&run, |hours| hours >= 3);
}

#[test]
fn a_step_outlasts_a_restart_and_leaves_no_shared_memory_behind() {
    let run = Observed::start(
        "fault = [
            { kind = 'clock_jump', by = '+1h' },
            { kind = 'crash', target = 'primary', at = '500ms', for = '100ms', every = '1s' },
        ]",
    );
    let first: i32 = run.info("process_id").unwrap();
    eventually("a new server", || (run.info("process_id") != Some(first)).then_some(()));
    reaches(&run, |hours| hours == 1);
    assert!(!Path::new(&format!("/dev/shm/faketime_shm_{first}")).exists());
}

#[test]
fn the_suggested_fence_keeps_the_data_right() {
    works(&Sandbox::new(), &["clock-jump", "--variant=forwards"], "clock_jumped");
}
