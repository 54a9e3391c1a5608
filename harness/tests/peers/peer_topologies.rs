//! Each peer locks on every topology that it declares. A run passes only if no traffic bypassed
//! the links, so this also shows that it follows `address_map`.

use crate::support::Sandbox;

#[track_caller]
fn locks_on(driver: &str, topologies: &[&str]) {
    let scenario = format!(
        r#"
        duration = "1.5s"
        redis = {{ replicas = 1, proxy = true }}
        lock.driver = {driver:?}
        load = {{ workers = 1, clients = 6, keys = 5, hold = "5ms" }}
        gate.thresholds = ["acquired >= 6", "error_ratio <= 0"]
        matrix."redis.topology" = {topologies:?}
        "#
    );
    Sandbox::new().run(&scenario, &[]).exits(0);
}

#[test]
fn redisson_locks_on_each() {
    locks_on("redisson", &["replicated", "sentinel", "cluster"]);
}

#[test]
fn redis_py_locks_on_each() {
    locks_on("redis-py", &["replicated", "sentinel", "cluster"]);
}

#[test]
fn redsync_locks_on_each() {
    locks_on("redsync", &["replicated", "sentinel", "cluster", "quorum"]);
}

#[test]
fn redis_semaphore_locks_on_each() {
    locks_on("redis-semaphore", &["replicated", "sentinel", "cluster", "quorum"]);
}

#[test]
fn rslock_locks_on_each() {
    locks_on("rslock", &["replicated", "cluster", "quorum"]);
}

#[test]
fn node_redlock_locks_on_each() {
    locks_on("node-redlock", &["replicated", "sentinel", "cluster", "quorum"]);
}

#[test]
fn spring_integration_locks_on_each() {
    locks_on("spring-integration", &["replicated", "sentinel", "cluster"]);
}

#[test]
fn one_that_a_library_lacks_is_refused_by_name() {
    let scenario = "redis.topology = \"quorum\"\nlock.driver = \"redis-py\"";
    Sandbox::new().run(scenario, &[]).exits(2).says("does not run on the topology `quorum`");
}
