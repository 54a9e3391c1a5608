//! `[app]`, with a small service on redis-py that ships an order twice if it loses a lease.

use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::Value;

use crate::foreign_locks::ORDERS;
use crate::report::browse;
use crate::support::metrics::{parse, scraped_run};
use crate::support::processes::process;
use crate::support::{Finished, Sandbox, VARIANT_FOLDER, eventually};

const PAUSE: &str = "fault=[{ kind = 'pause', target = 'holder', for = '1500ms' }]";
const REQUEST: &str = "request = 'POST /orders/{key}/ship'";

fn python() -> PathBuf {
    ORDERS.build().join("venv/bin/python")
}

/// The service's command with these arguments, as TOML.
fn orders(arguments: &str) -> String {
    format!("[{:?}, {:?}, {arguments}]", python(), ORDERS.build().join("orders.py"))
}

/// Both workers are asked for each order. `jobs` are more lines of `[app]`.
fn scenario(role: &str, jobs: &str) -> String {
    format!(
        "warmup = '1s'
        duration = '3s'
        load = {{ clients = 1, keys = 1000, key_distribution = 'sequential', key_repeat = 2 }}
        [app]
        command = {}
        verify = {}
        env = {{ LEASE = 1, WORK = 0.3 }}
        {jobs}",
        orders(&format!("'{role}'")),
        orders("'verify'")
    )
}

fn run_in(sandbox: &Sandbox, scenario: &str, changes: &[&str]) -> Finished {
    sandbox.run(scenario, &Vec::from_iter(changes.iter().flat_map(|change| ["--set", change])))
}

fn serve(changes: &[&str]) -> Finished {
    run_in(&Sandbox::new(), &scenario("serve", REQUEST), changes)
}

fn briefly(changes: &[&str]) -> Finished {
    serve(&[&["warmup=0s", "duration=700ms"], changes].concat())
}

fn story(variant: &Value) -> Vec<&str> {
    variant["app"]["story"].as_array().unwrap().iter().map(|line| line.as_str().unwrap()).collect()
}

#[track_caller]
fn assert_ships_twice_under_a_pause(finished: Finished) {
    let finished = finished.exits(1).says("was shipped twice");
    assert_eq!(finished.causes("lease_kept"), ["holder_paused"]);
}

#[test]
fn the_story_of_a_paused_holder_is_in_every_output_and_in_the_history() {
    let sandbox = Sandbox::new();
    // Each order is asked for once, so only the redelivery can bring a second holder.
    let scenario = scenario("serve", &format!("{REQUEST}\nredeliver_after = '700ms'"));
    let flags = ["--set", PAUSE, "--set", "load.key_repeat=1", "--junit", "junit.xml"];
    let variant = sandbox.run(&scenario, &flags).exits(1).variants().remove(0);
    let expected = [
        "granted order:",
        "was paused",
        "was redelivered",
        "lease ended",
        "granted order:",
        "came back",
        "found the data wrong",
    ];
    assert_eq!(story(&variant).len(), expected.len(), "{}", variant["app"]);
    story(&variant)
        .iter()
        .zip(expected)
        .for_each(|(line, part)| assert!(line.contains(part), "{}", variant["app"]));
    assert_eq!(variant["violations"], serde_json::json!({"lease_kept": 1, "verified": 1}));
    assert_eq!(variant["locks"][0]["pattern"], "order:*");
    assert_eq!(variant["jobs"]["answers"]["status 200"], variant["jobs"]["ended"]);

    assert_eq!(sandbox.lockstorm(&["check", "out", "--json"]).exits(1).variants(), [variant]);
    for file in ["junit.xml", "out/summary.md", "out/report.html"] {
        let text = fs::read_to_string(sandbox.path(file)).unwrap();
        assert!(text.contains("was redelivered") && text.contains("was shipped twice"), "{file}");
    }
    browse(&sandbox, &["showsAnApp", "fitsItsTables"]);
}

#[test]
fn a_client_of_sentinel_a_cluster_or_a_quorum_is_followed_to_its_instance() {
    for topology in ["sentinel", "cluster", "quorum"] {
        let changes = [format!("redis.topology={topology}"), format!("app.env.CLIENT={topology}")];
        assert_ships_twice_under_a_pause(serve(&[&changes[0], &changes[1], PAUSE]));
    }
}

#[test]
fn a_scheduler_and_a_queues_consumer_are_struck_too() {
    assert_ships_twice_under_a_pause(run_in(&Sandbox::new(), &scenario("schedule", ""), &[PAUSE]));
    let consumer = scenario("consume", &format!("job = {}", orders("'enqueue', '{key}'")));
    let pace = ["load.rate=3", "load.arrivals=even", "load.key_repeat=1", "duration=5s", PAUSE];
    assert_ships_twice_under_a_pause(run_in(&Sandbox::new(), &consumer, &pace));
}

#[test]
fn without_verify_a_lost_lease_fails_and_a_kept_one_passes() {
    let unverified = scenario("serve", REQUEST).replace("verify =", "# ");
    let run = |lease| run_in(&Sandbox::new(), &unverified, &[PAUSE, lease]);
    assert_eq!(
        run("app.env.LEASE=1").exits(1).variants()[0]["violations"],
        serde_json::json!({"lease_kept": 1})
    );
    run("app.env.LEASE=30").exits(0).says("No lease was lost").says("longer than its lease of 30");
}

#[test]
fn a_killed_instance_comes_back_and_its_job_is_redelivered() {
    let crash = "fault=[{ kind = 'crash', target = 'holder', for = '200ms' }]";
    let variant = &serve(&[crash, "app.redeliver_after=1s", "duration=5s"]).exits(0).variants()[0];
    assert!(story(variant)[1].contains("was killed"), "{}", variant["app"]);
    assert!(
        variant["jobs"]["redelivered"].as_u64() > Some(0) && variant["errors"] == 0,
        "{variant}"
    );
    assert!(variant["faults"][0]["recovery_ms"].is_number(), "{}", variant["faults"]);
}

#[test]
fn a_queue_gets_the_whole_drain_to_redeliver_the_job_of_a_killed_holder() {
    let consumer =
        scenario("consume_reliably", &format!("job = {}", orders("'enqueue_once', '{key}'")))
            .replace("'verify'", "'verify_all'");
    let crash = "fault=[{ kind = 'crash', target = 'holder', for = '200ms' }]";
    let pace = ["load.rate=2", "load.arrivals=even", "load.key_repeat=1", "duration=4s", crash];
    let run = |more: &[&str]| run_in(&Sandbox::new(), &consumer, &[&pace, more].concat());
    let redelivered = run(&["app.env.VISIBILITY=9"]).variants();
    assert_eq!(redelivered[0]["violations"]["verified"].as_u64().unwrap_or(0), 0);
    assert!(story(&redelivered[0]).contains(&"`verify` found the data right."));
    run(&["app.env.VISIBILITY=600", "drain=3s"]).exits(3).says("was never shipped").says("`drain`");
    let overloaded = ["warmup=0s", "duration=1s", "load.rate=10", "load.workers=1", "drain=3s"];
    let slow = ["fault=[]", "app.env.VISIBILITY=600", "app.env.WORK=0.8"];
    run(&[&overloaded[..], &slow].concat()).exits(3).says("was still taking locks");
}

#[test]
fn what_before_left_running_may_clean_up_and_is_killed_if_it_does_not_end() {
    let sandbox = Sandbox::new();
    let script = "trap 'touch cleaned' TERM; echo $$ >ids; while true; do sleep 1; done";
    sandbox.write("database.sh", script);
    let before = "app.before=['setsid', '--fork', 'sh', 'database.sh']";
    run_in(&sandbox, &scenario("serve", REQUEST), &[before, "warmup=0s", "duration=700ms"]);
    assert!(sandbox.path("cleaned").exists() && process(ids(&sandbox)[0]).is_none());
}

#[test]
fn faults_on_commands_and_on_servers_meet_the_apps_lock() {
    let late =
        serve(&["fault=[{ kind = 'delay_request', op = 'release', delay = '1500ms' }]"]).exits(0);
    assert_eq!(late.causes("lease_kept"), ["redis_unreachable"]);
    let refused = serve(&["fault=[{ kind = 'error_reply', op = 'acquire', count = 3 }]"]).exits(0);
    assert_eq!(refused.variants()[0]["jobs"]["answers"]["status 503"], 3);
    let jump = serve(&["fault=[{ kind = 'clock_jump', by = '+5s' }]"]).exits(1);
    assert_eq!(jump.causes("lease_kept"), ["clock_jumped"]);
    let evict = ["fault=[{ kind = 'evict' }]", "redis.config.maxmemory-policy=allkeys-lru"];
    serve(&evict).exits(1).says("was shipped twice");
}

#[test]
fn a_run_that_could_not_have_failed_is_inconclusive() {
    briefly(&["app.request=POST /wrong"]).exits(3).says("No job succeeded").says("status 404");
    briefly(&["app.request=GET /health"]).exits(3).says("No lock was seen");
    briefly(&["load.key_repeat=1"]).exits(3).says("would have passed with no lock");
    serve(&[PAUSE, "load.key_repeat=1"]).exits(3).says("nobody else was granted that lock");
    let between_jobs = "fault=[{ kind = 'pause', target = 'worker:0', at = '2s', for = '100ms' }]";
    serve(&[between_jobs, "load.think=1m"]).exits(3).says("met no holder");

    let elsewhere = crate::support::own_redis::OwnRedis::start("redis-server", "", &[]);
    let url = format!("app.env.REDIS_URL=redis://{}", elsewhere.address());
    briefly(&[&url]).exits(3).says("never connected to the Redis that it was given");
}

#[test]
fn a_command_that_fails_or_hangs_is_named_with_the_end_of_its_log() {
    let shell =
        |key: &str, line: &str| format!("app.{key}=['sh', '-c', 'echo last words; {line}']");
    briefly(&[&shell("before", "exit 3")])
        .exits(4)
        .says("`app.before` exited with status 3")
        .says("| last words");
    briefly(&[&shell("command", "exit 1")])
        .exits(4)
        .says("exited with status 1")
        .says("| last words");
    briefly(&["app.command=['no-such-program']"]).exits(4).says("cannot start `no-such-program`");
    briefly(&[&shell("command", "sleep 60"), "app.timeout=1s"])
        .exits(4)
        .says("nothing listens on its PORT")
        .says("| last words");
    briefly(&["app.ready=/ready", "app.timeout=5s"]).exits(4).says("GET /ready gave status 404");
    briefly(&[&shell("verify", "exit 2")]).exits(3).says("neither 0 (right) nor 1 (wrong)");
    let crashing = format!("app.verify=[{:?}, '-c', '1 / 0']", python());
    briefly(&[&crashing]).exits(3).says("seems to have crashed").says("ZeroDivisionError");
    let piped = shell("verify", &format!("{} -c 1/0 2>&1 | cat", python().display()));
    briefly(&[&piped]).exits(3).says("exited with 0, but printed a stack trace");
    briefly(&[&shell("verify", "sleep 60"), "app.timeout=5s"])
        .exits(3)
        .says("`app.verify` did not end within");
    briefly(&["app.verify=['printf', \"\\u001b[31mred\\r::error::x\"]"])
        .exits(0)
        .says(r#""verify_output": "red ::error::x""#);
}

#[test]
fn a_request_has_its_body_and_headers_as_they_were_written() {
    let sandbox = Sandbox::new();
    let jobs = r#"request = 'post /orders/{key}/ship?by=é'
        body = '{"order": {key}, "note": "$(id) {unknown}"}'
        headers = { Idempotency-Key = 'job-{id}' }"#;
    run_in(&sandbox, &scenario("serve", jobs), &["warmup=0s", "duration=700ms"]).exits(0);
    let log = fs::read_to_string(sandbox.path(VARIANT_FOLDER).join("worker-0.log")).unwrap();
    let first: Value = serde_json::from_str(log.lines().next().unwrap()).unwrap();
    assert_eq!(first["path"], "/orders/0/ship?by=%C3%A9");
    assert_eq!(first["body"], r#"{"order": 0, "note": "$(id) {unknown}"}"#);
    assert_eq!(first["Content-Type"], "application/json");
    assert!(["job-0", "job-1"].contains(&first["Idempotency-Key"].as_str().unwrap()), "{first}");
}

/// The service, and a sleeper from `before`, each leave their session and their parent, and note their ids.
fn detached(sandbox: &Sandbox) -> [String; 2] {
    let (ids, script) = (sandbox.path("ids"), ORDERS.build().join("orders.py"));
    let detach = |line: String| {
        format!(r#"['setsid', '--fork', 'sh', '-c', 'echo $$ >>{}; exec {line}']"#, ids.display())
    };
    [
        format!(
            "app.command={}",
            detach(format!("{} {} serve", python().display(), script.display()))
        ),
        format!("app.before={}", detach("sleep 600".into())),
    ]
}

fn ids(sandbox: &Sandbox) -> Vec<i32> {
    fs::read_to_string(sandbox.path("ids"))
        .unwrap_or_default()
        .lines()
        .map(|id| id.parse().unwrap())
        .collect()
}

#[test]
fn a_pause_reaches_a_detached_process_and_none_outlives_the_run() {
    let sandbox = Sandbox::new();
    let [command, before] = detached(&sandbox);
    assert_ships_twice_under_a_pause(run_in(
        &sandbox,
        &scenario("serve", REQUEST),
        &[&command, &before, PAUSE],
    ));
    assert_eq!(ids(&sandbox).len(), 3);
    assert!(ids(&sandbox).into_iter().all(|id| process(id).is_none()));
    assert!(sandbox.has_no_temporary_folder());
}

#[test]
fn nor_does_one_outlive_a_harness_that_is_killed_during_the_pause() {
    let sandbox = Sandbox::new();
    let [command, before] = detached(&sandbox);
    let changes =
        [&command, &before, "duration=2m", "fault=[{ kind = 'pause', target = 'holder' }]"];
    let harness = sandbox
        .start(&scenario("serve", REQUEST), &changes.map(|change| ["--set", change]).concat());
    eventually("a paused instance", || {
        ids(&sandbox).into_iter().filter_map(process).find(|one| one.state == 'T')
    });
    harness.signal(Signal::KILL);
    eventually("its processes to go", || {
        ids(&sandbox).into_iter().all(|id| process(id).is_none()).then_some(())
    });
    eventually("its folders to go", || sandbox.has_no_temporary_folder().then_some(()));
}

#[test]
fn its_metrics_end_at_its_result() {
    let scenario = scenario("serve", &format!("{REQUEST}\nredeliver_after = '700ms'"));
    let (finished, pages) = scraped_run(&scenario, &["--set", PAUSE]);
    let (variant, last) = (&finished.exits(1).variants()[0], parse(pages.last().unwrap()));
    for (name, labels, value) in [
        ("jobs_total", &[("outcome", "succeeded")][..], &variant["jobs"]["succeeded"]),
        ("redeliveries_total", &[], &variant["jobs"]["redelivered"]),
        ("attempts_total", &[("outcome", "acquired")], &variant["acquired"]),
        ("wait_seconds_count", &[], &variant["wait_ms"]["count"]),
        ("hold_seconds_count", &[], &variant["hold_ms"]["count"]),
        ("violations_total", &[("invariant", "verified")], &variant["violations"]["verified"]),
    ] {
        assert!(last.sum(name, labels) > 0.0, "{name}");
        assert_eq!(Some(last.sum(name, labels)), value.as_f64(), "{name}");
    }
}
