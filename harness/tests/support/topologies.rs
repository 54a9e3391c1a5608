//! What must hold of the topologies on any release of Redis.

use super::Sandbox;

/// A server that was not ready would give errors, and a bypass would make the run inconclusive.
pub fn serve_from_the_first_attempt(program: &str) {
    let scenario = r#"
        duration = "500ms"
        lock = { acquire = "try_lock", wait = "5s" }
        load = { keys = 50, think = "5ms" }
        gate.thresholds = ["error_ratio <= 0", "keys_left <= 0"]
        variant = [
            { name = "replicated", redis.topology = "replicated" },
            { name = "sentinel", redis.topology = "sentinel" },
            { name = "cluster", redis = { topology = "cluster", replicas = 1 } },
            { name = "one shard", redis = { topology = "cluster", primaries = 1, replicas = 0 } },
            { name = "quorum", redis.topology = "quorum", lock.driver = "redlock" },
        ]
    "#;
    for proxy in [true, false] {
        let setting = format!("redis.proxy={proxy}");
        let more = ["--redis-server", program, "--jobs", "3", "--set", &setting];
        for result in Sandbox::new().run(scenario, &more).exits(0).variants() {
            assert_eq!(result["violations"]["no_leak"], 0, "{}", result["name"]);
            assert_eq!(result["commands_per_acquire"].is_number(), proxy, "{}", result["name"]);
        }
    }
}
