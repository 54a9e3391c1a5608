//! Shards whose clocks are seconds apart, and the Kubernetes manifests that start them.
//!
//! The stamps are of `CLOCK_MONOTONIC`, read without libc, so it takes a time namespace to move them.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::shards::{ShardClocks, culprits, together};
use crate::support::{Finished, Sandbox};

const AHEAD_SECONDS: [i64; 3] = [0, 7, 3];
const MANIFESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/harness/kubernetes");
const VALIDATOR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/kubernetes/bin");

fn with_clock_ahead(seconds: i64, shard: &Command) -> Command {
    let mut command = Command::new("unshare");
    command.args([
        "--user",
        "--map-root-user",
        "--time",
        "--fork",
        "--monotonic",
        &seconds.to_string(),
    ]);
    command.arg(shard.get_program()).args(shard.get_args());
    command.current_dir(shard.get_current_dir().unwrap()).env_remove("GITHUB_STEP_SUMMARY");
    command
}

/// Each shard has one client, so every overlap is between two of them.
#[test]
fn with_clocks_seconds_apart_a_sound_lock_passes_and_an_unsound_one_is_caught_across_shards() {
    let fleet = ShardClocks::new(
        r#"
        duration = "2s"
        load = { workers = 3, clients = 1, hold = "50ms" }
        variant = [
            { name = "native" },
            { name = "short lease", lock = { expiry = "lease", ttl = "200ms" }, load.hold = "500ms" },
            { name = "none", lock.driver = "none" },
        ]
        "#,
    );
    let shards = fleet.shards(3, &[]);
    together(shards.iter().zip(AHEAD_SECONDS).map(|(shard, by)| with_clock_ahead(by, shard)), 0);

    let [native, lease, none] = &fleet.check(&["out"]).exits(1).variants()[..] else { panic!() };
    assert_eq!(native["verdict"], "pass", "{}", native["reasons"]);
    assert!(native["contended"].as_u64() > Some(5) && native["fairness"].as_f64() > Some(0.7));
    let measured = &native["setting"]["fleet"];
    let offset = |shard: usize| measured["clocks"][shard]["offset_ns"].as_i64().unwrap();
    let uncertainty = measured["uncertainty_ns"].as_i64().unwrap();
    for (shard, seconds) in AHEAD_SECONDS.into_iter().enumerate() {
        let error = offset(0) - offset(shard) - seconds * 1_000_000_000;
        assert!(error.abs() <= uncertainty, "shard {shard} is off by {error} ns: {measured}");
    }

    for unsound in [lease, none] {
        assert_eq!(unsound["verdict"], "fail");
        assert!(!culprits(unsound, "no_lost_update").is_empty());
        let overlaps = culprits(unsound, "mutual_exclusion");
        assert!(!overlaps.is_empty() && overlaps.iter().all(|pair| pair[0] != pair[1]));
    }
    assert_eq!(lease["evidence"][0]["cause"], "lease_ran_out");

    let partial = fleet.check(&["out/0", "out/1"]).exits(1).says("Shard 2/3 is missing").variants();
    assert_eq!([&partial[0]["verdict"], &partial[2]["verdict"]], ["inconclusive", "fail"]);
}

fn validate(manifest: &Path) -> Finished {
    let mut command = Command::new(format!("{VALIDATOR}/kubernetes-validate"));
    command.args(["--strict", "-k", "1.29", "-k", "1.37"]).arg(manifest).output().unwrap().into()
}

#[test]
fn the_manifests_fit_the_kubernetes_schema_and_a_misspelt_one_does_not() {
    for (name, resources) in [("shards.yaml", 3), ("check.yaml", 1)] {
        let validated = validate(&Path::new(MANIFESTS).join(name)).exits(0);
        assert_eq!(validated.stdout.matches(" passed ").count(), 2 * resources);
    }
    let (sandbox, text) =
        (Sandbox::new(), std::fs::read_to_string(format!("{MANIFESTS}/shards.yaml")));
    sandbox.write("misspelt.yaml", text.unwrap().replace("completionMode", "completionKind"));
    validate(&sandbox.path("misspelt.yaml")).exits(1).says("completionKind");
}

fn resources(name: &str) -> Vec<Value> {
    let script =
        "import json, sys, yaml; print(json.dumps(list(yaml.safe_load_all(open(sys.argv[1])))))";
    let mut python = Command::new(format!("{VALIDATOR}/python"));
    let output = python.args(["-c", script, &format!("{MANIFESTS}/{name}")]).output().unwrap();
    Finished::from(output).exits(0).json().as_array().unwrap().clone()
}

/// The command of a Job's pod, as the kubelet makes it, with its volumes in the sandbox.
fn pod(fleet: &ShardClocks, job: &Value, given: &[(&str, &str)]) -> Command {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let container = &job["spec"]["template"]["spec"]["containers"][0];
    let mut variables = HashMap::new();
    for variable in container["env"].as_array().unwrap() {
        let source = &variable["valueFrom"];
        let value = match source["fieldRef"]["fieldPath"].as_str() {
            Some("metadata.labels['batch.kubernetes.io/controller-uid']") => "a-uid".into(),
            _ if source["secretKeyRef"].is_object() => fleet.url.clone(),
            _ => text(&variable["value"]),
        };
        variables.insert(text(&variable["name"]), value);
    }
    variables.extend(given.iter().map(|&(name, value)| (name.into(), value.into())));
    let mut command = fleet.sandbox.command(&[]);
    for mut argument in container["args"].as_array().unwrap().iter().map(text) {
        for mount in container["volumeMounts"].as_array().unwrap() {
            argument = argument.replace(&text(&mount["mountPath"]), &text(&mount["name"]));
        }
        let expand = |argument: String, (name, value): (_, &String)| {
            argument.replace(&format!("$({name})"), value)
        };
        command.arg(variables.iter().fold(argument, expand));
    }
    command.envs(variables);
    command
}

#[test]
fn the_manifests_own_command_lines_reach_a_verdict_and_a_report() {
    let [scenario, _, job] = &resources("shards.yaml")[..] else { panic!() };
    let fleet = ShardClocks::new("");
    std::fs::create_dir(fleet.sandbox.path("scenario")).unwrap();
    for (name, text) in scenario["data"].as_object().unwrap() {
        fleet
            .sandbox
            .write(&format!("scenario/{name}"), text.as_str().unwrap().replace("30s", "1s"));
    }
    assert_eq!(job["spec"]["completions"], job["spec"]["parallelism"]);
    let shard = |index: u64| pod(&fleet, job, &[("JOB_COMPLETION_INDEX", &index.to_string())]);
    together((0..job["spec"]["completions"].as_u64().unwrap()).map(shard), 0);

    let check = pod(&fleet, &resources("check.yaml")[0], &[("RUN_ID", "a-uid")]);
    together([check], 0).remove(0).says("Merged from 3 of 3 shards").says("Verdict: pass");
    assert!(fleet.sandbox.path("runs/a-uid/merged/report.html").is_file());
}
