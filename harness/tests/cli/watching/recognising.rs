//! What is a lock and what is not, in a real server's traffic.

use serde_json::json;

use crate::support::application::{Application, server};
use crate::support::watching::Watching;

const FIXED_WINDOW: &str =
    "redis.call('set', KEYS[1], 0, 'nx', 'px', ARGV[1]) return redis.call('incr', KEYS[1])";
const SLIDING_WINDOW: &str = "if redis.call('zcard', KEYS[1]) < 2 then redis.call('zadd', KEYS[1], 1, ARGV[1]) redis.call('pexpire', KEYS[1], 40) end";
const TOKEN_BUCKET: &str =
    "if redis.call('get', KEYS[1]) ~= ARGV[1] then redis.call('psetex', KEYS[1], 40, ARGV[1]) end";
const GET_OR_SET: &str =
    "return redis.call('get', KEYS[1]) or redis.call('set', KEYS[1], ARGV[1], 'px', 40)";
const TOUCH: &str = "if redis.call('get', KEYS[1]) then redis.call('pexpire', KEYS[1], 40) end";

#[test]
fn caches_sessions_limiters_idempotency_keys_and_queues_raise_nothing() {
    let (server, url) = server();
    let watching = Watching::start(&url, &["--json"]);
    let mut app = Application::of(&server);
    // Each round but the first comes after all of its keys have expired.
    for _ in 0..3 {
        for step in ["first-request-0001", "first-request-0001", "second-request-002"] {
            for command in [
                "GET page:1",
                "SET page:1 html PX 40",
                "GET page:1",
                "DEL page:1",
                "PSETEX page:2 40 html",
                "SET page:2 html XX PX 40",
                "HSET session:1 user ada visits 1",
                "HINCRBY session:1 visits 1",
                "PEXPIRE session:1 40",
                "HDEL session:1 visits",
                "PSETEX session:2 40 ada",
                "SET hits:1 0 NX PX 40",
                "INCR hits:1",
                "SET idempotency:1 pending NX PX 40",
                "SET idempotency:1 done XX PX 40",
                "SET seen:1 1 NX PX 40",
                "LPUSH jobs work",
                "RPOPLPUSH jobs active",
                "LREM active 1 work",
                "ZADD delayed 1 work",
                "ZREM delayed work",
                "XADD events * kind work",
            ] {
                app.send::<()>(&Vec::from_iter(command.split(' ')));
            }
            app.run(FIXED_WINDOW, "fixed:1", &["40"]);
            app.run(SLIDING_WINDOW, "sliding:1", &[step]);
            app.run(TOKEN_BUCKET, "bucket:1", &[step]);
            app.run(GET_OR_SET, "computed:1", &[step]);
            app.run(TOUCH, "session:2", &["ada"]);
        }
        // Two clients miss at once, and both fill the cache.
        (0..2).for_each(|_| app.send::<()>(&["GET", "added:1"]));
        (0..2).for_each(|_| _ = app.acquire("added:1", "html", 40));
        app.await_expiry("added:1");
    }
    assert!(app.acquire("seen:2", "1", 60_000) && !app.acquire("seen:2", "1", 60_000));
    app.hold("order:1");

    let result = &watching.stop().0.exits(0).variants()[0];
    let patterns = result["locks"].as_array().unwrap().iter().map(|family| &family["pattern"]);
    // A key that keeps a duplicate out is refused as a lock is.
    assert_eq!(Vec::from_iter(patterns), ["seen:*", "order:*"]);
    assert_eq!(result["violations"], json!({"lease_kept": 0}));
}

#[test]
fn a_lock_from_before_the_watch_is_not_given_to_those_that_it_refused() {
    let (server, url) = server();
    let mut app = Application::of(&server);
    assert!(app.acquire("order:1", "early", 60_000));
    let watching = Watching::start(&url, &["--json"]);
    assert!(!app.acquire("order:1", "refused", 60_000) && !app.release("order:1", "refused"));
    assert!(!app.acquire("order:1", "another", 60_000) && app.release("order:1", "early"));
    app.hold("order:1");

    let result = &watching.stop().0.exits(0).variants()[0];
    assert_eq!([&result["acquired"], &result["refused"]], [1, 2]);
}

#[test]
fn no_ttl_and_an_unchecked_release_are_risks_and_prove_nothing() {
    let (server, url) = server();
    let watching = Watching::start(&url, &["--keys", "cron:*", "--keys", "job:?"]);
    let [mut slow, mut next] = [(); 2].map(|()| Application::of(&server));
    assert!(slow.acquire("cron:report", "slow", 50));
    next.await_expiry("cron:report");
    assert!(
        next.acquire("cron:report", "next", 60_000) && !slow.acquire("cron:report", "again", 50)
    );
    slow.send::<()>(&["DEL", "cron:report"]);
    assert!(
        slow.send::<bool>(&["SETNX", "job:1", "a"]) && !next.send::<bool>(&["SETNX", "job:1", "b"])
    );
    slow.send::<()>(&["DEL", "job:1"]);
    slow.outlive("job:10");

    let (finished, sandbox) = watching.stop();
    finished
        .exits(3)
        .says("A lease of cron:report ran out")
        .says("Risk in job:*, once: the lock had no ttl")
        .says("Not tested: lease_kept");
    let result = &sandbox.saved_result()["scenarios"][0]["variants"][0];
    assert_eq!(result["locks"][0]["risks"], json!({"unchecked_release": 1, "late_release": 1}));
    assert_eq!(result["violations"], json!({}));
}
