//! Acknowledgement by replicas, and failover under Sentinel.

use lockstorm_lock::{Error, Locks, Options, Servers};

use crate::support::*;

async fn replica_through(primary: &Server, port: u16) -> Server {
    let replica = Server::with(&format!("replicaof 127.0.0.1 {port}"));
    until_acknowledged(primary, 1).await;
    replica
}

pub async fn until_acknowledged(primary: &Server, replicas: usize) {
    let mut connection = primary.connection();
    let mut probe = redis::pipe();
    probe.cmd("PUBLISH").arg("ready").arg(1).ignore().cmd("WAIT").arg(replicas).arg(10);
    until("replicas acknowledge", || {
        probe.query::<(usize,)>(&mut connection).unwrap().0 >= replicas
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_grant_is_on_the_replica_before_its_holder_enters() {
    let primary = Server::start();
    let replica = replica_through(&primary, primary.port).await;
    let (one, other) = (primary.client().await, primary.client().await);
    let guard = hold(&one, "job").await;
    assert!(replica.has("job"));
    let waiter = wait_for(&other, "job");
    primary.until_queued("job", 1).await;
    drop(guard);
    let _next = waiter.await.unwrap();
    assert_eq!(replica.call::<Vec<String>>("HKEYS job"), primary.call::<Vec<String>>("HKEYS job"));
    crate::order::contend(&[one, other]).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn stalled_replication_stops_grants_and_renewals_but_not_releases() {
    let primary = Server::start();
    let replication = Proxy::to(&primary).await;
    let _replica = replica_through(&primary, replication.port).await;
    let locks = primary.builder().attempt_timeout(ms(100)).connect().await.unwrap();
    let (renewed, released) = (
        locks.lock("renewed", Options::watchdog(ms(2000))).await.unwrap(),
        hold(&locks, "handed").await,
    );
    let waiter = wait_for(&primary.client().await, "handed");
    primary.until_queued("handed", 1).await;

    replication.cut();
    assert_eq!(soon(released.release()).await, Ok(()));
    let outcome = locks.try_lock("job", ms(1500), Options::default()).await;
    assert!(
        matches!(&outcome, Err(Error::Unavailable(cause)) if cause.contains("`replicas`")),
        "{outcome:?}"
    );
    soon(renewed.lost()).await;
    assert!(!waiter.is_finished(), "a hand-off needs the replica too");
    let reckless = primary.builder().replicas(0).connect().await.unwrap();
    hold(&reckless, "job").await.release().await.unwrap();

    replication.heal();
    assert_eq!(waiter.await.unwrap().release().await, Ok(()));
}

#[tokio::test]
async fn a_primary_that_has_lost_its_replica_does_not_silently_do_without() {
    let primary = Server::start();
    let mut replica = replica_through(&primary, primary.port).await;
    let locks = primary.builder().attempt_timeout(ms(1500)).connect().await.unwrap();
    replica.kill();
    primary.run("CLIENT KILL TYPE pubsub");
    assert!(matches!(try_now(&locks, "job").await, Err(Error::Unavailable(_))));
}

#[tokio::test]
async fn a_hold_and_its_waiter_follow_a_sentinel_failover() {
    let mut primary = Server::start();
    let replicas = [(); 2].map(|()| Server::with(&format!("replicaof 127.0.0.1 {}", primary.port)));
    until_acknowledged(&primary, 2).await;
    let sentinel = Server::with(&format!("sentinel monitor locks 127.0.0.1 {} 1", primary.port));
    let mut dead_sentinel = Server::start();
    dead_sentinel.kill();
    let connect = |service: &str| {
        let sentinels = vec![dead_sentinel.info(), sentinel.info()];
        Locks::builder(Servers::Sentinel {
            sentinels,
            service: service.into(),
            primary: Default::default(),
        })
        .connect()
    };
    assert!(
        matches!(connect("typo").await, Err(Error::Invalid(cause)) if cause.contains("\"typo\""))
    );

    let guard = hold(&connect("locks").await.unwrap(), "job").await;
    let waiter = wait_for(&connect("locks").await.unwrap(), "job");
    until("both replicas have the lock", || replicas.iter().all(|replica| replica.has("job")))
        .await;
    let usable = || {
        sentinel.call::<Vec<std::collections::HashMap<String, String>>>("SENTINEL REPLICAS locks")
    };
    until("the Sentinel knows both", || {
        usable().iter().filter(|replica| replica["master-link-status"] == "ok").count() == 2
    })
    .await;
    primary.kill();
    sentinel.run("SENTINEL FAILOVER locks");

    assert_eq!(soon(guard.extend(ms(60_000))).await, Ok(()));
    let token = guard.token();
    assert_eq!(guard.release().await, Ok(()));
    assert!(waiter.await.unwrap().token() > token);
}
