//! `run --shard` and `check` of the shards' folders. Clocks that differ are among the peers' tests.

use lockstorm_model::history::{Event, Note, Step};
use rustix::process::Signal;
use serde_json::json;

use crate::support::own_redis::assert_no_password;
use crate::support::shards::{ShardClocks, start, together};

const STEADY: &str = "duration = '1s'\nload = { workers = 3, clients = 2, hold = '40ms' }";
const LONG: &str = "duration = '3s'\nload = { workers = 2, clients = 2, hold = '40ms' }";

#[test]
fn the_shards_together_are_the_scenarios_load_and_only_the_fleet_meets_its_gate() {
    let fleet = ShardClocks::new(
        r#"
        duration = "1s"
        load = { workers = 4, clients = 4, keys = 1000, hold = "40ms", rate = 25, arrivals = "even" }
        [[variant]]
        name = "open"
        gate.thresholds = ["acquired > 13", "keys_left <= 0"]
        [[variant]]
        name = "forgetful"
        load.forget_ratio = 0.5
        lock = { expiry = "lease", ttl = "60s", acquire = "try_lock" }
        gate = { expect_violated = ["no_leak"], tolerate = ["bounded_wait"] }
        "#,
    );
    for shard in together(fleet.shards(2, &["--repeat", "2", "--json"]), 0) {
        assert_eq!(shard.json()["verdict"], "inconclusive");
        assert!(!shard.stdout.contains("was missed") && !shard.stdout.contains("expects"));
        assert_no_password(&fleet.sandbox, &shard);
    }
    assert!(fleet.server.keys(0).is_empty());
    assert_eq!(fleet.server.ask::<Vec<redis::Value>>(0, "ACL LOG"), []);

    let checked = fleet.check(&["out", "--out", "merged"]).exits(0);
    let is_arrival = |event: &Event| match event {
        Event::Step { step, .. } => matches!(step, Step::Ask { .. }),
        Event::Note { note, .. } => matches!(**note, Note::Unserved { .. }),
    };
    let events = fleet.sandbox.events("merged/1-scenario/1-open/repetition-2");
    assert_eq!(events.filter(is_arrival).count(), 25);
    assert_eq!(fleet.check(&["out/1", "out/0"]).exits(0).json(), checked.json());
    assert_eq!(fleet.check(&["merged"]).exits(0).json(), checked.json());
    fleet.sandbox.lockstorm(&["report", "out"]).exits(0);
    for report in ["merged/report.html", "out/report.html"] {
        let page = std::fs::read_to_string(fleet.sandbox.path(report)).unwrap();
        assert!(page.contains("Merged from 2 of 2 shards"));
    }

    fleet.check(&["mistyped", "--out", "nothing"]).exits(2).says("mistyped");
    std::fs::rename(fleet.sandbox.path("merged"), fleet.sandbox.path("out/other")).unwrap();
    fleet.check(&["out"]).exits(0).says("out/other is not a shard");

    fleet.check(&["out/0"]).exits(3).says("Shard 1/2 is missing");
    fleet.check(&["out", "out/1"]).exits(3).says("Shard 1/2 was given twice");
}

#[test]
fn faults_strike_the_workers_that_they_name_and_no_more_often_than_they_say() {
    let faults = r#"fault = [
        { kind = "latency", delay = "1ms" },
        { kind = "delay_reply", op = "acquire", delay = "5ms", count = 2, target = "worker:2" },
        { kind = "pause", target = "worker:0", at = "300ms", for = "100ms" },
        { kind = "crash", target = "worker:1", at = "500ms" },
    ]"#;
    let fleet = ShardClocks::new(&format!("{STEADY}\nlock.ttl = '2s'\n{faults}"));
    together(fleet.shards(2, &["--set", "load.keys=100"]), 0);
    let variant = &fleet.check(&["out"]).exits(0).variants()[0];
    let struck = |fault: usize| match &variant["faults"][fault]["occurrences"].as_array().unwrap()[..]
    {
        [only] => (only["workers"].clone(), only["touched"].clone()),
        several => panic!("{several:?}"),
    };
    assert_eq!(struck(0).0, json!([0, 1, 2]));
    assert_eq!(
        [1, 2, 3].map(struck),
        [(2, 2), (0, 1), (1, 1)].map(|(worker, touched)| (json!([worker]), json!(touched)))
    );
}

#[test]
fn a_key_that_another_shard_still_holds_is_neither_a_leak_nor_swept() {
    let fleet = ShardClocks::new(
        r#"
        duration = "500ms"
        load = { workers = 2, clients = 1, hold = "2500ms", rate = 4, arrivals = "even" }
        fault = [{ kind = "crash", target = "worker:0" }]
        gate.thresholds = ["error_ratio <= 0"]
        "#,
    );
    together(fleet.shards(2, &[]), 0);
    let variant = &fleet.check(&["out"]).exits(0).variants()[0];
    assert_eq!([&variant["acquired"], &variant["violations"]["no_leak"]], [1, 0]);
}

#[test]
fn what_cannot_be_divided_is_refused_before_anything_starts() {
    let refused = |fault: &str, shard: &str| {
        let fleet = ShardClocks::new(&format!("{STEADY}\nfault = [{fault}]"));
        let finished = together([fleet.shard(shard, &[])], 2).remove(0);
        assert!(!fleet.sandbox.path("out").exists());
        finished
    };
    refused("{ kind = 'pause', target = 'holder' }", "0/2")
        .says("pause")
        .says("whole fleet")
        .says("worker:N");
    refused("{ kind = 'crash', target = 'primary' }", "0/2").says("acts on the servers");
    refused("{ kind = 'drop_reply', op = 'renew' }", "0/2").says("`count` is a total");
    refused("", "0/4").says("--set load.workers=4");
    refused("", "2/2").says("I from 0 to N-1");
    let fleet = ShardClocks::new(STEADY);
    fleet.sandbox.run(STEADY, &["--shard", "0/2"]).exits(2).says("--redis");
}

#[test]
fn shards_that_were_given_different_runs_do_not_start() {
    for (flags, complaint) in
        [(["--seed", "7"], "another seed"), (["--set", "lock.ttl=1s"], "another scenario")]
    {
        let fleet = ShardClocks::new(STEADY);
        for shard in together([fleet.shard("0/2", &[]), fleet.shard("1/2", &flags)], 2) {
            shard.says(complaint);
        }
        assert!(fleet.server.keys(0).is_empty());
    }
}

#[test]
fn shards_of_runs_with_different_ids_wait_in_vain_and_are_inconclusive() {
    let fleet = ShardClocks::new(STEADY);
    let shard = |shard, id| fleet.shard(shard, &["--run-id", id, "--shard-wait", "1s"]);
    together([shard("0/2", "monday"), shard("1/2", "tuesday")], 3).remove(0).says("Missing: 1/2");
    assert!(fleet.server.keys(0).is_empty());
    fleet.check(&["out/0"]).exits(3);
    fleet.check(&["out"]).exits(2).says("different runs");
}

#[test]
fn a_killed_shard_leaves_the_run_inconclusive_and_its_retry_cannot_join() {
    let fleet = ShardClocks::new(LONG);
    let [first, second] = ["0/2", "1/2"].map(|shard| start(fleet.shard(shard, &[])));
    fleet.wait_for_load();
    second.signal(Signal::KILL);
    second.finish();
    std::fs::rename(fleet.sandbox.path("out/1"), fleet.sandbox.path("out/killed")).unwrap();
    together([fleet.shard("1/2", &["--shard-wait", "1s"])], 3);
    first.finish().exits(0).says("shard 1/2 has left the run");
    assert!(fleet.server.keys(0).is_empty());

    let variant = &fleet.check(&["out"]).exits(3).says("Shard 1/2: It was cut short").variants()[0];
    assert_eq!(variant["evidence"], serde_json::json!([]));
    assert!(variant["violations"]["no_leak"].is_null());
}
