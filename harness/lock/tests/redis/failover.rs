//! A replica takes over, because an operator says so or because its primary has died.

use std::time::Instant;

use futures_util::future::join_all;
use lockstorm_lock::{Error, Locks, Servers};

use crate::support::*;

/// Takes and releases locks while `fail_over` makes `next` the primary. Whatever a caller is told must
/// by then be true on `next`, or two could hold a lock there, or none.
async fn fail_over_under_load(locks: &Locks, next: &Server, fail_over: impl Future<Output = ()>) {
    // KEYS is answered by a replica of a cluster too. A promotion closes connections, once.
    let next_has = |name: &str| {
        let keys = || next.try_call::<Vec<String>>(&format!("KEYS {name}"));
        !keys().or_else(|_| keys()).unwrap().is_empty()
    };
    let kept = hold(locks, "{job}:kept").await;
    let cycle = async |number: u64| {
        tokio::time::sleep(ms(25 * number)).await;
        let name = format!("{{job}}:{number}");
        let guard = hold(locks, &name).await;
        assert!(next_has(&name), "{name} was granted on the old primary alone");
        tokio::time::sleep(ms(300)).await;
        assert_eq!(guard.release().await, Ok(()));
        assert!(!next_has(&name), "{name} was released on the old primary alone");
    };
    let fail_over = async {
        tokio::time::sleep(ms(500)).await;
        fail_over.await;
    };
    tokio::join!(join_all((0..160).map(cycle)), fail_over);
    assert!(next.call::<String>("INFO replication").contains("role:master"));
    assert_eq!(soon(kept.extend(ms(60_000))).await, Ok(()));
    assert!(next.call::<i64>("PTTL {job}:kept") > 30_000);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_planned_sentinel_failover_gives_no_second_holder_and_leaves_no_lock_taken() {
    for replicas in [1, 2] {
        let primary = Server::start();
        let next = replica_through(&primary, primary.port, "replica-priority 1").await;
        let _other = if replicas > 1 { Some(replica_of(&primary).await) } else { None };
        let sentinels = sentinels(&primary.address(), 3, replicas).await;
        // The client's one Sentinel does not lead the failover, so it is the last to know.
        let locks = through_sentinels(&sentinels[..1]).connect().await.unwrap();
        let fail_over = async { sentinels[1].run("SENTINEL FAILOVER locks") };
        fail_over_under_load(&locks, &next, fail_over).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_planned_cluster_failover_gives_no_second_holder_and_leaves_no_lock_taken() {
    for command in ["CLUSTER FAILOVER", "CLUSTER FAILOVER TAKEOVER"] {
        let nodes = [(); 4].map(|()| cluster_node());
        form_cluster(&nodes).await;
        let locks = through_cluster(&nodes[0]).connect().await.unwrap();
        fail_over_under_load(&locks, &nodes[2], async { nodes[2].run(command) }).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_host_name_that_moves_gives_no_second_holder_though_the_old_primary_stays_writable() {
    let primary = Server::start();
    let (next, _other) = (replica_of(&primary).await, replica_of(&primary).await);
    let name = Proxy::to(&primary).await;
    let fail_over = async {
        next.run("REPLICAOF NO ONE");
        tokio::time::sleep(ms(1000)).await;
        name.move_to(&next);
    };
    fail_over_under_load(&name.client(&primary).await, &next, fail_over).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_client_follows_a_host_name_that_moves_after_it_has_done_without_the_replica() {
    let primary = Server::start();
    let (next, name) = (replica_of(&primary).await, Proxy::to(&primary).await);
    let locks = name.client(&primary).await;
    next.run("REPLICAOF NO ONE");
    let guard = hold(&locks, "job").await;
    name.move_to(&next);
    soon(guard.lost()).await;
    let _again = hold(&locks, "job").await;
    assert!(next.has("job"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_replica_that_has_just_synced_does_not_stand_in_for_the_one_that_is_promoted() {
    let primary = Server::start();
    let (next, name) = (replica_of(&primary).await, Proxy::to(&primary).await);
    let mut newcomer = None;
    let fail_over = async {
        newcomer = Some(replica_of(&primary).await);
        next.run("REPLICAOF NO ONE");
        tokio::time::sleep(ms(1000)).await;
        name.move_to(&next);
    };
    fail_over_under_load(&name.client(&primary).await, &next, fail_over).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_client_that_starts_while_a_host_name_is_moving_waits_like_the_others() {
    let primary = Server::start();
    let (next, name) = (replica_of(&primary).await, Proxy::to(&primary).await);
    let _earlier = name.client(&primary).await;
    until("it has shared its count", || primary.has("lockstorm:replicas:")).await;
    next.run("REPLICAOF NO ONE");
    let waiter = wait_for(&name.client(&primary).await, "job");
    tokio::time::sleep(ms(1000)).await;
    name.move_to(&next);
    let _guard = waiter.await.unwrap();
    assert!(next.has("job"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_new_primary_grants_within_five_seconds_though_its_other_replica_must_sync_anew() {
    let primary = Server::start();
    let config = "replica-priority 1\nrepl-diskless-sync-delay 30";
    let (next, _other) =
        (replica_through(&primary, primary.port, config).await, replica_of(&primary).await);
    let sentinels = sentinels(&primary.address(), 1, 2).await;
    let locks = through_sentinels(&sentinels).connect().await.unwrap();
    sentinels[0].run("SENTINEL FAILOVER locks");
    // What the other replica gets from the old primary after the promotion forces a full sync.
    until("the Sentinel names the replica", || {
        primary.run("INCR written");
        sentinels[0].call::<(String, u16)>("SENTINEL GET-MASTER-ADDR-BY-NAME locks").1 == next.port
    })
    .await;
    let began = Instant::now();
    let _guard = hold(&locks, "job").await;
    assert!(began.elapsed() < ms(5000));
}

#[tokio::test]
async fn a_demoted_primary_at_a_fixed_address_is_dialed_about_once_a_second() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    let locks = proxy.client(&server).await;
    server.run(&format!("REPLICAOF 127.0.0.1 {}", server.port));
    let (waiter, began) = (wait_for(&locks, "job"), Instant::now());
    until("it has dialed a few times", || proxy.count("HELLO") > 8).await;
    assert!(began.elapsed() > ms(2000));
    server.run("REPLICAOF NO ONE");
    assert_eq!(waiter.await.unwrap().release().await, Ok(()));
}

#[tokio::test]
async fn a_hold_and_its_waiter_follow_the_sentinels_when_the_primary_dies() {
    let mut primary = Server::start();
    let _replica = replica_of(&primary).await;
    let mut sentinels = sentinels(&primary.address(), 1, 1).await;
    sentinels.insert(0, Server::start());
    sentinels[0].kill();
    let typo = Servers::Sentinel {
        sentinels: sentinels.iter().map(Server::info).collect(),
        service: "typo".into(),
        primary: Default::default(),
    };
    let outcome = Locks::builder(typo).connect().await;
    assert!(matches!(outcome, Err(Error::Invalid(cause)) if cause.contains("\"typo\"")));

    let guard = hold(&through_sentinels(&sentinels).connect().await.unwrap(), "job").await;
    let waiter = wait_for(&through_sentinels(&sentinels).connect().await.unwrap(), "job");
    primary.kill();
    sentinels[1].run("SENTINEL FAILOVER locks");
    let named = || sentinels[1].call::<(String, u16)>("SENTINEL GET-MASTER-ADDR-BY-NAME locks").1;
    until("the Sentinel names the replica", || named() != primary.port).await;

    let (token, began) = (guard.token(), Instant::now());
    assert_eq!(soon(guard.extend(ms(60_000))).await, Ok(()));
    assert_eq!(guard.release().await, Ok(()));
    assert!(waiter.await.unwrap().token() > token);
    assert!(began.elapsed() < ms(5000));
}

#[tokio::test]
async fn a_hold_follows_the_cluster_when_its_primary_dies() {
    let mut nodes = [(); 3].map(|()| cluster_node());
    form_cluster(&nodes).await;
    let locks = through_cluster(&nodes[0]).connect().await.unwrap();
    let guard = hold(&locks, "job").await;

    nodes[0].kill();
    nodes[2].run("CLUSTER FAILOVER TAKEOVER");
    let began = Instant::now();
    assert_eq!(soon(guard.release()).await, Ok(()));
    assert_eq!(hold(&locks, "job").await.release().await, Ok(()));
    assert!(began.elapsed() < ms(5000));
}
