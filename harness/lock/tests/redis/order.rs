//! Who is served when: the queue, hand-offs through Redis, local hand-offs and batching.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use futures_util::future::join_all;
use lockstorm_lock::Error;

use crate::support::*;

#[tokio::test]
async fn waiters_are_handed_the_lock_in_their_order_of_arrival() {
    let server = Server::start();
    let mut guard = hold(&server.client().await, "job").await;
    let mut waiters = Vec::new();
    for count in 1..=4 {
        waiters.push(wait_for(&server.client().await, "job"));
        server.until_queued("job", count).await;
        // A place is taken by the start of the wait, less the request's journey. Keep them well apart.
        tokio::time::sleep(ms(100)).await;
    }
    for waiter in waiters {
        let token = guard.token();
        guard.release().await.unwrap();
        assert!(server.has("job"), "a hand-off never leaves the key free");
        guard = waiter.await.unwrap();
        assert!(guard.token() > token);
    }
}

#[tokio::test]
async fn a_waiter_that_was_just_heard_from_is_granted_the_lock_without_asking_again() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    let locks = proxy.client(&server).await;
    // A caller that came too late for a local hand-off joins the queue just before the release.
    // Only a server that stalls between the two makes it an offer.
    let mut fewest = usize::MAX;
    for _ in 0..10 {
        let guard = hold(&locks, "job").await;
        let (before, waiter) = (proxy.count("acquire"), wait_for(&locks, "job"));
        tokio::task::yield_now().await;
        guard.release().await.unwrap();
        assert!(server.has("job"));
        waiter.await.unwrap().release().await.unwrap();
        fewest = fewest.min(proxy.count("acquire") - before);
    }
    assert_eq!(fewest, 1);
}

#[tokio::test]
async fn a_local_waiter_keeps_its_place_before_a_later_one_elsewhere() {
    let server = Server::start();
    let (near, far) = (server.client().await, server.client().await);
    let guard = hold(&near, "job").await;
    let earlier = wait_for(&near, "job");
    tokio::time::sleep(ms(500)).await;
    let later = wait_for(&far, "job");
    server.until_queued("job", 1).await;
    drop(guard);
    let token = earlier.await.unwrap().token();
    assert!(later.await.unwrap().token() > token);
}

#[tokio::test]
async fn one_grant_serves_many_local_waiters_each_with_a_fresh_token_and_a_full_lease() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    let locks = proxy.client(&server).await;
    let turn = async |_| {
        let guard = hold(&locks, "job").await;
        // The loss signal comes 3.3 s early, and a caller may enter a quarter of a second late.
        assert!(guard.remaining() > ms(26_000));
        guard.token()
    };
    let tokens = join_all((0..800).map(turn)).await;
    assert!(tokens.is_sorted_by(|earlier, later| earlier < later));
    let hand_offs = tokens.windows(2).filter(|pair| pair[1] == pair[0] + 1).count();
    assert!(hand_offs > 400 && proxy.count("acquire") < 400, "{hand_offs} local hand-offs");
}

#[tokio::test]
async fn a_holder_that_handed_the_lock_off_locally_is_still_told_that_redis_forgot_it() {
    let server = Server::start();
    let (locks, rival) = (server.client().await, server.client().await);
    // A grant is handed off locally only for 50 ms, which a busy machine can let go by.
    let handed_off = async {
        loop {
            let guard = hold(&rival, "job").await;
            let (first, second) = (wait_for(&locks, "job"), wait_for(&locks, "job"));
            server.until_queued("job", 1).await;
            guard.release().await.unwrap();
            let first = first.await.unwrap();
            let token = first.token();
            server.run("DEL job");
            assert_eq!(first.release().await, Err(Error::Lost));
            let second = second.await.unwrap();
            if second.token() == token + 1 {
                return assert_eq!(second.release().await, Err(Error::Lost));
            }
        }
    };
    soon(handed_off).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn contending_clients_never_overlap_and_their_tokens_rise() {
    let server = Server::start();
    contend(&[server.client().await, server.client().await, server.client().await]).await;
}

/// Four tasks for each client take one lock twenty times each, and check each other.
pub async fn contend(clients: &[lockstorm_lock::Locks]) {
    let shared = Arc::new((AtomicBool::new(false), AtomicU64::new(0)));
    let tasks = clients.iter().cycle().take(clients.len() * 4).map(|locks| {
        let (locks, shared) = (locks.clone(), shared.clone());
        tokio::spawn(async move {
            let (is_inside, last_token) = &*shared;
            for _ in 0..20 {
                let guard = hold(&locks, "hot").await;
                assert!(!is_inside.swap(true, SeqCst));
                assert!(last_token.swap(guard.token(), SeqCst) < guard.token());
                tokio::task::yield_now().await;
                is_inside.store(false, SeqCst);
                guard.release().await.unwrap();
            }
        })
    });
    join_all(tasks).await.into_iter().for_each(Result::unwrap);
}

#[tokio::test]
async fn many_names_share_commands_and_leave_nothing_without_an_expiry() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    let (locks, rival) = (proxy.client(&server).await, server.client().await);
    let names: Vec<_> = (0..1000).map(|number| format!("job:{number}")).collect();
    let guards = join_all(names.iter().map(|name| hold(&locks, name))).await;
    join_all(guards.iter().map(async |guard| guard.extend(ms(60_000)).await.unwrap())).await;
    assert!(proxy.count("acquire") < 100 && proxy.count("renew") < 100);

    let waiters: Vec<_> = names.iter().map(|name| wait_for(&rival, name)).collect();
    server.until_queued("job:999", 1).await;
    drop(guards);
    drop(join_all(waiters).await.into_iter().map(Result::unwrap).collect::<Vec<_>>());
    rival.drain(PATIENCE).await.unwrap();

    assert_eq!(server.call::<Vec<String>>("KEYS job:*"), [""; 0]);
    assert!(server.keys().iter().all(|(_, left_ms)| *left_ms > 0));
    assert_eq!(server.call::<Vec<String>>("PUBSUB CHANNELS *job*"), [""; 0]);
}
