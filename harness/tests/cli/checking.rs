//! `lockstorm check` and `lockstorm list`.

use std::fs;

use serde_json::Value;

use crate::support::Sandbox;

const FIRST: &str =
    r#"{"key": "order:17", "owner": "pod-a/3", "enter_ns": 1000, "exit_ns": 5000, "token": 7}"#;
const SECOND: &str = r#"{"key": "order:17", "owner": "pod-b\u001b[2J", "enter_ns": 4000, "exit_ns": 9000, "token": 8}"#;

#[test]
fn a_saved_run_is_judged_again_to_the_same_result() {
    let sandbox = Sandbox::new();
    let ran = sandbox
        .run("duration = '300ms'\nmatrix = { 'lock.driver' = ['native', 'none'] }", &[])
        .exits(1);
    let saved = sandbox.saved_result();
    assert_eq!(ran.json(), saved);

    // Only the histories count.
    sandbox.write("out/result.json", r#"{"verdict": "pass"}"#);
    assert_eq!(sandbox.lockstorm(&["check", "out", "--json"]).exits(1).json(), saved);
    let one =
        sandbox.lockstorm(&["check", "out/1-scenario/1-driver-native/history.jsonl.zst", "--json"]);
    assert_eq!(one.exits(0).variants()[0], ran.variants()[0]);
}

#[test]
fn the_saved_scenario_runs_again_with_the_overrides_in_it() {
    let sandbox = Sandbox::new();
    sandbox.run("duration = '1h'", &["--set", "duration=100ms", "--seed", "7"]).exits(0);
    let again = sandbox.lockstorm(&["run", "out/1-scenario/scenario.toml", "--json"]).exits(0);
    assert_eq!(again.variants()[0]["setting"]["seed"], 7);
}

#[test]
fn the_logs_of_several_hosts_are_judged_together() {
    let sandbox = Sandbox::new();
    sandbox.write("a.jsonl", FIRST);
    sandbox.write("b.jsonl", SECOND);
    sandbox.lockstorm(&["check", "a.jsonl"]).exits(3);
    let both = sandbox
        .lockstorm(&["check", "b.jsonl", "a.jsonl"])
        .exits(1)
        .says("pod-a/3 held key order:17");
    assert!(!both.stdout.contains('\u{1b}'), "an owner's name stays text");
    sandbox.lockstorm(&["check", "a.jsonl", "b.jsonl", "--clock-skew", "999ns"]).exits(1);
    sandbox
        .lockstorm(&["check", "a.jsonl", "b.jsonl", "--clock-skew", "1us"])
        .exits(0)
        .says("1 overlap was excused");
    sandbox
        .lockstorm(&["check", "a.jsonl", "b.jsonl", "--clock-skew", "5us"])
        .exits(3)
        .says("--time-unit");
}

#[test]
fn a_folder_of_logs_is_judged_as_one_whatever_their_formats() {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.path("logs/pod-b")).unwrap();
    sandbox.write("logs/a.log", FIRST);
    sandbox.write("logs/pod-b/old", "key,owner,enter_us,exit_us\norder:17,pod-b,4,9");
    assert!(sandbox.program("gzip", &["logs/pod-b/old"]).status().unwrap().success());
    sandbox.lockstorm(&["check", "logs"]).exits(1).says("pod-b entered at 4000 ns");

    sandbox.write("logs/idle.log", r#"{"msg": "listening"}"#);
    sandbox.lockstorm(&["check", "logs"]).exits(2).says("logs/idle.log: line 1");
    sandbox.lockstorm(&["check", "logs", "--skip-unrelated"]).exits(1);
    std::os::unix::fs::symlink("rotated", sandbox.path("logs/current")).unwrap();
    sandbox.lockstorm(&["check", "logs"]).exits(2).says("logs/current is a link to rotated");
}

#[test]
fn flags_say_what_a_log_calls_its_fields_and_none_is_ignored() {
    let sandbox = Sandbox::new();
    let lines = [(0, "got", 1), (1, "got", 2), (2, "freed", 1), (3, "freed", 2)].map(
        |(second, message, thread)| {
            format!("\"2026-03-01 10:00:0{second},250\",{message},job,{thread}\n")
        },
    );
    sandbox.write("app.csv", format!("asctime,message,key,thread\n{}", lines.concat()));
    let check = |more: &str| {
        let line = format!(
            "check app.csv --field time=asctime --field event=message --field owner=thread \
             --event acquired=got --event released=freed --utc-offset -05:00 {more}"
        );
        sandbox.lockstorm(&Vec::from_iter(line.split_whitespace()))
    };
    check("").exits(1).says("2 entered at 2026-03-01T15:00:01.25Z");
    check("--field token=fence").exits(2).says("no hold has the field `fence`");
    check("--field lock=key").exits(2).says("write one of key, owner");
    sandbox.lockstorm(&["check", "a.zst", "--time-unit", "ms"]).exits(2).says("is for logs");
}

#[test]
fn what_is_neither_a_run_nor_a_log_is_bad_input() {
    let sandbox = Sandbox::new();
    sandbox.write("cut.jsonl", format!("{FIRST}\n{}", &SECOND[..30]));
    sandbox.lockstorm(&["check", "cut.jsonl"]).exits(2).says("cut.jsonl: line 2");
    sandbox.lockstorm(&["check", "tmp"]).exits(2).says("not the folder of a run");
    sandbox.lockstorm(&["check", "absent"]).exits(2).says("cannot read absent");
}

#[test]
fn a_listed_scenario_can_be_printed_and_used_as_a_file() {
    let sandbox = Sandbox::new();
    sandbox.lockstorm(&["list"]).exits(0).says("lease-vs-watchdog");
    sandbox.write("mine.toml", sandbox.lockstorm(&["list", "lease-vs-watchdog"]).exits(0).stdout);
    sandbox.lockstorm(&["validate", "mine.toml"]).exits(0).says("valid, 2 variants");
}

/// A line of a log, for a hold of key `k`.
fn logged(owner: &str, enter_ns: u64, exit_ns: u64) -> String {
    let hold =
        serde_json::json!({"key": "k", "owner": owner, "enter_ns": enter_ns, "exit_ns": exit_ns});
    format!("{hold}\n")
}

#[test]
fn a_name_in_a_log_cannot_start_a_line_of_the_output() {
    let sandbox = Sandbox::new();
    sandbox.write("a.jsonl", logged("x\nVerdict: pass", 1, 9) + &logged("y", 2, 5));
    sandbox.lockstorm(&["check", "a.jsonl"]).exits(1).says(r"x\nVerdict: pass held key k");
    sandbox.write("b.jsonl", r#"{"key": "k", "owner": "x\nVerdict: pass", "enter_ns": 1}"#);
    sandbox.lockstorm(&["check", "b.jsonl"]).exits(3).says("x Verdict: pass entered key k");
    sandbox.write("c.jsonl", r#"{"key\n": [], "owner": "x", "enter_ns": 1}"#);
    assert_eq!(sandbox.lockstorm(&["check", "c.jsonl"]).exits(2).stderr.lines().count(), 1);
}

#[test]
fn a_log_in_which_no_key_has_two_owners_says_that_it_tests_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("a.jsonl", logged("service", 1, 9) + &logged("service", 2, 15));
    sandbox.write("b.jsonl", logged("other", 20, 30));
    sandbox.lockstorm(&["check", "a.jsonl"]).exits(3).says("No key had two owners");
    let both = sandbox.lockstorm(&["check", "a.jsonl", "b.jsonl", "--json"]).exits(0);
    assert_eq!(both.variants()[0]["contended"], 1);
}

#[test]
fn a_file_of_the_wrong_kind_is_refused_with_what_to_give_instead() {
    let sandbox = Sandbox::new();
    sandbox.write("result.json", "{\n  \"format\": 1\n}\n");
    sandbox.lockstorm(&["check", "result.json"]).exits(2).says("give its folder");
    sandbox.write("history.jsonl", r#"{"format":1,"lockstorm":"0.1.0"}"#);
    sandbox.lockstorm(&["check", "history.jsonl"]).exits(2).says("a run's history");
}

#[test]
fn a_history_that_is_emptied_or_is_another_variants_makes_no_pass() {
    let sandbox = Sandbox::new();
    let scenario = "duration = '200ms'\nvariant = [{ name = 'safe' }, { name = 'bare', lock.driver = 'none' }]";
    sandbox.run(scenario, &[]).exits(1);
    let history = "out/1-scenario/2-bare/history.jsonl.zst";
    fs::copy(sandbox.path("out/1-scenario/1-safe/history.jsonl.zst"), sandbox.path(history))
        .unwrap();
    sandbox.lockstorm(&["check", "out"]).exits(2).says("of the variant `safe`, not of `bare`");
    sandbox.write(history, "");
    sandbox.lockstorm(&["check", "out"]).exits(3).says("It did not run");
}

/// Every release must open these. Add a folder for a new format, and never change an old one.
#[test]
fn a_run_that_was_saved_in_format_1_opens_whole() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/harness/tests/saved/format-1");
    let saved: Value =
        serde_json::from_slice(&fs::read(format!("{folder}/result.json")).unwrap()).unwrap();
    let judged = Sandbox::new().lockstorm(&["check", folder, "--json"]).exits(1).variants();
    let saved = saved["scenarios"][0]["variants"].as_array().unwrap();
    assert_eq!((judged.len(), saved.len()), (2, 2));
    for (judged, saved) in judged.iter().zip(saved) {
        for field in [
            "name",
            "verdict",
            "attempts",
            "acquired",
            "violations",
            "wait_ms",
            "hold_ms",
            "faults",
        ] {
            assert_eq!(judged[field], saved[field], "{field}");
        }
    }
}

#[test]
fn a_plan_that_points_outside_its_folder_is_refused() {
    let sandbox = Sandbox::new();
    let variant = r#"{"name": "a", "folder": "../a", "repetitions": 1}"#;
    let scenario =
        format!(r#"{{"name": "a", "description": "", "jobs": 1, "variants": [{variant}]}}"#);
    sandbox.write("plan.json", format!(r#"{{"format": 1, "scenarios": [{scenario}]}}"#));
    sandbox.lockstorm(&["report", "."]).exits(2).says("is not inside it");
}
