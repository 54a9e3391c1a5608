//! `report.html` in headless Chromium. Each claim's steps are a function of `report.mjs`.

use std::process::Command;

use rustix::process::Signal;

use crate::support::processes::children;
use crate::support::synthetic::Synthetic;
use crate::support::{Finished, Sandbox, eventually};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const HOSTILE: &str = r#"</script><!--<script><img src=x onerror="document.title='hacked'">&amp;"#;

#[track_caller]
pub fn browse(sandbox: &Sandbox, claims: &[&str]) {
    let mut node = Command::new("node");
    node.arg(format!("{ROOT}/harness/tests/peers/report.mjs"));
    node.arg(sandbox.path("out/report.html")).args(claims).env("HOSTILE", HOSTILE);
    node.env("NODE_PATH", format!("{ROOT}/target/tools/browser/node_modules"));
    node.env("CHROMIUM", which::which("chromium").expect("`make test-peers` installs chromium"));
    Finished::from(node.output().expect("`make test-peers` installs node")).exits(0);
}

fn report_of(run: Synthetic) -> Sandbox {
    let sandbox = Sandbox::new();
    run.save(&sandbox.path("out"));
    sandbox.lockstorm(&["report", "out"]).exits(0);
    sandbox
}

#[test]
fn a_violation_is_one_click_away_in_a_thinned_history() {
    browse(&report_of(Synthetic { holds: 60_000, overlaps: 5, ..Synthetic::ONE }), &["zooms"]);
}

#[test]
fn a_violation_among_ten_thousand_clients_brings_their_lanes() {
    let run = Synthetic { clients: 10_000, holds: 1_000, overlaps: 1, ..Synthetic::ONE };
    browse(&report_of(run), &["addsLanes"]);
}

#[test]
fn the_keyboard_alone_zooms_and_steps_through_violations() {
    browse(&report_of(Synthetic { holds: 1_000, overlaps: 2, ..Synthetic::ONE }), &["takesKeys"]);
}

#[test]
fn a_one_second_run_with_hostile_names_reads_as_text_on_a_phone_in_light_and_dark() {
    let sandbox = Sandbox::new();
    let scenario = format!(
        "name = '''{HOSTILE}'''
        description = '''{HOSTILE}'''
        duration = '1s'
        fault = [{{ kind = 'pause', target = 'worker:1', at = '200ms', for = '200ms' }}]
        [[variant]]
        name = 'locked'
        [[variant]]
        name = '''{HOSTILE}'''
        lock.driver = 'none'"
    );
    sandbox.run(&scenario, &[]).exits(1);
    browse(&sandbox, &["staysText"]);
}

/// The pause outlasts the short ttl many times over, and holds are long enough to be aimed at.
const SIX_VARIANTS: &str = "
    duration = '2200ms'
    lock.ttl = '300ms'
    load = { workers = 2, clients = 7, keys = 4, hold = '30ms..60ms', think = '50ms..150ms' }
    fault = [
        { kind = 'pause', target = 'holder', at = '500ms', for = '1s' },
        { kind = 'latency', delay = '5ms', at = '1700ms', for = '300ms' },
    ]
    variant = [
        { name = 'a_short_lease_as_it_is_in_production_today', lock.expiry = 'lease' },
        { name = 'a short lease with a database that is fenced', resource.fenced = true },
        { name = 'a-thirty-second-lease-for-good-measure', lock.ttl = '30s' },
        { name = 'the watchdog & its #1 setting, ttl=300ms' },
        { name = 'try_lock-with-a-fifty-millisecond-wait', lock = { acquire = 'try_lock', wait = '50ms' } },
        { name = 'stops-its-work-when-it-is-told-of-a-loss', lock.on_loss = 'abort' },
    ]";

#[test]
fn six_variants_with_long_names_and_two_faults_can_be_read_explored_shared_and_printed() {
    let sandbox = Sandbox::new();
    sandbox.run(SIX_VARIANTS, &["--jobs", "3"]).exits(1);
    browse(
        &sandbox,
        &[
            "agreesWithTheTable",
            "addsUpItsPeriods",
            "closesInOnOverlaps",
            "followsAKey",
            "hidesAVariant",
            "keepsItsPlace",
            "ignoresNonsense",
            "tabsAndTapsToHolds",
            "fitsItsTables",
            "prints",
        ],
    );
}

#[test]
fn an_outage_is_timed_its_faults_are_named_and_a_matrix_has_a_short_headline() {
    let sandbox = Sandbox::new();
    // Too few holds for any lead to count.
    let scenario = "
        duration = '1200ms'
        load = { clients = 1, hold = '100ms' }
        fault = [
            { kind = 'partition', for = '600ms' },
            { kind = 'latency', delay = '1ms', at = '20ms' },
        ]
        matrix = { 'lock.ttl' = ['5s', '9s'], 'lock.expiry' = ['lease', 'watchdog'] }";
    sandbox.run(scenario, &["--jobs", "2"]).exits(0);
    browse(&sandbox, &["tellsOfAnOutage"]);
}

const UNLOCKED: &str = "
    duration = '200ms'
    lock.driver = 'none'
    gate.tolerate = ['mutual_exclusion', 'no_lost_update', 'loss_reported']
    resource.kind = 'once'
    variant = [{ name = 'one' }, { name = 'other', seed = 2 }]";

#[test]
fn a_pass_with_violations_is_not_green_and_repeats_and_a_baseline_are_shown() {
    let sandbox = Sandbox::new();
    sandbox.run(UNLOCKED, &["--repeat", "3"]).exits(0);
    browse(&sandbox, &["qualifiesAPass", "showsRepeats", "agreesWithTheTable"]);
    std::fs::rename(sandbox.path("out"), sandbox.path("base")).unwrap();
    let slower = ["--baseline", "base", "--set", "load.hold=100ms", "--allow-different", "load"];
    sandbox.run(UNLOCKED, &slower).exits(1);
    browse(&sandbox, &["showsARegression", "fitsItsTables"]);
}

#[test]
fn an_interrupted_run_is_drawn_as_far_as_it_went_and_has_no_winner() {
    let sandbox = Sandbox::new();
    let scenario = "
        duration = '2m'
        fault = [{ kind = 'pause', target = 'worker:0', at = '400ms' }]
        variant = [{ name = 'first' }, { name = 'second' }]";
    let harness = sandbox.start(scenario, &[]);
    eventually("a paused worker", || {
        children(harness.id()).into_iter().find(|one| one.state == 'T')
    });
    harness.signal(Signal::INT);
    harness.finish().exits(3);
    browse(&sandbox, &["showsAnInterruption", "fitsItsTables"]);
}

#[test]
fn fifty_variants_keep_their_names_beside_their_figures_on_screen_and_on_paper() {
    let run = Synthetic { variants: 50, ran: 50, overlaps: 1, ..Synthetic::ONE };
    browse(&report_of(run), &["listsFifty", "prints"]);
}
