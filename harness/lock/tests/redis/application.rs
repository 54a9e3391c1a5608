//! Application code that blocks, stalls, nests and exits.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::Poll;
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::join_all;
use lockstorm_lock::{Error, Locks, Options, Servers};

use crate::support::*;

#[tokio::test]
async fn work_that_blocks_its_runtime_keeps_its_lock() {
    let server = Server::start();
    let (locks, rival) = (server.client().await, server.client().await);
    let work = async |_| {
        let attempt = rival.blocking_try_lock("job", ms(3500), Options::default());
        attempt.unwrap_err()
    };
    assert_eq!(locks.with_lock("job", Options::watchdog(ms(1500)), work).await, Ok(Error::Busy));
}

#[tokio::test]
async fn work_is_not_polled_again_once_its_lease_is_over_even_if_no_signal_has_come() {
    let server = Server::start();
    // An observer that blocks stops the client's thread, as a pause of the whole process would.
    let (resume, paused) = std::sync::mpsc::channel::<()>();
    let paused = std::sync::Mutex::new(paused);
    let stall = move |_: &str, _| _ = paused.lock().unwrap().recv();
    let locks = server.builder().on_renewal(stall).connect().await.unwrap();
    let guard = locks.lock("job", Options::watchdog(ms(600))).await.unwrap();
    let polls = AtomicUsize::new(0);
    let work = |_| {
        std::future::poll_fn(|task| {
            polls.fetch_add(1, SeqCst);
            std::thread::sleep(ms(1200));
            task.waker().wake_by_ref();
            Poll::<()>::Pending
        })
    };
    assert_eq!(soon(guard.run(work)).await, Err(Error::Lost));
    assert_eq!(polls.load(SeqCst), 1);
    drop(resume);
}

#[test]
fn a_guard_outlives_the_runtime_that_took_it() {
    let server = Server::start();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let guard =
        runtime.block_on(async { server.client().await.lock("job", Options::default()).await });
    drop(runtime);
    let guard = guard.unwrap();
    assert_eq!(guard.blocking_extend(ms(60_000)), Ok(()));
    assert_eq!(guard.blocking_release(), Ok(()));
}

#[tokio::test]
async fn a_stall_of_the_callers_runtime_does_not_fail_a_single_attempt() {
    let server = Server::start();
    let locks = Locks::builder(Servers::Single(server.info())).attempt_timeout(ms(1000));
    let locks = locks.connect().await.unwrap();
    let mut attempt = Box::pin(locks.try_lock("job", ms(0), Options::lease(ms(3000))));
    let guard = match (&mut attempt).now_or_never() {
        Some(guard) => guard,
        None => {
            std::thread::sleep(ms(2000));
            attempt.await
        }
    };
    assert!(guard.unwrap().remaining() > ms(1500), "its lease starts when it can run");
}

#[tokio::test]
async fn callers_that_nothing_polls_cost_the_others_under_two_seconds_and_are_served_later() {
    let server = Server::start();
    let (locks, rival) = (server.client().await, server.client().await);
    let guard = hold(&rival, "job").await;
    let mut stuck: Vec<_> =
        (0..5).map(|_| Box::pin(locks.lock("job", Options::default()))).collect();
    assert!(stuck.iter_mut().all(|attempt| attempt.now_or_never().is_none()));
    server.until_queued("job", 1).await;

    guard.release().await.unwrap();
    let began = Instant::now();
    hold(&rival, "job").await.release().await.unwrap();
    assert!(began.elapsed() < ms(2000));
    let turns = stuck.into_iter().map(async |attempt| attempt.await.unwrap().release().await);
    assert!(soon(join_all(turns)).await.iter().all(Result::is_ok));
}

#[tokio::test]
async fn work_re_enters_its_own_lock_and_no_other() {
    let server = Server::start();
    let (locks, other) = (server.client().await, server.client().await);
    let options = Options::default();
    let outer = async |token| {
        let inner = async |_| locks.with_lock("job", options, async |token| token).await;
        assert_eq!(locks.with_lock("between", options, inner).await, Ok(Ok(token)));
        assert_eq!(try_now(&locks, "job").await.unwrap().hold_count(), 2);
        assert!(server.has("job"));

        assert_eq!(try_now(&other, "job").await.unwrap_err(), Error::Busy);
        let locks = locks.clone();
        let spawned = tokio::spawn(async move { try_now(&locks, "job").await });
        assert_eq!(spawned.await.unwrap().unwrap_err(), Error::Busy);
    };
    assert_eq!(soon(locks.with_lock("job", options, outer)).await, Ok(()));
    assert!(!server.has("job"));
}

#[tokio::test]
async fn futures_that_one_task_joins_still_exclude_each_other() {
    let server = Server::start();
    let (locks, inside) = (server.client().await, AtomicUsize::new(0));
    let work = async |_| {
        assert_eq!(inside.fetch_add(1, SeqCst), 0);
        tokio::time::sleep(ms(10)).await;
        inside.fetch_sub(1, SeqCst);
    };
    let turns = (0..5).map(|_| locks.with_lock("job", Options::default(), work));
    assert!(soon(join_all(turns)).await.iter().all(Result::is_ok));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn once_a_release_has_returned_the_lock_is_free_or_another_callers() {
    let server = Server::start();
    for round in 0..40 {
        let (locks, asking) = (server.client().await, AtomicUsize::new(0));
        let caller = async |_| {
            for _ in 0..=round {
                asking.fetch_add(1, SeqCst);
                hold(&locks, "job").await.release().await.unwrap();
                // A process could exit here, if this was the last caller.
                assert!(asking.fetch_sub(1, SeqCst) > 1 || !server.has("job"));
            }
        };
        join_all((0..3).map(caller)).await;
    }
}

#[test]
fn threads_with_no_runtime_take_turns_and_re_enter_only_through_their_guard() {
    let server = Server::start();
    let locks = Locks::blocking_connect(server.info()).unwrap();
    let (inside, options) = (AtomicUsize::new(0), Options::default());
    let work = |outer: &lockstorm_lock::Guard| {
        assert_eq!(inside.fetch_add(1, SeqCst), 0);
        assert_eq!(outer.reenter().unwrap().blocking_run(|inner| inner.token()), Ok(outer.token()));
        // This could be another job, which a pool runs here while the holder waits.
        assert_eq!(locks.blocking_try_lock("job", ms(0), options).unwrap_err(), Error::Busy);
        let endless = locks.blocking_lock("job", options);
        assert!(matches!(endless, Err(Error::Invalid(cause)) if cause.contains("reenter")));
        inside.fetch_sub(1, SeqCst);
    };
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                (0..25).for_each(|_| locks.blocking_with_lock("job", options, work).unwrap())
            });
        }
    });
    assert_eq!(locks.blocking_is_locked("job"), Ok(false));

    let robbed = locks.blocking_with_lock("job", options, |_| locks.blocking_force_release("job"));
    assert_eq!(robbed, Err(Error::Lost));
    drop(locks.blocking_lock("job", options));
    assert_eq!(locks.blocking_drain(PATIENCE), Ok(()));
    assert!(!server.has("job"));
}
