//! `--redis` with a user's own Sentinel, Cluster or quorum.

use std::collections::HashMap;

use crate::support::own_redis::{LOGIN, OwnRedis, assert_no_password, reserve_port};
use crate::support::shards::together;
use crate::support::{Sandbox, eventually};

const SERVER: &str = "redis-server";
const RIGHTS: &str = "~*lockstorm:* &* +@all";

/// Forgotten locks stay for a minute unless they are removed, and no wait is shorter than the
/// latency unless it went around the links.
const LITTERING: &str = r#"
    duration = "1s"
    lock = { acquire = "try_lock", wait = "500ms", expiry = "lease", ttl = "60s" }
    load = { keys = 10_000, hold = "1ms", forget_ratio = 0.5 }
    fault = [{ kind = "latency", delay = "5ms" }]
    gate = { expect_violated = ["no_leak"], tolerate = ["bounded_wait"], thresholds = ["wait_p50 >= 10ms"] }
"#;

fn addresses(servers: &[OwnRedis]) -> String {
    servers.iter().map(OwnRedis::address).collect::<Vec<_>>().join(",")
}

#[track_caller]
fn runs_and_cleans_up(url: &str, more: &[&str], primaries: &[OwnRedis], database: u8) {
    let sandbox = Sandbox::new();
    let finished = sandbox.run(LITTERING, &[&["--redis", url], more].concat()).exits(0);
    assert_no_password(&sandbox, &finished);
    let shard = |(shard, out)| {
        let run = ["run", "scenario.toml", "--redis", url, "--shard", shard, "--out", out];
        sandbox.command(&[&run[..], &["--set", "load.hold=40ms"], more].concat())
    };
    together([("0/2", "shards/0"), ("1/2", "shards/1")].map(shard), 0);
    sandbox.lockstorm(&["check", "shards"]).exits(0);
    for primary in primaries {
        assert!(primary.ask::<String>(0, "INFO commandstats").contains("cmdstat_evalsha"));
        assert!(primary.keys(database).is_empty());
    }
}

#[test]
fn the_primary_is_found_through_a_sentinel() {
    let primary = [OwnRedis::with_user(SERVER, "repl-diskless-sync-delay 0", RIGHTS)];
    let port = primary[0].port;
    let _replica = OwnRedis::with_user(SERVER, &format!("replicaof 127.0.0.1 {port}"), RIGHTS);
    let acknowledges = || {
        let mut write = redis::pipe();
        write.cmd("FLUSHDB").ignore().cmd("WAIT").arg(1).arg(100);
        write.query::<(u8,)>(&mut primary[0].connect(0).unwrap()).unwrap() == (1,)
    };
    eventually("the replica", || acknowledges().then_some(()));
    let config = format!("sentinel monitor orders 127.0.0.1 {port} 1");
    let sentinel = OwnRedis::start(SERVER, &config, &["--sentinel"]);
    eventually("the Sentinel to know the replica", || {
        let state: HashMap<String, String> = sentinel.ask(0, "SENTINEL MASTER orders");
        (state["num-slaves"] == "1").then_some(())
    });
    // One of the Sentinels is down.
    let (_reserved, dead) = reserve_port();
    let url = format!("redis+sentinel://{LOGIN}@127.0.0.1:{dead},{}", sentinel.address());

    runs_and_cleans_up(&format!("{url}/orders/2"), &[], &primary, 2);
    let url = format!("redis+sentinel://app:wrong@{}/orders", sentinel.address());
    Sandbox::new().run(LITTERING, &["--redis", &url]).exits(2).says("refuses the user");
    let url = format!("redis+sentinel://{}/typo", sentinel.address());
    Sandbox::new().run(LITTERING, &["--redis", &url]).exits(2).says("has no primary `typo`");
}

#[test]
fn every_shard_is_found_from_one_node_of_a_cluster() {
    let buses = [reserve_port(), reserve_port()];
    let nodes = buses.each_ref().map(|(_, bus)| {
        OwnRedis::with_user(SERVER, &format!("cluster-enabled yes\ncluster-port {bus}"), RIGHTS)
    });
    nodes[0].ask::<()>(0, "CLUSTER ADDSLOTSRANGE 0 8191");
    nodes[1].ask::<()>(0, "CLUSTER ADDSLOTSRANGE 8192 16383");
    nodes[0].ask::<()>(0, &format!("CLUSTER MEET 127.0.0.1 {} {}", nodes[1].port, buses[1].1));
    let serves = |node: &OwnRedis| node.ask::<String>(0, "CLUSTER INFO").contains("state:ok");
    eventually("the cluster", || nodes.iter().all(serves).then_some(()));
    let url = format!("redis+cluster://{LOGIN}@{}", nodes[1].address());

    runs_and_cleans_up(&url, &["--set", "load.clients=8"], &nodes, 0);
    let run = |more: &[&str]| Sandbox::new().run(LITTERING, more).exits(2);
    run(&["--redis", &nodes[0].url(0)]).says("redis+cluster://");
    run(&["--redis", &nodes[0].url(2)]).says("redis+cluster://");
    let on_replica = ["--set", "redis.topology=cluster", "--set", "fault.0.target=replica"];
    run(&[&["--redis", &url], &on_replica[..]].concat()).says("has no target");
}

#[test]
fn redlock_runs_on_a_quorum() {
    let nodes = [(); 3].map(|()| OwnRedis::with_user(SERVER, "", RIGHTS));
    let url = format!("redis+quorum://{LOGIN}@{}/1", addresses(&nodes));
    runs_and_cleans_up(&url, &["--set", "lock.driver=redlock"], &nodes, 1);
}

#[test]
fn a_url_for_another_kind_of_server_is_told_the_right_scheme() {
    let primary = OwnRedis::with_user(SERVER, "", RIGHTS);
    let config = format!("sentinel monitor orders 127.0.0.1 {} 1", primary.port);
    let sentinel = OwnRedis::start(SERVER, &config, &["--sentinel"]);
    let run = |url: &str| Sandbox::new().run(LITTERING, &["--redis", url]).exits(2);
    let (at_sentinel, at_primary) = (sentinel.address(), primary.address());
    for url in [
        format!("redis://{at_sentinel}"),
        format!("redis://{at_sentinel}/2"),
        format!("redis://{LOGIN}@{at_sentinel}"),
        format!("redis+cluster://{at_sentinel}"),
        format!("redis+quorum://{at_primary},{at_sentinel}"),
    ] {
        run(&url).says("is a Sentinel. Start the URL with redis+sentinel://").says("`orders`");
    }
    run(&format!("redis+cluster://{at_primary}")).says("Start the URL with redis://");
    run(&format!("redis+sentinel://{at_primary}/orders")).says("Start the URL with redis://");
    run(&primary.url(99)).says("refuses the database");
}
