//! A violation on real servers gets the cause that the run saw. `catalogue` has the common ones.

use crate::support::own_redis::OwnRedis;
use crate::support::{Sandbox, eventually};

#[test]
fn a_restart_of_the_users_own_redis_is_blamed_although_no_fault_ordered_it() {
    let mut redis = OwnRedis::start("redis-server", "", &[]);
    let scenario = "
        duration = '4s'
        lock = { driver = 'setnx', expiry = 'lease', options.retry_delay = '10ms' }
        load = { workers = 2, clients = 1, hang_ratio = 1 }";
    let sandbox = Sandbox::new();
    let run = sandbox.start(scenario, &["--redis", &format!("redis://{}", redis.address())]);
    let tries = || {
        let line: String =
            redis.ask::<redis::InfoDict>(0, "INFO commandstats").get("cmdstat_set")?;
        line.strip_prefix("calls=")?.split(',').next()?.parse::<u32>().ok()
    };
    eventually("a holder and a waiter", || tries().filter(|&calls| calls > 20));
    redis.server.restart();
    assert_eq!(run.finish().exits(1).causes("mutual_exclusion"), ["server_forgot"]);
}

#[test]
fn a_lock_that_comes_back_from_a_snapshot_is_blamed_on_the_snapshot() {
    let scenario = "
        duration = '3s'
        redis.config = { save = '1 1' }
        fault = [{ kind = 'crash', target = 'primary', at = '2500ms', for = '100ms' }]";
    assert_eq!(Sandbox::new().run(scenario, &[]).exits(1).causes("no_leak"), ["old_snapshot"]);
}
