//! Command faults. Here `INCR` or a script acquires, and `DEL` releases.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use lockstorm_model::scenario::CommandAction::{DelayReply, DelayRequest, DropReply, ErrorReply};
use lockstorm_model::scenario::ErrorKind as RedisError;
use lockstorm_model::scenario::FaultKind;
use lockstorm_model::scenario::Operation::{Acquire, Notify, Release};
use lockstorm_system::clock;

use super::fixture::{Client, Fixture, HOUR, on};
use crate::frame::FRAME_LIMIT_BYTES;
use crate::{Traffic, Wire};

const DELAY: Duration = Duration::from_millis(200);
const INJECTED: &str = "-ERR lockstorm injected this error";
const SCRIPT: &str = "return(redis.call('INCR',KEYS[1]))";

fn wire(acquire: &str) -> Wire {
    let declared =
        serde_json::json!({"acquire": {"command": acquire}, "release": {"command": "del"}});
    serde_json::from_value(declared).unwrap()
}

async fn fixture(acquire: &str) -> (Fixture, Client) {
    let fixture = Fixture::embedded().await;
    fixture.proxy.recognise(&fixture.link, wire(acquire));
    let client = fixture.client().await;
    (fixture, client)
}

fn cold_script() -> String {
    format!("EVALSHA {} 1 key", redis::Script::new(SCRIPT).get_hash())
}

#[tokio::test]
async fn a_dropped_reply_lets_the_command_run_and_then_closes() {
    let (mut fixture, mut client) = fixture("INCR").await;
    let fault = fixture.inject(on(Acquire, DropReply { close: true })).await;
    assert!(fixture.proxy.struck(&fault).now_or_never().is_none());
    let before_ns = clock::now();
    client.send("PING; INCR key; PING").await;
    assert_eq!(client.reply().await, "+PONG");
    assert_eq!(client.next().await, Err(ErrorKind::UnexpectedEof));
    assert!((before_ns..=clock::now()).contains(&fixture.proxy.struck(&fault).await));
    fixture.until_server_connections(0).await;
    assert_eq!(fixture.client().await.call("INCR key").await, ":2");
    assert_eq!(fixture.heal(fault).await, 1);
}

#[tokio::test]
async fn a_silent_drop_lets_no_later_reply_answer_the_wrong_command() {
    let (mut fixture, mut client) = fixture("INCR").await;
    let fault = fixture.inject(on(Acquire, DropReply { close: false })).await;
    client.send("INCR key").await;
    fixture.proxy.struck(&fault).await;
    client.send("SET later 1").await;
    fixture.until_server_has("later").await;
    assert!(client.hears_nothing().await);
    assert_eq!(fixture.heal(fault).await, 1);
    assert!(client.next().await.is_err());
}

#[tokio::test]
async fn a_delayed_reply_keeps_its_place_and_its_delay_outlasts_a_heal() {
    let (mut fixture, mut client) = fixture("INCR").await;
    let start = Instant::now();
    let short = fixture.inject(on(Release, DelayReply(DELAY))).await;
    client.send("DEL key; PING").await;
    assert_eq!(client.replies(2).await, [":0", "+PONG"]);
    assert!(start.elapsed() >= DELAY);
    assert_eq!(fixture.heal(short).await, 1);

    let long = fixture.inject(on(Acquire, DelayReply(HOUR))).await;
    client.send("PING; INCR key").await;
    assert_eq!(client.reply().await, "+PONG");
    fixture.proxy.struck(&long).await;
    assert!(fixture.server_has("key").await);
    fixture.heal(long).await;
    assert!(client.hears_nothing().await);
}

#[tokio::test]
async fn a_delayed_request_arrives_after_its_caller_has_left() {
    let (mut fixture, mut client) = fixture("INCR").await;
    let _fault = fixture.inject(on(Acquire, DelayRequest(DELAY))).await;
    let start = Instant::now();
    client.send("INCR key").await;
    drop(client);
    fixture.until_server_has("key").await;
    assert!(start.elapsed() >= DELAY);
}

#[tokio::test]
async fn an_error_takes_the_place_of_a_command_that_never_runs() {
    for protocol in [2, 3] {
        let (fixture, mut client) = fixture("INCR").await;
        client.call(&format!("HELLO {protocol}")).await;
        let fault = fixture.inject(on(Acquire, ErrorReply(RedisError::Err))).await;
        client.send("HSET hash a b; HGETALL hash; GET none; INCR key; INCR key").await;
        assert_eq!(client.replies(5).await[3..], [INJECTED, ":1"]);
        assert_eq!(fixture.heal(fault).await, 1);
    }
}

#[tokio::test]
async fn the_count_is_a_total_over_the_links() {
    let (fixture, first) = fixture("INCR").await;
    let other = fixture.another_link(Traffic::Commands).await;
    fixture.proxy.recognise(&other, wire("INCR"));
    let mut clients = [first, Client::connect(other.address).await];
    let kind = FaultKind::ErrorReply { op: Acquire, count: 3, error: RedisError::Err };
    let fault = fixture.proxy.inject(&[fixture.link.clone(), other], kind).await.unwrap();
    let mut replies = Vec::new();
    for turn in 0..5 {
        replies.push(clients[turn % 2].call("INCR key").await);
    }
    assert_eq!(replies, [INJECTED, INJECTED, INJECTED, ":1", ":2"]);
    let strikes = std::iter::from_fn(|| fixture.proxy.struck(&fault).now_or_never());
    assert_eq!(strikes.count(), 3);
    assert_eq!(fixture.heal(fault).await, 3);
}

#[tokio::test]
async fn a_fault_that_healed_unused_strikes_nothing() {
    let (fixture, mut client) = fixture("INCR").await;
    let fault = fixture.inject(on(Acquire, ErrorReply(RedisError::Err))).await;
    assert_eq!(client.call("DEL key").await, ":0");
    assert_eq!(fixture.heal(fault).await, 0);
    assert_eq!(client.call("INCR key").await, ":1");
}

#[tokio::test]
async fn a_reply_fault_passes_over_noscript() {
    let (mut fixture, mut client) = fixture("EVALSHA").await;
    let fault = fixture.inject(on(Acquire, DropReply { close: true })).await;
    assert!(client.call(&cold_script()).await.starts_with("-NOSCRIPT"));
    client.send(&format!("EVAL {SCRIPT} 1 key")).await;
    assert!(client.next().await.is_err());
    assert!(fixture.server_has("key").await);
    assert_eq!(fixture.heal(fault).await, 1);
}

#[tokio::test]
async fn a_delayed_request_that_meets_noscript_is_delayed_again() {
    let (fixture, mut client) = fixture("EVALSHA").await;
    let fault = fixture.inject(on(Acquire, DelayRequest(DELAY))).await;
    assert!(client.call(&cold_script()).await.starts_with("-NOSCRIPT"));
    let start = Instant::now();
    assert_eq!(client.call(&format!("EVAL {SCRIPT} 1 key")).await, ":1");
    assert!(start.elapsed() >= DELAY);
    assert_eq!(client.call(&cold_script()).await, ":2");
    assert_eq!(fixture.heal(fault).await, 2);
}

#[tokio::test]
async fn in_a_transaction_the_reply_that_counts_is_that_of_exec() {
    let (mut fixture, mut client) = fixture("INCR").await;
    let _fault = fixture.inject(on(Acquire, DropReply { close: true })).await;
    client.send("MULTI; INCR key; DISCARD; MULTI; INCR key").await;
    assert_eq!(client.replies(5).await, ["+OK", "+QUEUED", "+OK", "+OK", "+QUEUED"]);
    client.send("EXEC").await;
    assert!(client.next().await.is_err());
    assert_eq!(fixture.direct.call("GET key").await, "$1 1");
}

#[tokio::test]
async fn an_error_in_a_transaction_aborts_it() {
    let (mut fixture, mut client) = fixture("INCR").await;
    let _fault = fixture.inject(on(Acquire, ErrorReply(RedisError::Err))).await;
    client.send("MULTI; SET other 1; INCR key; EXEC").await;
    assert_eq!(client.replies(3).await, ["+OK", "+QUEUED", INJECTED]);
    assert!(client.reply().await.starts_with("-EXECABORT"));
    assert!(!fixture.server_has("other").await);
}

#[tokio::test]
async fn replies_stay_in_step_through_subscriptions_and_their_errors() {
    for protocol in [2, 3] {
        let (mut fixture, mut client) = fixture("INCR").await;
        client.call(&format!("HELLO {protocol}")).await;
        let _fault = fixture.inject(on(Acquire, ErrorReply(RedisError::Err))).await;
        client
            .send("UNSUBSCRIBE; SUBSCRIBE a b c; SUBSCRIBE; PSUBSCRIBE p*; SSUBSCRIBE s; PING")
            .await;
        client.replies(8).await;
        fixture.direct.call("PUBLISH a 1").await;
        client
            .send("UNSUBSCRIBE; PUNSUBSCRIBE; SUNSUBSCRIBE s t; ECHO before; INCR key; INCR key")
            .await;
        assert_eq!(client.replies(10).await[7..], ["$6 before", INJECTED, ":1"]);
    }
}

#[tokio::test]
async fn a_dropped_notification_is_all_that_goes_missing() {
    for (protocol, shard) in [(2, ""), (3, ""), (2, "S"), (3, "S")] {
        let (mut fixture, mut client) = fixture("INCR").await;
        client.call(&format!("HELLO {protocol}")).await;
        let fault = fixture.inject(on(Notify, DropReply { close: false })).await;
        client.call(&format!("{shard}SUBSCRIBE channel")).await;
        for message in ["lost", "kept"] {
            assert_eq!(
                fixture.direct.call(&format!("{shard}PUBLISH channel {message}")).await,
                ":1"
            );
        }
        assert!(client.reply().await.ends_with("kept"));
        assert_eq!(fixture.heal(fault).await, 1);
    }
}

#[tokio::test]
async fn a_reply_that_looks_like_a_notification_is_none() {
    for commands in ["HELLO 2; PING", "HELLO 3; SUBSCRIBE channel"] {
        let (fixture, mut client) = fixture("INCR").await;
        let fault = fixture.inject(on(Notify, DropReply { close: true })).await;
        client.send(&format!("{commands}; RPUSH list message a b; LRANGE list 0 -1")).await;
        assert_eq!(client.replies(4).await[3], "*3 $7 message $1 a $1 b");
        assert_eq!(fixture.heal(fault).await, 0);
    }
}

#[tokio::test]
async fn replies_stay_in_step_after_a_command_too_long_to_keep_back() {
    let (fixture, mut client) = fixture("INCR").await;
    let _fault = fixture.inject(on(Acquire, ErrorReply(RedisError::Err))).await;
    let value = "x".repeat(2 * FRAME_LIMIT_BYTES);
    client.send(&format!("SET large {value}; STRLEN large; INCR key")).await;
    assert_eq!(client.replies(3).await, ["+OK", ":2097152", INJECTED]);
    assert_eq!(fixture.proxy.commands(), 4);
}

#[tokio::test]
async fn a_connection_that_cannot_be_followed_is_never_struck() {
    let (fixture, mut client) = fixture("INCR").await;
    let fault = fixture.inject(on(Acquire, ErrorReply(RedisError::Err))).await;
    client.send("CLIENT REPLY SKIP; PING; INCR key").await;
    assert_eq!(client.reply().await, ":1");
    assert_eq!(fixture.heal(fault).await, 0);
}
