//! A scenario has a proxy only if something in it needs one, and then in all of its variants.

use serde_json::Value;

use crate::support::own_redis::OwnRedis;
use crate::support::{LOCKSTORM, Sandbox};

/// Runs the variant `plain` alone, beside one with this setting. Returns its result, and whether its
/// driver was told the server's own address.
fn plain_beside(setting: &str) -> (Value, bool) {
    let (server, sandbox) = (OwnRedis::start("redis-server", "", &[]), Sandbox::new());
    let scenario = format!(
        r#"
        duration = "300ms"
        lock = {{ driver.command = ["sh", "-c", "tee orders | '{LOCKSTORM}' worker setnx"], expiry = "lease" }}
        load = {{ workers = 1, clients = 1 }}
        gate.speed_only = true
        variant = [{{ name = "plain" }}, {{ name = "other", {setting} }}]
        "#
    );
    let more = ["--variant", "plain", "--redis", &format!("redis://{}", server.address())];
    let result = sandbox.run(&scenario, &more).exits(0).variants().remove(0);
    let orders = std::fs::read_to_string(sandbox.path("orders")).unwrap();
    (result, orders.contains(&format!("{:?}", server.address())))
}

#[test]
fn with_no_fault_on_a_link_workers_dial_the_server_and_commands_are_not_counted() {
    let (result, is_direct) = plain_beside("fault = [{ kind = 'pause', for = '10ms' }]");
    assert!(is_direct);
    assert!(result["commands"].is_null() && result["commands_per_acquire"].is_null());
}

#[test]
fn a_matrix_over_the_proxy_compares_a_run_with_it_and_one_without() {
    let sandbox = Sandbox::new();
    let scenario = "duration = '300ms'\nmatrix = { 'redis.proxy' = [false, true] }";
    let variants = sandbox.run(scenario, &[]).exits(0).variants();
    let are_counted = variants.iter().map(|variant| variant["commands"].is_number());
    assert_eq!(are_counted.collect::<Vec<_>>(), [false, true]);
    sandbox.lockstorm(&["check", "out"]).exits(0).says("commands/acquire");
}

#[test]
fn one_variant_that_needs_the_proxy_gives_it_to_the_others() {
    for setting in
        ["fault = [{ kind = 'reset' }]", "gate.thresholds = ['commands_per_acquire < 3']"]
    {
        let (result, is_direct) = plain_beside(setting);
        assert!(!is_direct, "{setting}");
        // A SET and a script, and perhaps a last pair for a grant that came after the end.
        let commands = result["commands_per_acquire"].as_f64().unwrap();
        assert!((2.0..=4.0).contains(&commands), "{setting}: {commands}");
    }
}
