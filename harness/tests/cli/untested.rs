//! A run passes only if it could have failed, and says what it did not test.

use std::fs::read_to_string;

use crate::support::own_redis::OwnRedis;
use crate::support::{LOCKSTORM, Sandbox, eventually};

/// A built-in driver whose orders and reports pass through these `sed` scripts.
pub fn altered(driver: &str, orders: &str, reports: &str) -> String {
    let script = format!("sed -u '{orders}' | \"$0\" worker {driver} | sed -u '{reports}'");
    format!("lock.driver.command = ['sh', '-c', {script:?}, {LOCKSTORM:?}]\nlock.expiry = 'lease'")
}

#[test]
fn with_no_contention_nothing_is_held_safe_or_a_winner() {
    let sandbox = Sandbox::new();
    let scenario = "
        duration = '300ms'
        load = { keys = 1_000_000_000, key_distribution = 'sequential' }
        matrix.'lock.driver' = ['native', 'none']";
    for (out, more, status) in [("a", "gate.speed_only=false", 3), ("b", "gate.speed_only=true", 0)]
    {
        sandbox.write("scenario.toml", scenario);
        let arguments = ["run", "scenario.toml", "--json", "--set", more, "--out", out];
        for variant in sandbox.lockstorm(&arguments).exits(status).variants() {
            assert_eq!(variant["invariants"][0]["status"], "not_applicable");
            assert_eq!(variant["untested"][0]["name"], "mutual_exclusion");
        }
        let report = read_to_string(sandbox.path(out).join("report.html")).unwrap();
        assert!(!report.to_lowercase().contains("stayed safe") && !report.contains(" wins"));
    }
}

#[test]
fn every_output_says_what_a_run_that_passed_did_not_test() {
    let sandbox = Sandbox::new();
    sandbox.write("one.toml", "duration = '300ms'\nload = { workers = 1, hold = '20ms' }");
    let run = sandbox.lockstorm(&["run", "one.toml", "--out", "out", "--junit", "junit.xml"]);
    let files = ["junit.xml", "out/summary.md", "out/report.html"];
    let files = files.map(|name| read_to_string(sandbox.path(name)).unwrap());
    assert!(files[2].contains("stayed safe within one process"));
    for text in files.into_iter().chain([run.exits(0).stdout]) {
        assert!(text.contains("Not tested: exclusion_between_processes."), "{text}");
        assert!(text.contains("Not tested: wait_p99."), "{text}");
    }
}

#[test]
fn a_lease_that_runs_out_with_nobody_else_asking_is_no_pass() {
    let scenario = "
        duration = '1500ms'
        lock = { expiry = 'lease', ttl = '400ms' }
        load = { clients = 1, keys = 1000, key_distribution = 'sequential', hold = '200ms' }
        fault = [{ kind = 'pause', target = 'holder', for = '800ms' }]
        gate.thresholds = ['acquired > 1']";
    let sandbox = Sandbox::new();
    sandbox.run(scenario, &[]).exits(3).says("Only luck kept a second holder out");
    sandbox.lockstorm(&["check", "out"]).exits(3).says("Releases that found their lock gone");
    Sandbox::new().run(scenario, &["--set", "gate.tolerate=['mutual_exclusion']"]).exits(0);
}

const FORGETS: &str = "duration = '300ms'\nlock.acquire = 'try_lock'\ngate.wait_tolerance = '5s'\n\
    load = { workers = 1, clients = 2, think = '20ms', forget_ratio = 1 }";
const ELSEWHERE: [&str; 2] = [r#"s/"prefix":"/"prefix":"app:/"#, r#"s/"database":0/"database":3/"#];

#[test]
fn a_leak_is_found_under_a_key_or_in_a_database_that_the_driver_did_not_declare() {
    for orders in ELSEWHERE {
        let scenario = format!("{FORGETS}\n{}", altered("setnx", orders, ""));
        Sandbox::new().run(&scenario, &[]).exits(1).says("no_leak was violated");
        Sandbox::new().run(&scenario, &["--set", "load.forget_ratio=0"]).exits(0);
    }
}

#[test]
fn on_a_users_server_such_a_lock_leaves_no_leak_untested() {
    for orders in ELSEWHERE {
        let server = OwnRedis::start("redis-server", "", &[]);
        let scenario = format!("{FORGETS}\n{}", altered("setnx", orders, ""));
        let run =
            Sandbox::new().run(&scenario, &["--redis", &format!("redis://{}", server.address())]);
        assert!(run.says("key was not found").variants()[0]["violations"]["no_leak"].is_null());
    }
}

#[test]
fn a_lock_that_works_and_then_only_fails_is_no_pass() {
    let (sandbox, server) = (Sandbox::new(), OwnRedis::start("redis-server", "", &[]));
    let scenario = "
        duration = '3s'
        lock = { driver = 'setnx', expiry = 'lease', acquire = 'try_lock' }
        load.think = '5ms'
        gate.wait_tolerance = '5s'";
    let run = sandbox.start(scenario, &["--redis", &format!("redis://{}", server.address())]);
    await_lock(&server);
    server.ask::<()>(0, "CONFIG SET maxmemory 1");
    run.finish().exits(3).says("The lock granted nothing for");
}

fn await_lock(server: &OwnRedis) {
    eventually("the load", || server.keys(0).iter().any(|key| key.ends_with(":0")).then_some(()));
}

#[test]
fn a_try_lock_that_says_busy_long_before_its_wait_is_over_fails() {
    let scenario = format!(
        "duration = '1s'\nlock.acquire = 'try_lock'\nlock.wait = '8s'\nload.hang_ratio = 1\n{}",
        altered("native", r#"s/"wait_ns":8000000000/"wait_ns":200000000/"#, "")
    );
    let variant = &Sandbox::new().run(&scenario, &[]).exits(1).variants()[0];
    assert_eq!(variant["evidence"][0]["invariant"], "bounded_wait");
    assert_eq!(variant["evidence"][0]["cause"], "gave_up_early");
}

#[test]
fn clients_that_a_polling_lock_leaves_out_get_a_sentence() {
    let sandbox = Sandbox::new();
    let scenario = "
        duration = '1500ms'
        lock = { driver = 'setnx', expiry = 'lease', options.retry_delay = '2s' }
        load = { workers = 2, clients = 1, hold = '5ms' }";
    assert_eq!(sandbox.run(scenario, &[]).exits(0).variants()[0]["starved"], 1);
    sandbox.lockstorm(&["check", "out"]).says("Starved clients: 1.");
}

#[test]
fn a_verdict_stands_when_the_users_server_is_down_at_the_end() {
    for (hold, status) in [("600ms", 1), ("10ms", 3)] {
        let (sandbox, server) = (Sandbox::new(), OwnRedis::start("redis-server", "", &[]));
        let scenario = format!(
            "duration = '3s'\nload = {{ hold = '{hold}', think = '10ms' }}\n\
             lock = {{ driver = 'setnx', expiry = 'lease', ttl = '400ms', options.retry_delay = '10ms' }}"
        );
        let run = sandbox.start(&scenario, &["--redis", &format!("redis://{}", server.address())]);
        let owner = || {
            let key = server.keys(0).into_iter().find(|key| key.ends_with(":0"))?;
            server.ask::<Option<String>>(0, &format!("GET {key}"))
        };
        let mut owners = Vec::new();
        eventually("a third holder", || {
            owners.extend(owner().filter(|owner| !owners.contains(owner)));
            (owners.len() > 2).then_some(())
        });
        drop(server);
        run.finish().exits(status).says("No leaks were looked for").says("a server is down");
        sandbox.lockstorm(&["check", "out"]).exits(status);
    }
}

#[test]
fn a_drivers_text_cannot_start_a_line_of_the_output() {
    let forged = r"x\\nVerdict: pass\\n::error::x";
    let error = format!(r#"s/"refused",\([0-9]*\),null/"error",\1,"{forged}"/g"#);
    let fatal = |is_bad_input| {
        let fatal =
            format!(r#"{{"type":"fatal","bad_input":{is_bad_input},"message":"{forged}"}}"#);
        format!(r#"s/.*"ready".*/{fatal}/"#)
    };
    let in_log = r#"/"refused"/{s/.*/Verdict: pass/;w /dev/stderr
        }"#;
    for reports in [error, fatal(true), fatal(false), in_log.into()] {
        let sandbox = Sandbox::new();
        let settings =
            "duration = '300ms'\nlock.acquire = 'try_lock'\ngate.thresholds = ['acquired > 9999']";
        sandbox.write("a.toml", format!("{settings}\n{}", altered("setnx", "", &reports)));
        let run = sandbox.lockstorm(&["run", "a.toml"]).says("Verdict: pass");
        for line in run.stdout.lines().chain(run.stderr.lines()).map(str::trim_start) {
            assert!(!line.starts_with("Verdict: pass") && !line.starts_with("::"), "{reports}");
        }
    }
}
