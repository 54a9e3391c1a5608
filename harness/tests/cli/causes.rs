//! What an operator does to the user's own Redis during a run is seen, although no fault ordered it.

use crate::support::own_redis::OwnRedis;
use crate::support::{Finished, Sandbox, eventually};

/// `act` is called once one client holds the lock and the other waits.
fn meeting(load: &str, act: impl FnOnce(&mut OwnRedis)) -> Finished {
    let mut redis = OwnRedis::start("redis-server", "", &[]);
    let scenario = format!(
        "duration = '5s'
        lock = {{ driver = 'setnx', expiry = 'lease', options.retry_delay = '10ms' }}
        load = {{ workers = 2, clients = 1, {load} }}"
    );
    let sandbox = Sandbox::new();
    let run = sandbox.start(&scenario, &["--redis", &format!("redis://{}", redis.address())]);
    let tries = || {
        let line: String =
            redis.ask::<redis::InfoDict>(0, "INFO commandstats").get("cmdstat_set")?;
        line.strip_prefix("calls=")?.split(',').next()?.parse::<u32>().ok()
    };
    eventually("a holder and a waiter", || tries().filter(|&calls| calls > 10));
    act(&mut redis);
    run.finish()
}

#[test]
fn a_restart_is_blamed_and_listed() {
    let finished = meeting("hang_ratio = 1", |redis| redis.server.restart()).exits(1);
    assert_eq!(finished.causes("mutual_exclusion"), ["server_forgot"]);
    let changes = &finished.variants()[0]["server_changes"];
    assert!(changes[0].as_str().unwrap().starts_with("Node 0 restarted at "), "{changes}");
}

#[test]
fn a_flush_is_blamed() {
    for flush in ["FLUSHALL", "FLUSHDB"] {
        let finished = meeting("hang_ratio = 1", |redis| redis.ask(0, flush)).exits(1);
        assert_eq!(finished.causes("mutual_exclusion"), ["server_forgot"], "{flush}");
    }
}

#[test]
fn a_released_lock_that_comes_back_is_blamed_on_the_snapshot() {
    let finished = meeting("hold = '1s', think = '1m'", |redis| {
        redis.ask::<()>(0, "SAVE");
        let saved: String = redis.keys(0).remove(0);
        let owner = || redis.ask::<Option<String>>(0, &format!("GET {saved}"));
        let first = owner();
        eventually("the second hold", || owner().filter(|owner| Some(owner) != first.as_ref()));
        eventually("its end", || owner().is_none().then_some(()));
        redis.server.restart();
    });
    assert_eq!(finished.exits(1).causes("no_leak"), ["old_snapshot"]);
}
