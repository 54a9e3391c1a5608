//! What the lock promises while nothing goes wrong.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lockstorm_lock::{Error, Event, Expiry, Locks, Options};

use crate::support::*;

#[tokio::test]
async fn a_held_lock_is_busy_for_everyone_else_until_it_is_released() {
    let server = Server::start();
    let (one, other) = (server.client().await, server.client().await);
    let guard = hold(&one, "job").await;
    assert_eq!(try_now(&one, "job").await.unwrap_err(), Error::Busy);
    assert_eq!(try_now(&other, "job").await.unwrap_err(), Error::Busy);
    assert_eq!(other.is_locked("job").await, Ok(true));

    let token = guard.token();
    assert_eq!(guard.release().await, Ok(()));
    assert_eq!(other.is_locked("job").await, Ok(false));
    assert!(try_now(&other, "job").await.unwrap().token() > token);
}

#[tokio::test]
async fn an_attempt_timeout_may_be_as_long_as_a_duration_goes() {
    let server = Server::start();
    let locks = server.builder().attempt_timeout(Duration::MAX).connect().await.unwrap();
    assert_eq!(try_now(&locks, "job").await.unwrap().release().await, Ok(()));
}

#[tokio::test]
async fn a_lock_is_a_hash_at_its_bare_name_with_the_default_ttl() {
    let server = Server::start();
    let _guard = hold(&server.client().await, "job").await;
    let fields: HashMap<String, u32> = server.call("HGETALL job");
    assert_eq!(fields.into_values().collect::<Vec<_>>(), [1]);
    assert!((10_000..=30_000).contains(&server.call::<i64>("PTTL job")));
}

#[tokio::test]
async fn an_uncontended_cycle_is_two_commands_even_straight_after_a_drop() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    let locks = proxy.client(&server).await;
    let before = proxy.count("EVALSHA") + proxy.count("EVAL");
    for _ in 0..10 {
        drop(try_now(&locks, "job").await.unwrap());
    }
    locks.drain(PATIENCE).await.unwrap();
    assert_eq!(
        [
            proxy.count("acquire"),
            proxy.count("release"),
            proxy.count("EVALSHA") + proxy.count("EVAL") - before
        ],
        [10, 10, 20]
    );
}

#[tokio::test]
async fn a_timed_wait_is_refused_as_busy_only_once_it_is_over() {
    let server = Server::start();
    let _guard = hold(&server.client().await, "job").await;
    let (locks, began) = (server.client().await, Instant::now());
    assert_eq!(locks.try_lock("job", ms(100), Options::default()).await.unwrap_err(), Error::Busy);
    assert!(began.elapsed() >= ms(100));
}

#[tokio::test]
async fn a_lease_warns_its_holder_and_then_lets_the_waiter_in() {
    let server = Server::start();
    let (one, other) = (server.client().await, server.client().await);
    let guard = one.lock("job", Expiry::Lease(ms(500))).await.unwrap();
    let next = hold(&other, "job").await;
    assert!(!guard.is_held());
    soon(guard.lost()).await;
    assert_eq!(guard.reenter().unwrap_err(), Error::Lost);
    assert_eq!(guard.release().await, Err(Error::Lost));
    assert_eq!(next.release().await, Ok(()));
}

#[tokio::test]
async fn the_watchdog_keeps_a_lock_past_its_ttl_and_reports_each_renewal() {
    let server = Server::start();
    let margins = Arc::new(Mutex::new(Vec::new()));
    let seen = margins.clone();
    let hook = move |name: &str, margin| seen.lock().unwrap().push((name.to_owned(), margin));
    let locks = server.builder().on_renewal(hook).connect().await.unwrap();
    let guard = locks.lock("job", Options::watchdog(ms(1500))).await.unwrap();
    until("it outlived its ttl", || margins.lock().unwrap().len() >= 4).await;
    assert!(
        margins.lock().unwrap().iter().all(|(name, margin)| name == "job" && *margin < ms(1100))
    );
    assert_eq!(guard.release().await, Ok(()));
}

#[tokio::test]
async fn a_capped_hold_ends_though_its_guard_lives() {
    let server = Server::start();
    let options = Options::watchdog(ms(3000)).max_hold(ms(100));
    let guard = server.client().await.lock("job", options).await.unwrap();
    let _next = hold(&server.client().await, "job").await;
    assert!(!guard.is_held());
}

#[tokio::test]
async fn extending_lengthens_a_lease_and_never_shortens_it() {
    let server = Server::start();
    let guard = server.client().await.lock("job", Options::lease(ms(10_000))).await.unwrap();
    guard.extend(ms(100_000)).await.unwrap();
    guard.extend(ms(10)).await.unwrap();
    assert!(guard.remaining() > ms(60_000));
    assert!(server.call::<i64>("PTTL job") > 60_000);
    server.run("DEL job");
    assert_eq!(guard.extend(ms(200_000)).await, Err(Error::Lost));
    assert!(!server.has("job"));
}

#[tokio::test]
async fn a_reentered_lock_is_released_with_its_last_guard() {
    let server = Server::start();
    let outer = hold(&server.client().await, "job").await;
    let inner = outer.reenter().unwrap();
    assert_eq!((inner.hold_count(), inner.token()), (2, outer.token()));
    outer.release().await.unwrap();
    assert!(server.has("job"));
    inner.release().await.unwrap();
    assert!(!server.has("job"));
}

#[tokio::test]
async fn a_panic_releases_the_lock_even_if_it_takes_the_last_client_with_it() {
    let server = Server::start();
    let locks = server.client().await;
    let task = tokio::spawn(async move {
        let _guard = hold(&locks, "job").await;
        std::panic::resume_unwind(Box::new("the work failed"));
    });
    assert!(task.await.unwrap_err().is_panic());
    until("the lock is free", || !server.has("job")).await;
    until("the client has hung up", || server.call::<String>("CLIENT LIST").lines().count() == 1)
        .await;
}

#[tokio::test]
async fn with_lock_returns_the_output_or_stops_the_work_at_a_loss() {
    let server = Server::start();
    let locks = server.client().await;
    assert_eq!(locks.with_lock("job", Options::default(), async |token| token > 0).await, Ok(true));
    assert!(!server.has("job"));
    let endless = locks.with_lock("job", Options::lease(ms(500)), |_| std::future::pending::<()>());
    assert_eq!(soon(endless).await, Err(Error::Lost));
    let robbed = locks.with_lock("job", Options::default(), async |_| server.run("DEL job"));
    assert_eq!(soon(robbed).await, Err(Error::Lost));
}

#[tokio::test]
async fn a_forced_release_serves_the_waiter_and_the_old_holder_cannot_undo_it() {
    let server = Server::start();
    let (one, other) = (server.client().await, server.client().await);
    assert_eq!(other.force_release("job").await, Ok(false));
    let guard = hold(&one, "job").await;
    let waiter = wait_for(&other, "job");
    server.until_queued("job", 1).await;
    assert_eq!(other.force_release("job").await, Ok(true));
    let next = waiter.await.unwrap();
    assert_eq!(guard.release().await, Err(Error::Lost));
    assert_eq!(next.release().await, Ok(()));
}

#[tokio::test]
async fn an_observer_hears_each_wait_and_hold_begin_and_end() {
    let server = Server::start();
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = heard.clone();
    let observer = move |_: &str, event: Event<'_>| {
        log.lock().unwrap().push(format!("{event:?}").split(' ').next().unwrap().to_owned());
    };
    let locks = server.builder().observer(observer).connect().await.unwrap();
    let guard = hold(&locks, "job").await;
    try_now(&locks, "job").await.unwrap_err();
    tokio::time::timeout(ms(1), locks.lock("job", Options::default())).await.unwrap_err();
    server.run("DEL job");
    guard.release().await.unwrap_err();
    let expected =
        ["Waiting", "Acquired", "Waiting", "Failed", "Waiting", "Cancelled", "Released", "Lost"];
    assert_eq!(*heard.lock().unwrap(), expected);
}

#[tokio::test]
async fn bad_input_is_named_and_extreme_input_works() {
    let server = Server::start();
    let locks = server.client().await;
    let message = |error: Error| {
        if let Error::Invalid(message) = error { message } else { panic!("{error}") }
    };
    assert!(message(try_now(&locks, "").await.unwrap_err()).contains("name is empty"));
    for ttl in [Duration::ZERO, Duration::MAX] {
        assert!(message(locks.lock("job", Options::lease(ttl)).await.unwrap_err()).contains("ttl"));
    }
    assert!(message(Locks::connect("localhost").await.unwrap_err()).contains("redis://"));
    let unmapped = server.builder().address_map([("nonsense", "127.0.0.1:1")]).connect().await;
    assert!(message(unmapped.unwrap_err()).contains("host:port"));

    let options = Options::default().max_hold(Duration::MAX);
    let guard = locks.try_lock("naïve name\n{", Duration::MAX, options).await.unwrap();
    assert_eq!(guard.release().await, Ok(()));
}
