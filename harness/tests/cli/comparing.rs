//! `compare` and `run --baseline`. The error rates are tested in the model, on synthetic runs.

use crate::support::Sandbox;

/// Nearly all of a cycle is the hold, and no cycle ends near the end of the run, so that the
/// throughput does not depend on how busy the machine is.
pub const STEADY: &str = "duration = '790ms'\nload = { workers = 1, clients = 1, hold = '400ms' }\n\
    gate.speed_only = true";

pub fn with_baseline(repeat: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("scenario.toml", STEADY);
    sandbox.lockstorm(&["run", "scenario.toml", "--repeat", repeat, "--out", "base"]).exits(0);
    sandbox
}

#[test]
fn a_slowdown_fails_against_the_baseline_and_no_change_passes() {
    let sandbox = with_baseline("3");
    sandbox.lockstorm(&["compare", "base", "base"]).exits(0).says("steady");

    let slower = ["--baseline", "base", "--set", "load.hold=800ms", "--junit", "junit.xml"];
    sandbox.run(STEADY, &slower).exits(2).says("`load.hold` is \"400ms\" in the baseline");
    assert!(!sandbox.path("out").exists(), "nothing started");

    let allowed = ["--allow-different", "load.hold"];
    let result = sandbox.run(STEADY, &[&slower[..], &allowed].concat()).exits(1).json();
    assert_eq!(result["scenarios"][0]["verdict"], "pass");
    assert_eq!(result["comparison"]["variants"][0]["figures"][0]["trend"], "regressed");
    for file in ["junit.xml", "out/summary.md", "out/report.html"] {
        let text = std::fs::read_to_string(sandbox.path(file)).unwrap();
        assert!(text.contains("throughput regressed"), "{text}");
    }

    let page = || std::fs::read_to_string(sandbox.path("out/report.html")).unwrap();
    let first = page();
    assert!(first.contains("1 variant met the gate. 1 variant regressed from the baseline"));
    sandbox.lockstorm(&["report", "out"]).exits(0);
    assert!(first == page(), "rendering it again lost the comparison");

    assert_eq!(sandbox.lockstorm(&["check", "out", "--json"]).exits(1).json(), result);
    let several = sandbox.lockstorm(&["check", "out", "out", "base", "--json"]).exits(1).json();
    assert_eq!(several["comparison"]["variants"].as_array().unwrap().len(), 2);

    // A baseline needs no histories.
    std::fs::remove_dir_all(sandbox.path("base/1-scenario/1-default")).unwrap();
    let compare = |more: &[&str]| sandbox.lockstorm(&[&["compare"], more, &allowed].concat());
    assert_eq!(compare(&["base", "out", "--json"]).exits(1).json(), result["comparison"]);
    compare(&["out", "base", "--figure", "throughput"]).exits(0).says("improved");
    compare(&["base", "out", "--figure", "throughput", "--tolerance", "60%"]).exits(0);
    sandbox.run(STEADY, &["--baseline", "base", "--jobs", "2"]).exits(2).says("`jobs` is 1");
    sandbox.run(STEADY, &["--baseline", "base", "--repeat", "2"]).exits(2).says("this run has 2");
}

#[test]
fn too_few_repetitions_are_said_plainly_and_are_no_pass() {
    let sandbox = with_baseline("1");
    sandbox.lockstorm(&["compare", "base", "base"]).exits(3).says("Too few repetitions");
    sandbox.run(STEADY, &["--baseline", "base"]).exits(2).says("the baseline has 1");
}

#[test]
fn a_candidate_that_was_cut_short_cannot_pass() {
    let sandbox = with_baseline("4");
    std::fs::remove_file(sandbox.path("base/result.json")).unwrap();
    std::fs::remove_dir_all(sandbox.path("base/1-scenario/1-default/repetition-4")).unwrap();
    sandbox.lockstorm(&["compare", "base", "base"]).exits(3).says("Only 3 of the candidate's 4");
}

#[test]
fn an_input_that_is_taken_for_the_junit_file_is_left_as_it_is() {
    let sandbox = Sandbox::new();
    sandbox.write("first.toml", STEADY);
    sandbox.run(STEADY, &["--junit", "first.toml"]).exits(2).says("--junit junit.xml");
    assert_eq!(std::fs::read_to_string(sandbox.path("first.toml")).unwrap(), STEADY);
    let log = r#"{"key":"a","owner":"one","enter_ms":0,"exit_ms":9}"#;
    sandbox.write("one.jsonl", log);
    sandbox.write("two.jsonl", log.replace("one", "two"));
    sandbox.lockstorm(&["check", "--junit", "one.jsonl", "two.jsonl"]).exits(2).says("one.jsonl");
    sandbox.lockstorm(&["check", "one.jsonl", "two.jsonl"]).exits(1);
}

#[test]
fn bad_arguments_are_refused_with_their_fix() {
    let sandbox = Sandbox::new();
    sandbox.run(STEADY, &["--baseline", "nowhere"]).exits(2).says("not the folder of a run");
    sandbox.run(STEADY, &["--tolerance", "5%"]).exits(2).says("--baseline");
    sandbox.run(STEADY, &["--repeat", "0"]).exits(2).says("1..=1000");
    sandbox.lockstorm(&["compare", "a", "b", "--tolerance", "0.1"]).exits(2).says("such as 10%");
    sandbox.lockstorm(&["compare", "a", "b", "--figure", "dropped"]).exits(2).says("wait_p99");
}
