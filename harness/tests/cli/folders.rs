//! A folder as a target: every scenario under it runs, or none does.

use std::fs::create_dir_all;
use std::os::unix::fs::symlink;

use crate::support::Sandbox;

const SAFE: &str = "duration = '200ms'";

fn with_files(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, text) in files {
        create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
        sandbox.write(name, text);
    }
    sandbox
}

#[test]
fn a_failing_scenario_in_a_subfolder_fails_the_run_under_a_name_of_its_own() {
    let unsafe_one = format!("{SAFE}\nlock.driver = 'none'");
    let sandbox = with_files(&[("locks/a.toml", SAFE), ("locks/deep/er/a.toml", &unsafe_one)]);
    let result = sandbox.lockstorm(&["run", "locks", "--json"]).exits(1).json();
    let scenarios = result["scenarios"].as_array().unwrap().iter();
    let found = scenarios.map(|scenario| format!("{} {}", scenario["name"], scenario["verdict"]));
    assert_eq!(Vec::from_iter(found), [r#""a" "pass""#, r#""deep/er/a" "fail""#]);
}

#[test]
fn linked_scenarios_are_taken_and_saved_runs_hidden_files_and_manifests_are_not() {
    let sandbox = with_files(&[
        ("locks/a.toml", SAFE),
        ("locks/.cargo/config.toml", "[build]"),
        ("locks/driver/Cargo.toml", "[package]"),
        ("locks/lockstorm-runs/explored/finding.toml", SAFE),
        ("common/b.toml", SAFE),
    ]);
    symlink("../common", sandbox.path("locks/linked")).unwrap();
    symlink("an editor's lock", sandbox.path("locks/.#a.toml")).unwrap();
    sandbox.lockstorm(&["run", "locks/a.toml", "--out", "locks/out"]).exits(0);
    let listed = sandbox.lockstorm(&["validate", "locks"]).exits(0).stdout;
    assert_eq!(listed, "locks/a.toml: valid, 1 variant\nlocks/linked/b.toml: valid, 1 variant\n");
}

#[test]
fn a_link_that_leads_nowhere_or_in_a_circle_is_refused() {
    for (link, leads_to, target, complaint) in [
        ("locks/b.toml", "gone.toml", "locks", "locks/b.toml is a link to gone.toml"),
        ("locks/sub/more", "gone", "locks", "locks/sub/more is a link to gone"),
        ("locks/sub/up", "..", "locks", "locks/sub/up: it is a link to a folder that holds it"),
        // The name of a built-in scenario, which must not run in its place.
        ("pause", "gone", "pause", "pause is a link to gone"),
    ] {
        let sandbox = with_files(&[("locks/sub/a.toml", SAFE)]);
        symlink(leads_to, sandbox.path(link)).unwrap();
        sandbox.lockstorm(&["run", target]).exits(2).says(complaint);
    }
}
