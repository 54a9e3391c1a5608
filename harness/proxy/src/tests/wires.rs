//! Recognising operations: declared patterns, taps, and learning from one cycle.

use lockstorm_model::scenario::CommandAction::ErrorReply;
use lockstorm_model::scenario::ErrorKind;
use lockstorm_model::scenario::Operation::{self, Acquire, Notify, Release, Renew};
use lockstorm_system::clock;

use super::fixture::{Fixture, encode, on};
use crate::tap::Taps;
use crate::{Seen, Wire};

/// Learns from a cycle on `key` that enters at 10 and exits at 20.
fn learn(cycle: &[(u64, &str)]) -> Wire {
    let seen = cycle.iter().map(|&(at_ns, command)| Seen {
        at_ns,
        arguments: command.split(' ').map(Vec::from).collect(),
    });
    Wire::learn(&seen.collect::<Vec<_>>(), "key", 10, 20)
}

fn operations(wire: &Wire, command: &str) -> Vec<Operation> {
    let arguments: Vec<_> = command.split(' ').map(str::as_bytes).collect();
    let all = [Acquire, Renew, Release, Notify].into_iter();
    all.filter(|&operation| wire.matches(operation, &arguments)).collect()
}

fn declared(json: &str) -> Wire {
    serde_json::from_str(json).unwrap()
}

#[test]
fn a_declared_argument_is_one_whole_argument_and_a_batch_can_be_two_operations() {
    let wire = declared(
        r#"{"acquire": {"command": "EVALSHA", "argument": "acquire"}, "release": {"argument": "release"},
            "renew": {}, "later": 1}"#,
    );
    assert_eq!(operations(&wire, "eval body 1 key acquire"), [Acquire]);
    assert_eq!(operations(&wire, "EVALSHA abc 1 key acquire release"), [Acquire, Release]);
    assert_eq!(operations(&wire, "EVALSHA abc 1 key reacquire"), []);
    assert_eq!(operations(&wire, "SET key acquire"), []);
    assert!(wire.knows(Acquire) && !wire.knows(Renew) && wire.knows(Notify));
}

#[test]
fn the_first_write_that_names_the_key_is_the_operation() {
    let wire = learn(&[
        (1, "CLIENT SETINFO"),
        (2, "SUBSCRIBE channel:{key}"),
        (3, "GET prefix:key"),
        (4, "SET prefix:key owner NX"),
        (15, "pttl prefix:key"),
        (21, "GET prefix:key"),
        (22, "DEL prefix:key"),
    ]);
    assert_eq!(operations(&wire, "set other owner NX"), [Acquire]);
    assert_eq!(operations(&wire, "GET other"), []);
    assert_eq!(operations(&wire, "DEL other"), [Release]);
    assert!(!wire.knows(Renew));
}

#[test]
fn a_renewal_that_passes_after_the_exit_is_not_the_release() {
    let wire = learn(&[(1, "SET key"), (15, "PEXPIRE key"), (21, "PEXPIRE key"), (22, "DEL key")]);
    assert_eq!(operations(&wire, "PEXPIRE other"), [Renew]);
    assert_eq!(operations(&wire, "DEL other"), [Release]);
}

#[test]
fn operations_that_look_alike_stay_unknown() {
    let wire =
        learn(&[(1, "FCALL lock 1 key"), (15, "FCALL lock 1 key"), (21, "FCALL unlock 1 key")]);
    assert!(!wire.knows(Acquire) && !wire.knows(Renew) && wire.knows(Release));
    let wire = learn(&[(1, "SET key"), (15, "FCALL own 1 key"), (21, "FCALL own 1 key")]);
    assert!(wire.knows(Acquire) && !wire.knows(Renew) && !wire.knows(Release));
}

#[test]
fn a_tap_is_bounded() {
    let mut taps = Taps::default();
    let tap = taps.open();
    let command = encode(&"x".repeat(100_000));
    (0..100).for_each(|at_ns| taps.record(at_ns, &command));
    assert_eq!(tap.finish().len(), 41);
}

#[tokio::test]
async fn a_tap_keeps_no_password() {
    let fixture = Fixture::embedded().await;
    let mut client = fixture.client().await;
    let tap = fixture.proxy.tap(&fixture.link);
    client.send("auth secret; HELLO 2 AUTH default secret; GET key").await;
    client.replies(3).await;
    let seen: Vec<_> = tap.finish().iter().map(|seen| seen.arguments.join(&b' ')).collect();
    assert_eq!(seen, [&b"auth"[..], b"HELLO", b"GET key"]);
}

#[tokio::test]
async fn a_script_learned_by_its_body_is_struck_by_its_digest_and_no_other_script_is() {
    let fixture = Fixture::embedded().await;
    let mut client = fixture.client().await;
    let by_digest = |body| format!("EVALSHA {} 1 key", redis::Script::new(body).get_hash());
    let tap = fixture.proxy.tap(&fixture.link);
    client.call("EVAL return(1) 1 scratch").await;
    let held_ns = clock::now();
    client.call("EVAL return(2) 1 scratch").await;
    fixture.proxy.recognise(&fixture.link, Wire::learn(&tap.finish(), "scratch", held_ns, held_ns));

    let _fault = fixture.inject(on(Release, ErrorReply(ErrorKind::Err))).await;
    assert_eq!(client.call(&by_digest("return(1)")).await, ":1");
    assert!(client.call(&by_digest("return(2)")).await.contains("injected"));
}
