//! When the machine has no room or no time for a run, the run says so, and does not judge the lock.

use std::io::Read;
use std::net::TcpStream;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::support::processes::Started;
use crate::support::{LOCKSTORM, Sandbox, VARIANT_FOLDER, eventually};

const OPEN_FILES: usize = 150;
const OUT_OF_FILES: &str = "ran out of open files, of which it may have 150. Raise `ulimit -Hn`";
const FULL: &str = "A server reached its `maxclients`";

fn start_with_few_files(sandbox: &Sandbox, scenario: &str) -> Started {
    sandbox.write("scenario.toml", scenario);
    let script = format!("ulimit -n {OPEN_FILES} && exec \"$0\" run scenario.toml --out out");
    let mut command = sandbox.program("sh", &["-c", &script, LOCKSTORM]);
    Started::new(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()))
}

fn await_load(sandbox: &Sandbox) {
    let history = sandbox.path(VARIANT_FOLDER).join("history.jsonl.zst");
    eventually("the load", || history.exists().then_some(()));
}

fn crowd(address: &str) -> Vec<TcpStream> {
    (0..OPEN_FILES).map_while(|_| TcpStream::connect(address).ok()).collect()
}

/// Returns once the server has turned a connection away.
fn overfill(port: u16) -> Vec<TcpStream> {
    let mut crowd = crowd(&format!("127.0.0.1:{port}"));
    let mut refusal = String::new();
    crowd.last_mut().unwrap().read_to_string(&mut refusal).unwrap();
    assert!(refusal.contains("max number of clients"), "{refusal}");
    crowd
}

fn start_crowded(sandbox: &Sandbox, setting: &str) -> (Started, impl Sized + use<>) {
    let run = start_with_few_files(sandbox, &format!("duration = '3s'\n{setting}"));
    await_load(sandbox);
    let port = sandbox.server_port();
    let mut server = redis::Client::open(("127.0.0.1", port)).unwrap().get_connection().unwrap();
    // One that closed after the crowd had come would leave a place free.
    eventually("the harness to close all of its connections but the monitor's", || {
        let clients: String = redis::cmd("CLIENT").arg("LIST").query(&mut server).unwrap();
        (clients.contains("cmd=eval") && clients.matches("cmd=info").count() == 1).then_some(())
    });
    (run, (server, overfill(port)))
}

#[track_caller]
fn assert_void(sandbox: &Sandbox, run: Started, reason: &str) {
    run.finish().exits(3).says(reason);
    assert!(sandbox.saved_result()["scenarios"][0]["variants"][0]["violations"] == json!({}));
    sandbox.lockstorm(&["check", "out"]).exits(3).says(reason);
}

#[test]
fn a_proxy_with_no_file_for_a_connection_stops_the_run() {
    let sandbox = Sandbox::new();
    let scenario = format!(
        r#"
        duration = "30s"
        redis.proxy = true
        lock.driver.command = ["sh", "-c", "tee orders | '{LOCKSTORM}' worker native"]
        load = {{ workers = 1, clients = 1 }}
        "#
    );
    let run = start_with_few_files(&sandbox, &scenario);
    await_load(&sandbox);
    let orders = std::fs::read_to_string(sandbox.path("orders")).unwrap();
    let setup: serde_json::Value = serde_json::from_str(orders.lines().next().unwrap()).unwrap();
    let _crowd = crowd(setup["redis"]["addresses"][0].as_str().unwrap());
    assert_void(&sandbox, run, OUT_OF_FILES);
}

#[test]
fn servers_that_need_more_files_than_there_are_name_the_limit() {
    for primaries in 4..=6 {
        let scenario = format!(
            "redis = {{ topology = 'cluster', primaries = {primaries}, replicas = 0, proxy = true }}"
        );
        let sandbox = Sandbox::new();
        start_with_few_files(&sandbox, &scenario).finish().exits(4).says(OUT_OF_FILES);
        assert!(sandbox.has_no_temporary_folder());
    }
}

#[test]
fn a_worker_whose_client_ran_out_of_files_stops_the_run() {
    let sandbox = Sandbox::new();
    let scenario = format!(
        r#"
        duration = "30s"
        load = {{ workers = 1, clients = 2 }}
        [lock]
        acquire = "try_lock"
        driver.command = ["sh", "-c", """'{LOCKSTORM}' worker native | \
            sed -u 's/"refused"/"error","Too many open files"/'"""]
        "#
    );
    let run = start_with_few_files(&sandbox, &scenario);
    assert_void(&sandbox, run, &format!("A worker {OUT_OF_FILES}"));
}

#[test]
fn so_does_one_that_has_used_up_its_files_and_says_nothing() {
    let sandbox = Sandbox::new();
    let scenario = format!(
        r#"
        duration = "30s"
        lock.driver.command = ["bash", "-c", """for n in $(seq 20 {}); do eval "exec $n</dev/null"; done
            exec '{LOCKSTORM}' worker native"""]
        "#,
        OPEN_FILES - 1
    );
    let run = start_with_few_files(&sandbox, &scenario);
    assert_void(&sandbox, run, &format!("A worker {OUT_OF_FILES}"));
}

#[test]
fn a_server_that_is_full_or_was_voids_the_run() {
    for (setting, stays_full) in [
        ("", true),
        ("", false),
        ("redis.config.maxclients = 5000", false),
        ("fault = [{ kind = 'crash', target = 'primary', at = '2500ms', for = '10ms' }]", false),
    ] {
        let sandbox = Sandbox::new();
        let (run, crowd) = start_crowded(&sandbox, setting);
        let _crowd = stays_full.then_some(crowd);
        assert_void(&sandbox, run, FULL);
    }
}

#[test]
fn a_scenario_may_lower_maxclients_to_see_what_a_full_server_does() {
    for (stays_full, no_leak) in [(false, json!(0)), (true, json!(null))] {
        let sandbox = Sandbox::new();
        let (run, crowd) = start_crowded(&sandbox, "redis.config.maxclients = 50");
        let _crowd = stays_full.then_some(crowd);
        run.finish().exits(0);
        assert_eq!(
            sandbox.saved_result()["scenarios"][0]["variants"][0]["violations"]["no_leak"],
            no_leak
        );
    }
}

#[test]
fn a_sentinel_that_was_full_voids_the_run() {
    let sandbox = Sandbox::new();
    let run = start_with_few_files(&sandbox, "duration = '3s'\nredis.topology = 'sentinel'");
    await_load(&sandbox);
    drop(overfill(sandbox.port_of("sentinel-0")));
    assert_void(&sandbox, run, FULL);
}

#[test]
fn a_server_with_no_room_for_the_workers_is_named() {
    Sandbox::new().run("redis.config.maxclients = 2\nload.workers = 4", &[]).exits(4).says(FULL);
}

#[test]
fn a_server_that_could_not_write_to_its_folder_voids_the_run() {
    let sandbox = Sandbox::new();
    let run = sandbox.start("duration = '2s'", &[]);
    await_load(&sandbox);
    let client = redis::Client::open(("127.0.0.1", sandbox.server_port())).unwrap();
    let mut server = client.get_connection().unwrap();
    let info: redis::InfoDict = redis::cmd("INFO").query(&mut server).unwrap();
    let folder = std::fs::read_dir(sandbox.path("tmp")).unwrap().next().unwrap().unwrap().path();
    let snapshot = format!("temp-{}.rdb", info.get::<u32>("process_id").unwrap());
    std::os::unix::fs::symlink("/dev/full", folder.join(snapshot)).unwrap();
    redis::cmd("SAVE").exec(&mut server).unwrap_err();
    assert_void(&sandbox, run, "was full, so a server could not write there");
}

#[test]
fn a_stall_is_seen_however_short_the_lease_that_it_outlasts() {
    let sandbox = Sandbox::new();
    let scenario = "
        duration = '2s'
        lock = { driver = 'setnx', expiry = 'lease', ttl = '30ms', options.retry_delay = '5ms' }
        load.hold = '1ms'
        gate.tolerate = ['mutual_exclusion', 'no_lost_update', 'loss_reported']";
    let run = sandbox.start(scenario, &[]);
    await_load(&sandbox);
    run.signal(Signal::STOP);
    std::thread::sleep(Duration::from_millis(50));
    run.signal(Signal::CONT);
    run.finish().exits(3).says("The whole machine stalled");
}
