//! `report.html` in headless Chromium. Each claim's steps are a function of `report.mjs`.

use std::process::Command;

use crate::support::synthetic::Synthetic;
use crate::support::{Finished, Sandbox};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const HOSTILE: &str = r#"</script><!--<script><img src=x onerror="document.title='hacked'">&amp;"#;

#[track_caller]
fn browse(sandbox: &Sandbox, arguments: &[&str]) {
    let mut node = Command::new("node");
    node.arg(format!("{ROOT}/harness/tests/peers/report.mjs"));
    node.arg(sandbox.path("out/report.html")).args(arguments);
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
    browse(&sandbox, &["staysText", HOSTILE]);
}
