//! Lost replies, late requests, cancellation, silence, and servers that forget.

use futures_util::FutureExt;
use lockstorm_lock::{Error, Options};

use crate::support::*;

#[tokio::test]
async fn a_lost_reply_causes_no_refusal_no_error_and_no_orphan() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    let locks = proxy.client(&server).await;
    for fault in [Fault::CloseAfter, Fault::SilenceAfter] {
        for word in ["acquire", "renew", "release"] {
            proxy.arm(word, fault);
            let guard = try_now(&locks, "job").await.unwrap();
            assert_eq!(server.call::<Vec<u32>>("HVALS job"), [1]);
            assert_eq!(guard.extend(ms(1000)).await, Ok(()));
            assert_eq!(guard.release().await, Ok(()), "{word} {fault:?}");
            assert!(proxy.has_fired() && !server.has("job"));
        }
    }
}

#[tokio::test]
async fn a_resent_release_succeeds_though_others_have_held_the_lock_since() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    let (locks, rival) = (proxy.client(&server).await, server.client().await);
    let guard = hold(&locks, "job").await;
    proxy.arm("release", Fault::SilenceAfter);
    let release = tokio::spawn(guard.release());
    hold(&rival, "job").await.release().await.unwrap();
    let current = hold(&rival, "job").await;
    assert_eq!(release.await.unwrap(), Ok(()));
    assert_eq!(current.release().await, Ok(()));
}

#[tokio::test]
async fn a_receipt_outlives_the_resends_of_a_default_lease() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    let guard = hold(&proxy.client(&server).await, "job").await;
    let began = std::time::Instant::now();
    proxy.arm("release", Fault::CutAfter);
    let release = tokio::spawn(guard.release());
    until("the release has run", || !server.has("job")).await;
    let [receipts]: [String; 1] = server.call("KEYS lockstorm:receipts:*");
    let left = ms(server.call(&format!("PTTL {receipts}")));
    assert!(left + began.elapsed() > lockstorm_lock::Expiry::default().ttl() + ms(1000));
    proxy.heal();
    assert_eq!(soon(release).await.unwrap(), Ok(()));
}

#[tokio::test]
async fn nothing_stays_of_a_release_once_it_is_answered() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    let locks = proxy.client(&server).await;
    for fault in [None, Some(Fault::SilenceAfter)] {
        let guard = hold(&locks, "job").await;
        fault.inspect(|fault| proxy.arm("release", *fault));
        assert_eq!(guard.release().await, Ok(()));
        let keys = || server.call::<Vec<String>>("KEYS *");
        until("only the floor is left", || keys() == ["lockstorm:floor:"]).await;
    }
}

#[tokio::test]
async fn a_resent_release_does_not_hide_that_the_lock_was_lost() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    let (locks, rival) = (proxy.client(&server).await, server.client().await);
    // The first round finds no receipts, the second one those of other claims.
    for _ in 0..2 {
        let guard = hold(&locks, "job").await;
        server.run("DEL job");
        hold(&rival, "job").await.release().await.unwrap();
        proxy.arm("release", Fault::CloseAfter);
        assert_eq!(guard.release().await, Err(Error::Lost));
        hold(&locks, "job").await.release().await.unwrap();
    }
}

#[tokio::test]
async fn an_acquire_that_arrives_after_its_caller_has_left_takes_nothing() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    let locks = proxy.client(&server).await;
    proxy.arm("acquire", Fault::Detain);
    hold(&locks, "job").await.release().await.unwrap();
    proxy.heal();
    soon(proxy.until_detained_ran()).await;
    assert!(!server.has("job"));
}

#[tokio::test]
async fn a_wait_that_is_cancelled_at_any_point_leaves_nothing() {
    let server = Server::start();
    let (locks, rival) = (server.client().await, server.client().await);
    for is_contended in [false, true] {
        for step in 0..40 {
            let guard = if is_contended { Some(hold(&rival, "job").await) } else { None };
            let mut attempt = Box::pin(locks.lock("job", Options::default()));
            drop((&mut attempt).now_or_never());
            drop(guard);
            // The client's thread gets a little further each time.
            std::thread::sleep(ms(step) / 20);
            drop(attempt);
            locks.drain(PATIENCE).await.unwrap();
            rival.drain(PATIENCE).await.unwrap();
            assert!(!server.has("job") && !server.has("lockstorm:order:{job}"));
        }
    }
}

#[tokio::test]
async fn silence_ends_a_timed_wait_as_unavailable_and_its_late_grant_is_returned() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    let builder = server.builder().address_map([(server.address(), proxy.address())]);
    let locks = builder.attempt_timeout(ms(100)).connect().await.unwrap();
    proxy.cut();
    for wait in [ms(0), ms(200)] {
        let outcome = soon(locks.try_lock("job", wait, Options::default())).await;
        assert!(matches!(outcome, Err(Error::Unavailable(_))), "{outcome:?}");
    }
    assert!(matches!(locks.drain(ms(10)).await, Err(Error::Unavailable(_))));
    proxy.heal();
    locks.drain(PATIENCE).await.unwrap();
    assert!(!server.has("job"));
}

#[tokio::test]
async fn a_holder_that_is_cut_off_is_warned_before_anyone_else_enters() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    let guard = proxy.client(&server).await.lock("job", Options::watchdog(ms(1000))).await.unwrap();
    proxy.cut();
    let rival = server.client().await;
    let _next = hold(&rival, "job").await;
    assert!(guard.lost().now_or_never().is_some());
    proxy.heal();
    assert_eq!(guard.release().await, Err(Error::Lost));
    assert!(server.has("job"));
}

#[tokio::test]
async fn a_lost_notification_only_delays_the_waiter() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    let guard = hold(&server.client().await, "job").await;
    let waiter = wait_for(&proxy.client(&server).await, "job");
    server.until_queued("job", 1).await;
    // Once it has asked again and paused, it is offered the lock and not granted it.
    until("it has asked again", || proxy.count("acquire") > 1).await;
    tokio::time::sleep(ms(50)).await;
    proxy.arm("wake job", Fault::Swallow);
    guard.release().await.unwrap();
    assert_eq!(waiter.await.unwrap().release().await, Ok(()));
    assert!(proxy.has_fired());
}

#[tokio::test]
async fn a_blocking_lock_rides_out_a_restart_and_its_token_still_rises() {
    let mut server = Server::start();
    let (one, other) = (server.client().await, server.client().await);
    let guard = hold(&one, "job").await;
    server.kill();
    let waiter = wait_for(&other, "job");
    let outcome = other.try_lock("other", ms(0), Options::default());
    assert!(tokio::time::timeout(ms(200), outcome).await.is_err(), "there is nobody to answer");
    server.restart();
    assert!(waiter.await.unwrap().token() > guard.token());
    tokio::time::timeout(ms(8000), guard.lost())
        .await
        .expect("reconnecting checks before the next renewal");
}

#[tokio::test]
async fn a_release_is_retried_through_a_restart_that_keeps_the_lock() {
    let mut server = Server::with("appendonly yes\nappendfsync always");
    let guard = hold(&server.client().await, "job").await;
    server.kill();
    let release = tokio::spawn(guard.release());
    tokio::task::yield_now().await;
    server.restart();
    assert_eq!(soon(release).await.unwrap(), Ok(()));
    assert!(!server.has("job"));
}

#[tokio::test]
async fn flushed_scripts_and_killed_connections_cost_nothing() {
    let server = Server::start();
    let locks = server.client().await;
    for upset in ["SCRIPT FLUSH", "CLIENT KILL TYPE pubsub"] {
        server.run(upset);
        let guard = try_now(&locks, "job").await.unwrap();
        server.run(upset);
        guard.extend(ms(60_000)).await.unwrap();
        server.run(upset);
        drop(guard);
        assert_eq!(try_now(&locks, "job").await.unwrap().release().await, Ok(()));
    }
}

#[tokio::test]
async fn a_full_server_refuses_new_locks_but_renews_and_releases() {
    let server = Server::start();
    let locks = server.builder().attempt_timeout(ms(1500)).connect().await.unwrap();
    let guard = hold(&locks, "job").await;
    server.run("CONFIG SET maxmemory 1");
    let outcome = try_now(&locks, "other").await;
    assert!(
        matches!(&outcome, Err(Error::Unavailable(cause)) if cause.contains("OOM")),
        "{outcome:?}"
    );
    assert_eq!(guard.extend(ms(60_000)).await, Ok(()));
    assert_eq!(guard.release().await, Ok(()));
}

#[tokio::test]
async fn tokens_keep_rising_while_the_clock_is_behind_them() {
    let server = Server::start();
    let locks = server.client().await;
    let ahead = hold(&locks, "other").await.token() + 3_600_000_000;
    server.set_floor(ahead);
    for step in 1..=3 {
        assert_eq!(
            locks.with_lock("job", Options::default(), async |token| token).await,
            Ok(ahead + step)
        );
    }
    assert!(server.call::<i64>("PTTL lockstorm:floor:") > 86_400_000 + 3_500_000);
}

#[tokio::test]
async fn the_floor_is_at_or_above_every_token_that_was_granted_or_handed_off_locally() {
    let server = Server::start();
    let locks = server.client().await;
    let floor = || server.call::<u64>("GET lockstorm:floor:");
    let guard = hold(&locks, "job").await;
    assert!(floor() >= guard.token());
    guard.release().await.unwrap();

    let turn = || locks.with_lock("job", Options::default(), async |token| token);
    let tokens = futures_util::future::try_join_all((0..8).map(|_| turn())).await.unwrap();
    assert!(floor() >= tokens.into_iter().max().unwrap());
}

#[tokio::test]
async fn a_clock_that_goes_back_does_not_repeat_tokens_that_a_dead_holder_may_have_handed_off() {
    let server = Server::start();
    let locks = server.client().await;
    let reading = hold(&locks, "other").await.token() + 3_600_000_000;
    server.run(&format!("SET lockstorm:floor: {reading}"));
    assert!(hold(&locks, "job").await.token() > reading + 255);
}

#[tokio::test]
async fn an_acquire_that_arrives_during_the_hold_does_not_hide_that_the_lock_was_lost() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    let locks = proxy.client(&server).await;
    proxy.arm("acquire", Fault::Detain);
    let guard = hold(&locks, "job").await;
    server.run("FLUSHALL");
    proxy.heal();
    soon(proxy.until_detained_ran()).await;
    assert_eq!(guard.release().await, Err(Error::Lost));
}

#[tokio::test]
async fn each_release_of_a_batch_whose_reply_was_lost_learns_its_own_outcome() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    let locks = proxy.client(&server).await;
    let mut guards = Vec::new();
    // Enough claims that one's number is the start of another's.
    for number in 0..30 {
        guards.push(hold(&locks, &format!("job:{number}")).await);
    }
    server.run("DEL job:0 job:1 job:2 job:3 job:20");
    proxy.arm("release", Fault::CloseAfter);
    let outcomes = futures_util::future::join_all(guards.into_iter().map(|guard| guard.release()));
    for (number, outcome) in outcomes.await.into_iter().enumerate() {
        let expected = if number < 4 || number == 20 { Err(Error::Lost) } else { Ok(()) };
        assert_eq!(outcome, expected, "job:{number}");
    }
}

#[tokio::test]
async fn a_release_that_meets_a_demoted_primary_is_retried_not_taken_for_a_loss() {
    let server = Server::start();
    let guard = hold(&server.client().await, "job").await;
    // As its own replica it refuses writes and keeps its data.
    server.run(&format!("REPLICAOF 127.0.0.1 {}", server.port));
    let release = tokio::spawn(guard.release());
    until("it was refused", || server.call::<String>("INFO errorstats").contains("READONLY")).await;
    server.run("REPLICAOF NO ONE");
    assert_eq!(soon(release).await.unwrap(), Ok(()));
    assert!(!server.has("job"));
}
