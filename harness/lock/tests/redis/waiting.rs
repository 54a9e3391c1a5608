//! Waiters that freeze, hang up, give up or idle.

use std::time::Instant;

use lockstorm_lock::Options;

use crate::support::*;

const HOUR: std::time::Duration = ms(3_600_000);

/// A waiter for `job` behind a link of its own, once it has joined the queue.
async fn queued(server: &Server, options: Options) -> Proxy {
    let (proxy, before) = (Proxy::to(server).await, server.queue_length("job"));
    let locks = proxy.client(server).await;
    tokio::spawn(async move { drop(locks.lock("job", options).await) });
    server.until_queued("job", before + 1).await;
    proxy
}

/// A waiter takes a grant unasked for at most 10 ms after it was heard from.
async fn freeze(waiter: &Proxy) {
    waiter.cut();
    tokio::time::sleep(ms(50)).await;
}

async fn until_idle(server: &Server) {
    until("a waiter asks seldom", || server.call("HEXISTS lockstorm:claims:{job} idle")).await;
}

#[tokio::test]
async fn a_waiter_that_freezes_costs_the_others_under_two_seconds_whatever_its_ttl() {
    let server = Server::start();
    let guard = hold(&server.client().await, "job").await;
    let frozen = queued(&server, Options::lease(HOUR)).await;
    let next = wait_for(&server.client().await, "job");
    server.until_queued("job", 2).await;
    freeze(&frozen).await;
    guard.release().await.unwrap();
    let began = Instant::now();
    assert!(server.call::<i64>("PTTL job") > 0, "the frozen waiter has its turn");
    drop(next.await.unwrap());
    assert!(began.elapsed() < ms(2000));
}

#[tokio::test]
async fn waiters_that_ask_seldom_are_woken_when_the_lock_goes_to_a_frozen_one() {
    let server = Server::start();
    let guard = hold(&server.client().await, "job").await;
    let frozen =
        [queued(&server, Options::default()).await, queued(&server, Options::default()).await];
    let live = queued(&server, Options::default()).await;
    // Its next pause is the longest, of eight seconds.
    until("it has asked a few times", || live.count("acquire") >= 6).await;
    until_idle(&server).await;
    freeze(&frozen[0]).await;
    freeze(&frozen[1]).await;
    guard.release().await.unwrap();
    let began = Instant::now();
    until("the live waiter has had its turn", || live.count("release") > 0).await;
    assert!(began.elapsed() < ms(4000));
}

#[tokio::test]
async fn a_waiter_that_has_hung_up_is_skipped() {
    let server = Server::start();
    let guard = hold(&server.client().await, "job").await;
    let dead = queued(&server, Options::default()).await;
    dead.cut();
    server.run("CLIENT KILL TYPE pubsub");
    assert_eq!(server.queue_length("job"), 1);
    guard.release().await.unwrap();
    assert!(!server.has("job"));
}

#[tokio::test]
async fn a_waiter_that_is_over_a_second_late_is_skipped() {
    let server = Server::start();
    let guard = hold(&server.client().await, "job").await;
    let silent = queued(&server, Options::lease(ms(30_000))).await;
    silent.cut();
    let life = || server.call::<i64>("PTTL lockstorm:order:{job}");
    // The queue is kept for twice the silence after which its waiter is skipped.
    until("most of that has passed", || life() < 800).await;
    server.run("PEXPIRE lockstorm:order:{job} 60000");
    server.run("PEXPIRE lockstorm:claims:{job} 60000");
    assert_eq!(server.queue_length("job"), 1);
    guard.release().await.unwrap();
    assert!(!server.has("job"));
}

#[tokio::test]
async fn a_waiter_enters_on_the_lease_that_it_asked_for_and_not_on_an_offers() {
    let server = Server::start();
    let guard = hold(&server.client().await, "job").await;
    let waiter = wait_for(&server.client().await, "job");
    until_idle(&server).await;
    guard.release().await.unwrap();
    let _next = waiter.await.unwrap();
    assert!((20_000..=30_000).contains(&server.call::<i64>("PTTL job")));
}

#[tokio::test]
async fn a_caller_does_not_inherit_the_lease_of_one_that_gave_up_before_it() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    let locks = proxy.client(&server).await;
    proxy.cut();
    let mut long = Box::pin(locks.lock("job", Options::lease(HOUR)));
    tokio::time::timeout(ms(20), &mut long).await.unwrap_err();
    let waiter = wait_for(&locks, "job");
    tokio::task::yield_now().await;
    drop(long);
    proxy.heal();
    let _guard = waiter.await.unwrap();
    assert!(proxy.count("3600000") > 0);
    assert!(server.call::<i64>("PTTL job") <= 30_050);
}
