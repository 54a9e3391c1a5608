//! `run --repeat` and `run --jobs`.

use serde_json::Value;

use crate::support::Sandbox;

const TWO_VARIANTS: &str = "
    duration = '300ms'
    load = { workers = 1, clients = 2 }
    variant = [{ name = 'a' }, { name = 'b' }]";

fn started(result: &Value) -> i64 {
    result["setting"]["started_unix_ms"].as_i64().unwrap()
}

#[test]
fn repetitions_are_interleaved_summed_up_and_judged_again_alike() {
    let sandbox = Sandbox::new();
    let finished = sandbox.run(TWO_VARIANTS, &["--repeat", "2"]).exits(0);
    let variants = finished.variants();
    assert_eq!(variants.len(), 2);
    let turns = [(0, 0), (1, 0), (0, 1), (1, 1)]
        .map(|(variant, repetition)| &variants[variant]["repetitions"][repetition]);
    assert!(turns.map(started).is_sorted());

    let acquired = |result: &Value| result["acquired"].as_u64().unwrap();
    assert_eq!(acquired(&variants[0]), acquired(turns[0]) + acquired(turns[2]));
    let [low, high] =
        ["low", "high"].map(|end| variants[0]["intervals"]["throughput"][end].as_f64());
    assert!((low..=high).contains(&variants[0]["throughput"].as_f64()));
    assert_eq!(sandbox.lockstorm(&["check", "out", "--json"]).exits(0).json(), finished.json());

    std::fs::remove_dir_all(sandbox.path("out/1-scenario/2-b/repetition-2")).unwrap();
    sandbox.lockstorm(&["check", "out"]).exits(3).says("Repetition 2: It did not run.");
}

#[test]
fn jobs_run_at_once_and_their_figures_are_marked() {
    let sandbox = Sandbox::new();
    let finished = sandbox.run(TWO_VARIANTS, &["--jobs", "8", "--set", "duration=3s"]).exits(0);
    let variants = finished.variants();
    assert!((started(&variants[0]) - started(&variants[1])).abs() < 3000);
    assert_eq!(finished.json()["scenarios"][0]["jobs"], 2);
    assert_eq!(sandbox.lockstorm(&["check", "out", "--json"]).exits(0).json(), finished.json());
}
