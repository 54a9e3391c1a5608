//! Beside clients that follow Redisson's protocol, played here by plain commands.

use lockstorm_lock::{Error, Locks};

use crate::support::*;

const CHANNEL: &str = "redisson_lock__channel:{job}";

/// Holds `job` as Redisson would, and checks that a waiter listens for its release and enters.
pub async fn waits_behind_a_foreign_holder(server: &Server, locks: &Locks, is_sharded: bool) {
    let (count, publish) =
        if is_sharded { ("SHARDNUMSUB", "SPUBLISH") } else { ("NUMSUB", "PUBLISH") };
    let listeners = || server.call::<(String, u32)>(&format!("PUBSUB {count} {CHANNEL}")).1;
    server.run("HSET job 7e1c:1 1");
    assert_eq!(try_now(locks, "job").await.unwrap_err(), Error::Busy);
    let waiter = wait_for(locks, "job");
    until("the waiter listens", || listeners() == 1).await;
    server.run("DEL job");
    server.run(&format!("{publish} {CHANNEL} 0"));
    waiter.await.unwrap().release().await.unwrap();
    until("it has stopped listening", || listeners() == 0).await;
}

/// Subscribes as a waiting Redisson would, and checks that it is given a turn despite our queue.
pub async fn gives_a_foreign_waiter_its_turn(
    server: &Server,
    clients: [&Locks; 2],
    is_sharded: bool,
) {
    let mut foreigner = server.connection();
    foreigner.set_read_timeout(Some(PATIENCE)).unwrap();
    redis::cmd(if is_sharded { "SSUBSCRIBE" } else { "SUBSCRIBE" })
        .arg(CHANNEL)
        .exec(&mut foreigner)
        .unwrap();
    let guard = hold(clients[0], "job").await;
    let waiter = wait_for(clients[1], "job");
    server.until_queued("job", 1).await;
    let released_at = std::time::Instant::now();
    guard.release().await.unwrap();
    let next = waiter.await.unwrap();
    assert!(released_at.elapsed() > ms(20), "our waiter must stand back");
    next.release().await.unwrap();
    let (_, channel, payload): (String, String, String) =
        redis::from_redis_value(foreigner.recv_response().unwrap()).unwrap();
    assert_eq!((channel.as_str(), payload.as_str()), (CHANNEL, "0"));
}

#[tokio::test]
async fn a_foreign_holder_excludes_us_and_we_listen_for_its_release() {
    let server = Server::start();
    waits_behind_a_foreign_holder(&server, &server.client().await, false).await;
}

#[tokio::test]
async fn each_foreign_announcement_makes_the_waiter_ask_again() {
    let server = Server::start();
    let proxy = Proxy::to(&server).await;
    server.run("HSET job 7e1c:1 1");
    let _waiter = wait_for(&proxy.client(&server).await, "job");
    // Heartbeats alone would need half a minute for these, which is past our patience.
    until("it has asked a hundred times", || {
        server.run(&format!("PUBLISH {CHANNEL} 0"));
        proxy.count("acquire") >= 100
    })
    .await;
}

#[tokio::test]
async fn a_foreign_waiter_is_told_of_a_free_key_though_ours_are_queued() {
    let server = Server::start();
    gives_a_foreign_waiter_its_turn(
        &server,
        [&server.client().await, &server.client().await],
        false,
    )
    .await;
}

#[tokio::test]
async fn a_key_that_is_no_lock_is_busy_and_is_never_deleted() {
    let server = Server::start();
    let locks = server.client().await;
    let redissons = "9f1c2d3e-4a5b-6c7d-8e9f-0a1b2c3d4e5f:7";
    for commands in [
        vec!["SET job theirs".to_owned()],
        vec!["RPUSH job theirs".to_owned()],
        vec!["HSET job name Ada".to_owned()],
        vec!["HSET job user:17 1".to_owned(), "PEXPIRE job 60000".to_owned()],
        vec![format!("HSET job {redissons} 1")],
        vec![format!("HSET job {redissons} 1 name Ada"), "PEXPIRE job 60000".to_owned()],
    ] {
        commands.iter().for_each(|command| server.run(command));
        let before: Vec<u8> = server.call("DUMP job");
        assert_eq!(try_now(&locks, "job").await.unwrap_err(), Error::Busy);
        assert!(matches!(locks.force_release("job").await, Err(Error::Invalid(_))), "{commands:?}");
        assert_eq!(server.call::<Vec<u8>>("DUMP job"), before);
        server.run("DEL job");
    }
    server.run(&format!("HSET job {redissons} 2"));
    server.run("PEXPIRE job 60000");
    assert_eq!(locks.force_release("job").await, Ok(true));
    assert!(!server.has("job"));
}

#[tokio::test]
async fn the_shared_counter_makes_one_sequence_with_a_fenced_lock() {
    let server = Server::start();
    let locks = server.builder().shared_counter(true).connect().await.unwrap();
    server.run("SET redisson_lock_token:{job} 41");
    assert_eq!(hold(&locks, "job").await.token(), 42);
    assert_eq!(server.call::<u64>("INCR redisson_lock_token:{job}"), 43);
    assert_eq!(hold(&locks, "job").await.token(), 44);
    crate::order::contend(&[locks, server.builder().shared_counter(true).connect().await.unwrap()])
        .await;
}
