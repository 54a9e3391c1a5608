//! `--redis`: a run on a server that lockstorm did not start.

use rustix::process::Signal;

use crate::support::own_redis::{self, LITTERING, LOGIN, OwnRedis, assert_no_password};
use crate::support::{Finished, Sandbox, eventually};

const SERVER: &str = "redis-server";
const ALL_RIGHTS: &str = "~* &* +@all";

#[test]
fn a_run_uses_its_own_keys_and_removes_them() {
    own_redis::a_run_uses_its_own_keys_and_removes_them(SERVER);
}

#[test]
fn faults_reach_a_tls_server_whose_certificate_is_trusted() {
    own_redis::faults_reach_a_tls_server_whose_certificate_is_trusted(SERVER);
}

#[test]
fn keys_are_removed_after_ctrl_c_and_after_sigkill() {
    let server = OwnRedis::with_user(SERVER, "", ALL_RIGHTS);
    for signal in [Signal::INT, Signal::KILL] {
        let sandbox = Sandbox::new();
        let run = sandbox.start(&LITTERING.replace("400ms", "50s"), &["--redis", &server.url(1)]);
        eventually("keys to be left", || (server.keys(1).len() > 20).then_some(()));
        run.signal(signal);
        run.finish();
        eventually("the keys to go", || server.keys(1).is_empty().then_some(()));
    }
}

#[test]
fn what_needs_a_private_server_is_refused_before_any_connection() {
    let server = OwnRedis::with_user(SERVER, "", ALL_RIGHTS);
    server.ask::<()>(0, "CONFIG RESETSTAT");
    for (setting, complaint) in [
        ("fault = [{ kind = 'crash', target = 'primary' }]", "`crash"),
        ("fault = [{ kind = 'pause', target = 'node:0' }]", "`pause"),
        ("fault = [{ kind = 'evict' }]", "`evict"),
        ("fault = [{ kind = 'script_flush' }]", "`script_flush"),
        ("fault = [{ kind = 'client_kill' }]", "`client_kill"),
        ("fault = [{ kind = 'clock_jump', by = '1s' }]", "`clock_jump"),
        ("fault = [{ kind = 'backup' }]", "`backup"),
        ("redis.topology = 'replicated'\nfault = [{ kind = 'failover' }]", "`failover"),
        ("redis.without = ['WAIT']", "`redis.without`"),
        ("redis.config = { maxmemory = '1mb' }", "`redis.config`"),
        ("redis.topology = 'cluster'", "topology `cluster`"),
        (
            "redis.topology = 'replicated'\nfault = [{ kind = 'reset', target = 'replication' }]",
            "between them",
        ),
    ] {
        let sandbox = Sandbox::new();
        let scenario = format!("[[variant]]\nname = 'fine'\n[[variant]]\nname = 'last'\n{setting}");
        let finished = sandbox.run(&scenario, &["--redis", &server.url(0)]);
        finished.exits(2).says("variant last").says(complaint);
        assert!(!sandbox.path("out").exists());
    }
    let statistics: String = server.ask(0, "INFO commandstats");
    assert!(!statistics.contains("cmdstat_auth"), "{statistics}");
}

#[test]
fn a_driver_that_prints_its_setup_gives_no_password_away() {
    let server = OwnRedis::with_user(SERVER, "", ALL_RIGHTS);
    let quoted = r#"$(printf %s "$setup" | sed 's/[\\"]/\\&/g')"#;
    for ending in [
        // From the password on, so that the cut which shortens a quote falls after it.
        r#"printf '%s\n' "${setup#*password}""#.into(),
        format!(r#"printf '{{"type": "fatal", "message": "%s"}}\n' "{quoted}""#),
        "exit 1".into(),
    ] {
        let sandbox = Sandbox::new();
        let driver = format!(
            r#"echo '{{"type": "hello", "protocol": 1, "driver": "loud", "version": "1"}}'
            read -r setup
            env | grep '^LOCKSTORM' > inherited
            printf '%s\n' "$setup" >&2
            {ending}"#
        );
        sandbox.write("driver.sh", driver);
        sandbox.write("loud.toml", "lock.driver = { command = ['sh', 'driver.sh'] }");
        let mut command = sandbox.command(&["run", "loud.toml", "--out", "out"]);
        let output = command.env("LOCKSTORM_REDIS_URL", server.url(0)).output().unwrap();
        let finished = Finished::from(output).says("***");
        assert_no_password(&sandbox, &finished);
        finished.exits(4);
        assert!(!std::fs::read_to_string(sandbox.path("inherited")).unwrap().contains("REDIS_URL"));
    }
}

#[test]
fn a_url_that_is_wrong_or_misplaced_is_not_quoted_with_its_password() {
    let server = OwnRedis::start(SERVER, "", &[]);
    let (url, sandbox) = (server.url(0), Sandbox::new());
    for (arguments, complaint) in [
        (&["--redis", &format!("redis://{LOGIN}@127.0.0.1:port")][..], "has a port that"),
        (&["--redis", &format!("redis://{LOGIN}")], "has a port that"),
        (&["--redis", &url], "refuses the user or the password"),
        (&["--seed", &url], "app:***@"),
        (&[&url], "app:***@"),
    ] {
        assert_no_password(&sandbox, &sandbox.run("seed = 1", arguments).exits(2).says(complaint));
    }
}

#[test]
fn a_password_alone_logs_in_and_a_missing_one_is_asked_for() {
    let server = OwnRedis::start(SERVER, "requirepass hunter2", &[]);
    let run = |login: &str| {
        let url = format!("redis://{login}{}", server.address());
        Sandbox::new().run("duration = '200ms'", &["--redis", &url])
    };
    run(":hunter2@").exits(0);
    run("").exits(2).says("wants a password");
}

#[test]
fn a_user_without_info_or_pubsub_gets_a_result_that_claims_no_more_than_was_seen() {
    let server = OwnRedis::with_user(SERVER, "", &format!("{ALL_RIGHTS} -info -pubsub -ping"));
    let run = |scenario: &str| Sandbox::new().run(scenario, &["--redis", &server.url(0)]);
    let result = &run(LITTERING).exits(0).says("does not give its version").variants()[0];
    assert!(result["channels_left"].is_null());
    run(&LITTERING.replace("keys_left > 0", "channels_left <= 0")).exits(3).says("no samples");
}

#[test]
fn a_user_who_could_not_clean_up_is_refused_before_a_key_is_written() {
    for (rights, command) in
        [("~* +@all -scan", "SCAN"), ("~* +@all -del", "DEL"), ("~orders:* +@all", "PTTL")]
    {
        let server = OwnRedis::with_user(SERVER, "", rights);
        let finished = Sandbox::new().run(LITTERING, &["--redis", &server.url(0)]);
        finished.exits(2).says(&format!("does not allow {command}"));
        assert!(server.keys(0).is_empty());
    }
}

#[test]
fn a_result_stands_even_if_the_keys_cannot_be_removed() {
    let (sandbox, server) =
        (Sandbox::new(), OwnRedis::with_user("redis-server", "", "~* &* +@all"));
    let scenario = "duration = '1s'\nload.forget_ratio = 1.0\nlock.driver = 'broken-no-ttl'\nlock.expiry = 'lease'\nlock.acquire = 'try_lock'";
    let run = sandbox.start(scenario, &["--redis", &server.url(0)]);
    let is_lock = |key: &String| key.ends_with(":0");
    eventually("the load", || server.keys(0).iter().any(is_lock).then_some(()));
    server.ask::<()>(0, "ACL SETUSER app -del");
    let finished = run.finish().exits(4).says("cannot remove the run's keys");
    assert_eq!(finished.variants()[0]["violations"]["no_leak"], 1);
}
