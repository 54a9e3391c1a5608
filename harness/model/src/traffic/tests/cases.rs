//! The ways of locking that are known from the field, each as a few lines.

use std::io::{Cursor, Write};

use super::{Watch, counts, lines};
use crate::cause::Cause;
use crate::result::{LockRisk, VariantResult, Verdict};
use crate::scenario::{Scenario, Source};
use crate::traffic::patterns::Patterns;
use crate::traffic::{Capture, is_capture, keys, scenario_of};

/// Each line is the time in milliseconds, the client and a request. `$A` and `$B` are long tokens.
fn watch(traffic: &str) -> VariantResult {
    let mut watch = Watch::new(None);
    let traffic = traffic.replace("$A", "aaaaaaaa-aaaa-aaaa").replace("$B", "bbbbbbbb-bbbb-bbbb");
    for line in traffic.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let [at_ms, client, request] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!()
        };
        watch.read(0, &lines(at_ms.parse().unwrap(), client, request));
    }
    watch.finish()
}

fn risks(result: &VariantResult) -> Vec<(LockRisk, u64)> {
    result.locks.iter().flatten().flat_map(|family| family.risks.clone()).collect()
}

#[test]
fn a_late_holder_is_counted_once_and_its_successor_is_named() {
    let result = watch(
        "0 one SET k $A NX PX 100
         150 two SET k $B NX PX 100
         160 one EVALSHA renew 1 k $A 100; GET k
         170 one EVALSHA release 1 k $A; GET k
         180 two EVALSHA release 1 k $B; GET k; DEL k",
    );
    assert_eq!(counts(&result), [2, 0, 1]);
    assert_eq!(
        result.evidence[0].lines,
        [
            "one was granted k at 2023-11-14T22:13:20.000Z.",
            "Its lease ran out after 101 ms, and the holder came back 59.0 ms later.",
            "Meanwhile two had been granted the lock, at 2023-11-14T22:13:20.150Z.",
        ]
    );
}

#[test]
fn an_outlived_hold_lasts_until_its_holder_comes_back() {
    let result = watch("0 one SET k $A NX PX 100\n160 one EVALSHA release 1 k $A; GET k");
    assert_eq!(result.locks.unwrap()[0].hold_ms.unwrap().max, 160.0);
}

#[test]
fn an_expiry_alone_and_a_script_that_never_ran_are_no_violation() {
    let result = watch(
        "0 one SET k $A NX PX 100
         10 two SET k $B NX PX 100
         200 one EVALSHA unknown 1 k $A
         300 one SET k $A NX PX 100
         310 one EVALSHA release 1 k $A; GET k; DEL k",
    );
    assert_eq!((counts(&result), result.verdict), ([2, 1, 0], Verdict::Pass));
}

#[test]
fn a_script_that_finds_its_owner_overrules_the_clock() {
    let result = watch(
        "0 one SET k $A NX PX 100
         103 one EVALSHA renew 1 k $A 100; GET k; PEXPIRE k 100
         400 one EVALSHA release 1 k $A; GET k; DEL k",
    );
    assert_eq!((counts(&result), risks(&result)[0]), ([1, 0, 0], (LockRisk::NearTtl, 1)));
}

#[test]
fn an_owner_that_is_used_again_may_be_refused_after_its_lease() {
    // The digest is that of the text `take`.
    let take = sha1_smol::Sha1::from("take").digest();
    let result = watch(&format!(
        "0 one EVAL take 1 k 100 $A; exists k; hincrby k $A 1; pexpire k 100
         150 two EVAL take 1 k 100 $B; exists k; hincrby k $B 1; pexpire k 100
         160 one EVALSHA {take} 1 k 100 $A; exists k; hexists k $A; pttl k
         170 two EVALSHA free 1 k $B; hexists k $B; hincrby k $B -1; del k"
    ));
    assert_eq!(counts(&result), [2, 1, 0]);
}

#[test]
fn a_script_that_renews_a_lock_from_before_the_watch_is_not_taken_for_an_acquire() {
    let result = watch(
        "0 one EVALSHA extend 1 k $A 100; get k; set k $A PX 100
         10 one EVALSHA free 1 k $A; get k; del k
         20 two EVALSHA take 1 k $B 100; exists k; set k $B PX 100
         200 two EVALSHA extend 1 k $B 100; get k",
    );
    assert_eq!(counts(&result), [2, 0, 1]);
}

#[test]
fn a_waiter_that_is_handed_the_lock_is_late_only_if_it_took_it() {
    for (comeback, outlived) in [("take 1 k $B; HRANDFIELD k", 0), ("free 1 k $B; HDEL k $B", 1)] {
        let result = watch(&format!(
            "0 two EVALSHA take 1 k $B; HRANDFIELD k; ZADD queue 1 $B
             10 one EVALSHA free 1 k $A; HDEL k $A; HSET k $B 1; PEXPIRE k 100; PUBLISH inbox $B
             150 one EVALSHA other 1 k $A; EXISTS k; HSET k $A 1; PEXPIRE k 100
             160 two EVALSHA {comeback}
             170 one EVALSHA free 1 k $A; HDEL k $A"
        ));
        assert_eq!(counts(&result), [2, 0, outlived]);
        assert!(result.evidence.iter().all(|found| found.holds[0].owner == "two"));
    }
}

#[test]
fn a_script_that_only_asks_who_holds_is_not_a_return() {
    let result = watch(
        "0 one SET k $A NX PX 100
         10 one EVALSHA renew 1 k $A 100; GET k; PEXPIRE k 100
         20 one EVALSHA ttl 1 k $A; GET k; PTTL k
         200 one EVALSHA ttl 1 k $A; GET k",
    );
    assert_eq!(counts(&result), [1, 0, 0]);
}

#[test]
fn an_owner_inside_a_packed_argument_is_found_on_a_key_that_was_not_declared() {
    let result = watch(
        r"0 one EVALSHA next 1 q:wait \x81\xa5token\xb2$A; RPOPLPUSH q:wait q:active; SET q:1:lock $A PX 100
          10 one EVALSHA done 1 q:wait \x81\xa5token\xb2$A; GET q:1:lock; DEL q:1:lock; SET q:2:lock $A PX 100
          200 one EVALSHA done 1 q:wait \x81\xa5token\xb2$A; GET q:2:lock",
    );
    assert_eq!(counts(&result), [2, 0, 1]);
    assert_eq!(result.locks.unwrap()[0].pattern, "q:*:lock");
}

#[test]
fn a_script_that_takes_one_key_is_not_refused_another_that_it_inspects() {
    let result = watch(
        "0 one EVALSHA next 0 $A; SET q:1:lock $A PX 100
         10 two EVALSHA sweep 0 1700000000010; EXISTS q:swept; SET q:swept 1700000000010 PX 50; EXISTS q:1:lock
         20 one EVALSHA done 0 $A; GET q:1:lock; DEL q:1:lock",
    );
    assert_eq!(counts(&result), [1, 0, 0]);
    assert_eq!(result.locks.unwrap().len(), 1);
}

#[test]
fn a_token_that_its_client_deletes_unread_is_a_lock_though_nobody_was_refused() {
    let result = watch("0 one SET cron $A PX 100 NX\n10 one DEL cron");
    assert_eq!(counts(&result), [1, 0, 0]);
    assert_eq!(risks(&result), [(LockRisk::UncheckedRelease, 1)]);
}

#[test]
fn a_lease_that_runs_out_where_releases_name_no_owner_is_no_pass() {
    let kept = "0 one SET cron $A PX 100 NX\n10 one DEL cron";
    let other_lock = "20 one SET k $A NX PX 100\n30 one DELIFEQ k $A";
    assert_eq!(watch(kept).verdict, Verdict::Pass);
    for outlived in [
        "200 one SET cron $A PX 100 NX\n350 one DEL cron",
        "200 one SET cron $A PX 100 NX\n350 two SET cron $B PX 100 NX\n360 pooled DEL cron",
        "200 one SET cron $A PX 100 NX\n350 two SET cron $A PX 100 NX\n360 one DEL cron",
    ] {
        let result = watch(&format!("{kept}\n{other_lock}\n{outlived}"));
        assert_eq!((result.verdict, counts(&result)[2]), (Verdict::Inconclusive, 0), "{outlived}");
        assert!(result.reasons[0].starts_with("A lease of cron ran out"), "{outlived}");
    }
}

#[test]
fn an_entry_that_is_added_and_deleted_is_not_a_lock() {
    let long = "x".repeat(200);
    for traffic in [
        "0 one GET k:1\n1 one SET k:1 $A NX PX 100\n2 one DEL k:1",
        "0 one SET k:1 $A NX PX 100\n1 two GET k:1\n2 one SET k:2 $B NX PX 100\n3 one DEL k:2",
        "0 one SET k:1 $A NX PX 100\n1 one SET k:1 $B PX 100\n2 one SET k:2 $B NX PX 100\n3 one DEL k:2",
        "0 one SET k:1 $A NX PX 100\n1 two DEL k:1",
        "0 one SET k:1 $A PX 100\n1 one DEL k:1",
        "0 one SET k:1 $A NX\n1 one DEL k:1",
        "0 one SET k:1 pending NX PX 100\n1 one DEL k:1",
        &format!("0 one SET k:1 {long} NX PX 100\n1 one DEL k:1"),
    ] {
        assert!(watch(traffic).locks.unwrap().is_empty(), "{traffic}");
    }
}

#[test]
fn an_id_that_a_script_made_is_not_an_owner_that_comes_back() {
    let result = watch(
        "0 one EVALSHA add 0 mail; INCR q:id; SET q:once 1234567 PX 100 NX
         10 one EVALSHA add 0 mail; INCR q:id; SET q:once 1234568 PX 100 NX
         200 two EVALSHA remove 0 1234567; GET q:once",
    );
    assert_eq!(counts(&result)[2], 0);
}

#[test]
fn an_id_that_names_another_key_is_not_an_owner_that_comes_back() {
    let result = watch(
        "0 one EVALSHA add 0 $A; EXISTS q:$A; SET q:once $A PX 100 NX
         10 one EVALSHA add 0 $B; EXISTS q:$B; SET q:once $B PX 100 NX
         200 two EVALSHA remove 0 $A; GET q:once",
    );
    assert_eq!(counts(&result)[2], 0);
}

#[test]
fn a_member_of_a_sorted_set_can_be_an_owner() {
    let take = "ZSCORE k $A; ZSCORE k __write__; ZADD k 1 $A; ZADD k 1 __write__; PEXPIRE k 100";
    let result = watch(&format!(
        "0 one EVALSHA take 1 k $A; {take}
         10 one EVALSHA free 1 k $A; ZSCORE k $A; ZREM k $A; ZREM k __write__
         20 one EVALSHA take 1 k $A; {take}
         200 one EVALSHA free 1 k $A; ZSCORE k $A"
    ));
    assert_eq!(counts(&result), [2, 0, 1]);
}

#[test]
fn readers_that_share_a_key_raise_nothing() {
    let result = watch(
        "0 one EVALSHA read 1 k $A; hget k mode; hincrby k $A 1; pexpire k 100
         50 two EVALSHA read 1 k $B; hget k mode; hincrby k $B 1; pexpire k 100
         120 one EVALSHA free 1 k $A; hexists k $A; hdel k $A
         130 two EVALSHA free 1 k $B; hexists k $B; hdel k $B; del k",
    );
    assert_eq!(counts(&result)[2], 0);
}

#[test]
fn a_lock_that_another_deleted_or_flushed_has_that_cause() {
    for (request, cause) in [("DEL k", Cause::ReleasedByAnother), ("FLUSHDB", Cause::ServerForgot)]
    {
        let result = watch(&format!(
            "0 one PING
             200 one SET k $A NX PX 100
             210 two {request}
             220 one EVALSHA release 1 k $A; GET k"
        ));
        assert_eq!(result.evidence[0].cause, cause);
    }
}

#[test]
fn a_ttl_from_a_second_command_and_a_delete_under_watch_are_no_risk() {
    let result = watch(
        "0 one SETNX k $A
         1 one EXPIRE k 10
         2 one WATCH k
         3 one GET k
         4 one DEL k",
    );
    assert_eq!(risks(&result), []);
    assert_eq!(counts(&result), [1, 0, 0]);
}

#[test]
fn on_a_quorum_only_a_majority_holds() {
    let mut watch = Watch::new(Some(3));
    let (won, lost) = ("; GET k; DEL k", "; GET k");
    for (at_ms, servers, request) in [
        (0, 0..3, "PING".into()),
        (200, 0..2, "SET k a NX PX 100".into()),
        (200, 2..3, "SET k b NX PX 100".into()),
        (210, 0..2, format!("EVALSHA release 1 k a{won}")),
        (400, 0..3, format!("EVALSHA release 1 k b{lost}")),
        (500, 0..3, "SET k c NX PX 100".into()),
        (700, 0..3, format!("EVALSHA release 1 k c{lost}")),
    ] {
        servers.for_each(|server| watch.read(server, &lines(at_ms, "one", &request)));
    }
    assert_eq!(counts(&watch.finish()), [2, 0, 1]);
}

#[test]
fn a_slow_servers_grant_during_the_release_is_no_second_hold() {
    let (take, release) = ("SET k a NX PX 100", "EVALSHA release 1 k a; GET k; DEL k");
    for servers in [3, 5] {
        let mut watch = Watch::new(Some(servers));
        let majority = servers / 2 + 1;
        let grants = (0..majority).map(|server| (server, take));
        let late = (majority..servers).map(|server| (server, take));
        let releases = (1..servers).map(|server| (server, release));
        for (server, request) in grants.chain([(0, release)]).chain(late).chain(releases) {
            watch.read(server, &lines(200, "one", request));
            watch.read(server, &lines(200, "one", "PING"));
        }
        assert_eq!(counts(&watch.finish()), [1, 0, 0], "{servers} servers");
    }
}

#[test]
fn ids_are_masked_and_words_become_ids_when_there_are_many() {
    let mut patterns = Patterns::default();
    let mut pattern = |name: &str| {
        let family = patterns.family_of(name);
        patterns.families[family].pattern.to_string()
    };
    for (name, expected) in [
        ("order:17", "order:*"),
        ("{order}:17:ship", "{order}:*:ship"),
        ("lock_order_17", "lock_order_*"),
        ("job:fe3e20d5-d177-4f1e-8bfe-abcdefabcdef", "job:*"),
        ("report-2024-05-01.lock", "report-*.lock"),
        ("mail:ada@example.com", "mail:*"),
        ("nightly", "nightly"),
    ] {
        assert_eq!(pattern(name), expected);
    }
    let last = ('a'..='z').map(|name| pattern(&format!("user:{name}:lock"))).collect::<Vec<_>>();
    assert_eq!([&last[0], &last[25]], ["user:a:lock", "user:*:lock"]);
}

#[test]
fn more_names_than_there_is_room_for_push_out_no_lock() {
    let (mut watch, names) = (Watch::new(None), keys::LIMIT as u64);
    watch.read(0, &lines(0, "one", "SET job:1 slow NX PX 100"));
    watch.read(0, &lines(1, "two", "SET job:1 other NX PX 100"));
    for name in 0..names {
        watch.read(0, &lines(200, "one", &format!("SET seen:{name} 1 NX EX 86400")));
        watch.read(0, &lines(200, "one", &format!("SET order:{name} a NX EX 1")));
        watch.read(0, &lines(200, "one", &format!("DELIFEQ order:{name} a")));
    }
    assert!(watch.recogniser.keys() <= keys::LIMIT);
    watch.read(0, &lines(300, "one", "EVALSHA release 1 job:1 slow; GET job:1"));
    let result = watch.finish();
    assert_eq!(counts(&result), [names + 1, 1, 1]);
    let estimate = result.locks.unwrap()[0].keys;
    assert!(estimate.abs_diff(names) < names / 5, "{estimate}");
}

#[test]
fn a_scenario_is_written_whatever_the_names() {
    for name in [r#"a\"\n[x]#'"#, &"é".repeat(300), "{x}"] {
        let result = watch(&format!("0 one SET {name} $A NX\n7 one DELIFEQ {name} $A"));
        let text = scenario_of(&result).unwrap();
        let source = Source { label: "seen".into(), default_name: "seen".into(), text };
        let scenario = Scenario::parse(&source, &[]).unwrap_or_else(|error| panic!("{error}"));
        assert!(result.locks.unwrap()[0].pattern.starts_with(&scenario.variants[0].name));
    }
}

#[test]
fn a_capture_is_read_however_it_was_saved() {
    let requests = [(0, "SET k a NX PX 100"), (200, "EVALSHA release 1 k a; GET k")];
    let plain =
        requests.map(|(at_ms, request)| lines(at_ms, "[::1]:7", request).join("\n")).join("\n");
    assert!(Capture::open(Cursor::new(plain.replace('\n', "\r"))).is_err());
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(plain.as_bytes()).unwrap();
    let texts = [
        (format!("\u{feff}{}\r\n", plain.replace('\n', "\r\n")), 1),
        (format!("$ redis-cli monitor\nOK\n{plain}\n1700000001.00"), 1),
        (plain.replacen('\n', "\nError: Server closed the connection\nOK\n", 1), 0),
    ];
    let files = texts.map(|(text, outlived)| (text.into_bytes(), outlived));
    for (file, outlived) in files.into_iter().chain([(zipped.finish().unwrap(), 1)]) {
        assert!(is_capture(&file));
        let (mut capture, mut watch) =
            (Capture::open(Cursor::new(file)).unwrap(), Watch::new(None));
        while capture.stamp().is_some() {
            capture.feed(0, &mut watch.recogniser).unwrap();
        }
        let result = watch.finish();
        assert_eq!((counts(&result)[2], result.gaps.len() as u64), (outlived, 1 - outlived));
    }
}
