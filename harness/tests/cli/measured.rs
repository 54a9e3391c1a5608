//! Holds that are drawn from a file of measured durations.

use std::fs;

use crate::support::Sandbox;

const SCENARIO: &str = "duration = '600ms'
    load.hold = { file = 'jobs.csv', column = 'took', unit = 'ms' }";

fn with_jobs(jobs: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("locks")).unwrap();
    sandbox.write("locks/orders.toml", SCENARIO);
    sandbox.write("locks/jobs.csv", jobs);
    sandbox
}

#[test]
fn a_saved_run_opens_and_runs_again_without_its_file() {
    let sandbox = with_jobs("Jobs\r\n\r\nid;took\r\na;40,5\r\nb;40,5\r\nc;60\r\n");
    let run = |arguments: &[&str]| {
        let finished = sandbox.lockstorm(&[arguments, &["--json"]].concat()).exits(0);
        let holds = &finished.variants()[0]["hold_ms"];
        assert!(
            holds["p50"].as_f64() > Some(40.0) && holds["max"].as_f64() > Some(60.0),
            "{holds}"
        );
    };
    run(&["run", "locks/orders.toml", "--out", "out"]);
    fs::remove_dir_all(sandbox.path("locks")).unwrap();
    run(&["check", "out"]);
    run(&["run", "out/1-orders/scenario.toml"]);
    sandbox.lockstorm(&["report", "out"]).exits(0);
}

#[test]
fn the_matrix_and_the_command_line_choose_the_file_and_its_column() {
    let sandbox = with_jobs("took,idle\n1,2\n");
    sandbox.write("locks/peak.csv", "took,idle\n3,4\n");
    sandbox.write("here.csv", "5ms\n");
    let matrix = "matrix.'load.hold.file' = ['jobs.csv', 'peak.csv']";
    sandbox.write("locks/orders.toml", format!("{SCENARIO}\n{matrix}"));
    let set = ["--set=load.hold.column=idle", "--set=load.think.file=here.csv"];
    let run = ["run", "locks/orders.toml", "--out=out", "--jobs=2"];
    sandbox.lockstorm(&[&run[..], &set].concat()).exits(0);
    let saved = fs::read_to_string(sandbox.path("out/1-orders/scenario.toml")).unwrap();
    let durations =
        Vec::from_iter(saved.lines().filter_map(|line| line.strip_prefix("durations = ")));
    assert_eq!(durations, [r#"["2ms"]"#, r#"["5ms"]"#, r#"["4ms"]"#, r#"["5ms"]"#]);
}

#[test]
fn a_file_that_is_missing_too_large_or_ambiguous_is_refused_by_name() {
    let sandbox = with_jobs("took\n7\n1,250\n");
    let validate = || sandbox.lockstorm(&["validate", "locks/orders.toml"]).exits(2);
    validate().says("cannot read jobs.csv: line 3: \"1,250\"").says("decimal = ");
    fs::File::create(sandbox.path("locks/jobs.csv")).unwrap().set_len(65 << 20).unwrap();
    validate().says("larger than the limit of 64 MiB");
    fs::remove_file(sandbox.path("locks/jobs.csv")).unwrap();
    validate().says("No such file").says("locks/jobs.csv");
}
