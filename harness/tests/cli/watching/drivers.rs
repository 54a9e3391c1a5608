//! A watch sees what the harness's own history has, for each built-in driver and on each topology.

use lockstorm_model::history::{LockEvent, Note};
use lockstorm_model::scenario::DriverName;
use serde_json::Value;

use crate::support::application::Application;
use crate::support::eventually;
use crate::support::own_redis::{LOGIN, OwnRedis, reserve_port};
use crate::support::watching::{Watching, matches_the_history, sees_what_the_harness_saw};

const SERVER: &str = "redis-server";
const RIGHTS: &str = "~* &* +@all";
const QUICK_SYNC: &str = "repl-diskless-sync-delay 0";

fn await_replica(primary: &OwnRedis) {
    let is_online = || primary.ask::<String>(0, "INFO replication").contains("state=online");
    eventually("the replica", || is_online().then_some(()));
}

/// The watch misses the end of a hold, claims nothing of it, and finds a violation on the new primary.
fn follows(url: &str, [old, new]: [&OwnRedis; 2], key: &str, fail_over: impl FnOnce()) {
    let watching = Watching::start(url, &["--json"]);
    let mut before = Application::of(old);
    before.hold(key);
    assert!(before.acquire(key, "unseen", 300));
    fail_over();
    watching.await_notes(1, |note| *note == Note::GapEnded);
    let mut after = Application::of(new);
    after.await_expiry(key);
    assert!(!after.release(key, "unseen"));
    after.outlive(key);

    let result = &watching.stop().0.exits(1).variants()[0];
    assert_eq!([&result["acquired"], &result["violations"]["lease_kept"]], [4, 1], "{result}");
    // The old primary's end is a gap of its own, if a Sentinel has demoted it by now.
    let gaps = result["gaps"].as_array().unwrap();
    let is_of_old = |gap: &Value| gap["reason"].as_str().unwrap().starts_with(&old.address());
    assert!(gaps.len() == 1 || (gaps.len() == 2 && is_of_old(&gaps[1])), "{gaps:?}");
    assert_eq!(result["locks"][0]["risks"], serde_json::json!({}));
}

#[test]
fn each_drivers_grants_and_outlived_leases_are_those_of_its_history() {
    let drivers = Vec::from_iter(DriverName::all().filter(|one| !one.abilities().is_peer));
    for pair in drivers.chunks(2) {
        std::thread::scope(|scope| {
            pair.iter()
                .for_each(|&driver| _ = scope.spawn(move || sees_what_the_harness_saw(driver)))
        });
    }
}

#[test]
fn it_sees_the_same_through_a_sentinel_and_follows_its_failover() {
    let primary = OwnRedis::with_user(SERVER, QUICK_SYNC, RIGHTS);
    let config = format!("{QUICK_SYNC}\nreplicaof 127.0.0.1 {}", primary.port);
    let replica = OwnRedis::with_user(SERVER, &config, RIGHTS);
    await_replica(&primary);
    let config = format!("sentinel monitor orders 127.0.0.1 {} 1", primary.port);
    let sentinel = OwnRedis::start(SERVER, &config, &["--sentinel"]);
    let url = format!("redis+sentinel://{LOGIN}@{}/orders", sentinel.address());
    matches_the_history(&url, DriverName::Native, "watchdog");

    follows(&url, [&primary, &replica], "order:1", || {
        let mut connection = sentinel.connect(0).unwrap();
        let failover = redis::cmd("SENTINEL").arg("FAILOVER").arg("orders").clone();
        eventually("a replica that can take over", || failover.exec(&mut connection).ok());
    });
}

#[test]
fn a_primary_that_sentinels_have_replaced_is_read_until_it_steps_down() {
    let old = OwnRedis::start(SERVER, "", &[]);
    let new = OwnRedis::start(SERVER, "", &[]);
    let config = format!("sentinel monitor orders 127.0.0.1 {} 1", old.port);
    let sentinel = OwnRedis::start(SERVER, &config, &["--sentinel"]);
    let url = format!("redis+sentinel://{}/orders", sentinel.address());
    let watching = Watching::start(&url, &["--json"]);
    // Unlike a failover, this leaves it to the test when the old primary steps down.
    sentinel.ask::<()>(0, "SENTINEL REMOVE orders");
    sentinel.ask::<()>(0, &format!("SENTINEL MONITOR orders 127.0.0.1 {} 1", new.port));
    watching.await_notes(1, |note| *note == Note::GapEnded);
    Application::of(&old).outlive("order:1");
    Application::of(&new).hold("order:2");
    watching
        .await_notes(3, |note| matches!(note, Note::Lock { event: LockEvent::Ended { .. }, .. }));
    old.ask::<()>(0, &format!("REPLICAOF 127.0.0.1 {}", new.port));
    watching.await_notes(2, |note| *note == Note::GapEnded);

    let result = &watching.stop().0.exits(1).variants()[0];
    assert_eq!([&result["acquired"], &result["violations"]["lease_kept"]], [3, 1], "{result}");
    // The new primary may have had clients since the Sentinel was last asked.
    let [from, until] = ["from_ns", "until_ns"].map(|end| result["gaps"][0][end].as_u64().unwrap());
    assert!(until - from > 1_000_000_000, "{}", result["gaps"]);
}

#[test]
fn it_sees_the_same_on_a_cluster_and_follows_its_failover() {
    let buses = [(); 3].map(|()| reserve_port());
    let nodes = buses.each_ref().map(|(_, bus)| {
        let config = format!("{QUICK_SYNC}\ncluster-enabled yes\ncluster-port {bus}");
        OwnRedis::with_user(SERVER, &config, RIGHTS)
    });
    nodes[0].ask::<()>(0, "CLUSTER ADDSLOTSRANGE 0 8191");
    nodes[1].ask::<()>(0, "CLUSTER ADDSLOTSRANGE 8192 16383");
    for (one, other) in [(0, 1), (0, 2), (1, 2)] {
        let meet = format!("CLUSTER MEET 127.0.0.1 {} {}", nodes[other].port, buses[other].1);
        nodes[one].ask::<()>(0, &meet);
    }
    let serves = |node: &OwnRedis| node.ask::<String>(0, "CLUSTER INFO").contains("state:ok");
    eventually("the cluster", || nodes.iter().all(serves).then_some(()));
    nodes[2]
        .ask::<()>(0, &format!("CLUSTER REPLICATE {}", nodes[0].ask::<String>(0, "CLUSTER MYID")));
    await_replica(&nodes[0]);
    let url = format!("redis+cluster://{LOGIN}@{}", nodes[1].address());
    matches_the_history(&url, DriverName::Native, "lease");

    // The tag is for slot 3300, which the first node serves.
    follows(&url, [&nodes[0], &nodes[2]], "{b}:1", || nodes[2].ask(0, "CLUSTER FAILOVER"));
}
