//! Replicas that acknowledge, stall, come and go.

use std::process::{Command, Stdio};

use lockstorm_lock::{Builder, Error, Locks, Options};

use crate::support::*;

async fn pair(builder: impl Fn() -> Builder) -> [Locks; 2] {
    [builder().connect().await.unwrap(), builder().connect().await.unwrap()]
}

/// Long enough for a client to do without a replica, if it were going to.
async fn assert_grants_nothing(locks: &Locks) {
    let outcome = locks.try_lock("{job}:new", ms(6000), Options::default()).await;
    assert!(
        matches!(&outcome, Err(Error::Unavailable(cause)) if cause.contains("`replicas`")),
        "{outcome:?}"
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_grant_and_a_release_are_on_every_replica_before_their_caller_hears_of_them() {
    let primary = Server::start();
    let replicas = [replica_of(&primary).await, replica_of(&primary).await];
    let [one, other] = pair(|| primary.builder()).await;
    let guard = hold(&one, "job").await;
    assert!(replicas.iter().all(|replica| replica.has("job")));
    let waiter = wait_for(&other, "job");
    primary.until_queued("job", 1).await;
    drop(guard);
    let next = waiter.await.unwrap();
    let owners = |server: &Server| server.call::<Vec<String>>("HKEYS job");
    assert!(replicas.iter().all(|replica| owners(replica) == owners(&primary)));
    next.release().await.unwrap();
    assert!(!replicas.iter().any(|replica| replica.has("job")));
    crate::order::contend(&[one, other]).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_backup_and_a_first_sync_stall_nothing_and_the_new_replica_is_then_counted() {
    let primary = Server::with("repl-diskless-sync-delay 2");
    let clients = pair(|| primary.builder()).await;
    let (held, traffic) = (hold(&clients[0], "held").await, Traffic::start(&clients, "job").await);

    let mut backup = Command::new("redis-cli");
    backup.args(["-p", &primary.port.to_string(), "--rdb", "-"]);
    let mut backup = backup.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    until("the backup waits", || primary.call::<String>("INFO").contains("connected_slaves:1"))
        .await;
    let late = primary.client().await;
    assert!(tokio::task::block_in_place(|| backup.wait()).unwrap().success());
    hold(&late, "late").await.release().await.unwrap();

    let replica = replica_of(&primary).await;
    until("the replica is counted", || primary.has("lockstorm:replicas:")).await;
    assert!(traffic.longest_gap().await < ms(1000));
    assert_eq!(held.release().await, Ok(()));
    until("the replica has the release", || !replica.has("held")).await;
}

/// `leave` takes one replica away. Gives how many primaries are then reported to have none.
async fn a_replica_leaves(builder: impl Fn() -> Builder, leave: impl FnOnce()) -> Unreplicated {
    let unreplicated = Unreplicated::default();
    let observed = builder().observer(unreplicated.clone()).connect().await.unwrap();
    let clients = [observed, builder().connect().await.unwrap()];
    let held = clients[0].lock("{job}:held", Options::watchdog(ms(10_000))).await.unwrap();
    let traffic = Traffic::start(&clients, "job").await;
    assert_eq!(unreplicated.count(), 0);
    leave();
    let gap = traffic.longest_gap().await;
    assert!(gap < ms(5000), "{gap:?}");
    assert_eq!(held.extend(ms(20_000)).await, Ok(()));
    assert_eq!(held.release().await, Ok(()));
    hold(&builder().connect().await.unwrap(), "job").await.release().await.unwrap();
    // The client must outlive the count.
    tokio::spawn(async move {
        std::future::pending::<()>().await;
        drop(clients)
    });
    unreplicated
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_primary_whose_only_replica_dies_grants_again_and_says_so_until_one_is_back() {
    let primary = Server::start();
    let mut replica = replica_of(&primary).await;
    let unreplicated = a_replica_leaves(|| primary.builder(), || replica.kill()).await;
    assert_eq!(unreplicated.count(), 1);
    replica.restart();
    until("the replica is counted", || unreplicated.count() == 0).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn one_of_two_replicas_that_freezes_or_is_detached_is_done_without() {
    let primary = Server::start();
    let replicas = [replica_of(&primary).await, replica_of(&primary).await];
    let detached = || replicas[0].run("REPLICAOF NO ONE");
    assert_eq!(a_replica_leaves(|| primary.builder(), detached).await.count(), 0);
    let frozen = replica_of(&primary).await;
    assert_eq!(a_replica_leaves(|| primary.builder(), || frozen.freeze()).await.count(), 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn under_sentinel_a_primary_whose_only_replica_dies_grants_again() {
    let primary = Server::start();
    let mut replica = replica_of(&primary).await;
    let sentinels = sentinels(&primary.address(), 3, 1).await;
    let unreplicated = a_replica_leaves(|| through_sentinels(&sentinels), || replica.kill()).await;
    assert_eq!(unreplicated.count(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn in_a_cluster_a_primary_whose_only_replica_dies_grants_again() {
    let mut nodes = [(); 3].map(|()| cluster_node());
    form_cluster(&nodes).await;
    let [primary, _, replica] = &mut nodes;
    assert_eq!(a_replica_leaves(|| through_cluster(primary), || replica.kill()).await.count(), 1);
}

#[tokio::test]
async fn idle_and_new_clients_do_not_wait_again_for_a_replica_that_has_long_been_frozen() {
    let primary = Server::start();
    let replicas = [replica_of(&primary).await, replica_of(&primary).await];
    let connect = || primary.builder().attempt_timeout(ms(1500)).connect();
    let idle = connect().await.unwrap();
    replicas[0].freeze();
    until("it has long been silent", || {
        primary.call::<String>("INFO replication").contains("lag=6")
    })
    .await;
    for locks in [idle, connect().await.unwrap()] {
        assert_eq!(try_now(&locks, "job").await.unwrap().release().await, Ok(()));
    }
}

#[tokio::test]
async fn an_explicit_count_of_replicas_never_falls() {
    let primary = Server::start();
    let mut replica = replica_of(&primary).await;
    let locks = primary.builder().replicas(1).attempt_timeout(ms(100)).connect().await.unwrap();
    replica.kill();
    assert_grants_nothing(&locks).await;
    replica.restart();
    hold(&locks, "job").await.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn stalled_replication_stops_grants_and_renewals_and_leaves_no_key_that_nobody_can_enter() {
    let primary = Server::start();
    let replication = Proxy::to(&primary).await;
    let _replica = replica_through(&primary, replication.port, "").await;
    let [locks, other] = pair(|| primary.builder().attempt_timeout(ms(100))).await;
    let renewed = locks.lock("renewed", Options::watchdog(ms(2000))).await.unwrap();
    let released = hold(&locks, "handed").await;
    let waiter = wait_for(&other, "handed");
    primary.until_queued("handed", 1).await;

    replication.cut();
    let (outcome, ()) = tokio::join!(soon(released.release()), assert_grants_nothing(&locks));
    assert_eq!(outcome, Ok(()));
    soon(renewed.lost()).await;
    assert!(!waiter.is_finished(), "a hand-off needs the replica too");
    assert!(["handed", "renewed", "{job}:new"].iter().all(|name| !primary.has(name)));
    let reckless = primary.builder().replicas(0).connect().await.unwrap();
    hold(&reckless, "handed").await.release().await.unwrap();

    replication.heal();
    assert_eq!(waiter.await.unwrap().release().await, Ok(()));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn under_sentinel_a_replica_that_is_alive_but_disconnected_is_waited_for() {
    let primary = Server::start();
    let link = Proxy::to(&primary).await;
    let _replica = replica_through(&primary, link.port, "").await;
    let sentinels = sentinels(&link.address(), 1, 1).await;
    let builder = through_sentinels(&sentinels).address_map([(link.address(), primary.address())]);
    let locks = builder.attempt_timeout(ms(100)).connect().await.unwrap();
    primary.run("ACL SETUSER default -psync -sync");
    primary.run("CLIENT KILL TYPE replica");
    assert_grants_nothing(&locks).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_primary_that_only_a_minority_of_sentinels_vouches_for_does_not_do_without_its_replica() {
    let primary = Server::start();
    let mut replica = replica_of(&primary).await;
    let sentinels = sentinels(&primary.address(), 3, 1).await;
    let locks = through_sentinels(&sentinels).attempt_timeout(ms(100)).connect().await.unwrap();
    sentinels[1..].iter().for_each(Server::freeze);
    replica.kill();
    assert_grants_nothing(&locks).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_primary_that_the_rest_of_its_cluster_does_not_vouch_for_does_not_do_without_its_replica()
{
    let mut nodes = [(); 3].map(|()| cluster_node());
    form_cluster(&nodes).await;
    let locks = through_cluster(&nodes[0]).attempt_timeout(ms(100)).connect().await.unwrap();
    nodes[1].freeze();
    nodes[2].kill();
    assert_grants_nothing(&locks).await;
}
