//! An application's locks on their way through a watch and Prometheus to the dashboard and the alerts.

use std::collections::BTreeSet;
use std::fs::File;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use lockstorm_model::history::Note;
use serde_json::Value;

use super::dashboard::{Chosen, Dashboard};
use super::prometheus::{Stack, now, number};
use super::succeeds;
use crate::support::application::{Application, server};
use crate::support::own_redis::OwnRedis;
use crate::support::watching::Watching;
use crate::support::{Sandbox, eventually};

const HOSTILE_FAMILY: &str = r#"a"} or vector(x) # <b>ü</b> {{job}} (.+:*"#;
const RENEW: &str = "if redis.call('get', KEYS[1]) == ARGV[1] then \
    return redis.call('pexpire', KEYS[1], ARGV[2]) end return 0";
const TTL_MS: u32 = 5000;

fn hostile_key(id: u32) -> String {
    HOSTILE_FAMILY.replace('*', &id.to_string())
}

fn assert_watches_reach_the_dashboard_and_the_alerts(flag: &str) {
    let (stack, (server, url)) = (Stack::with_prometheus(), server());
    let flags = ["--json", &stack.moved(flag)];
    let start = || Watching::start(&url, &flags);

    // The leader's hold crosses a gap and a restart of the watch.
    let first = start();
    let mut app = Application::of(&server);
    assert!(app.acquire("leader:1", "standing", 600_000));
    work_under_a_watchdog(&mut app);
    await_samples(&stack, &server, "renewed");
    server.ask::<()>(0, "CLIENT KILL TYPE normal");
    first.await_notes(1, |note| *note == Note::GapEnded);
    let mut app = Application::of(&server);
    app.run(RENEW, "leader:1", &["standing", "600000"]);
    await_samples(&stack, &server, "reconnected");
    let first = first.stop().0.exits(0).variants().remove(0);
    let second = start();
    assert!(!app.acquire("leader:1", "standby", 600_000) && app.release("leader:1", "standing"));
    app.hold(&hostile_key(0));
    await_samples(&stack, &server, "healthy");
    assert_eq!(alerts_so_far(&stack), BTreeSet::new());

    misbehave(&mut app);
    assert!(app.acquire(&hostile_key(1), "still-working", 600_000));
    await_samples(&stack, &server, "troubled");
    let expected = [
        ("LockstormHoldNearTtl", "slow:*"),
        ("LockstormLeaseOutlived", "late:*"),
        ("LockstormLeaseOutlived", HOSTILE_FAMILY),
        ("LockstormLockWithoutTtl", "forever:*"),
    ];
    assert_eq!(
        alerts_so_far(&stack),
        expected.map(|(name, family)| (name.into(), family.into())).into()
    );

    let dashboard = Dashboard::named("lockstorm-watch");
    dashboard.assert_full(&stack, &Chosen(None));
    dashboard.assert_full(&stack, &Chosen(Some(HOSTILE_FAMILY)));
    assert_eq!(shown(&stack, "Held now", 0, HOSTILE_FAMILY), 1.0);
    assert_eq!(shown(&stack, "Watch", 0, HOSTILE_FAMILY), 0.0);

    let second = second.stop().0.exits(1).variants().remove(0);
    stack.await_scrape();
    assert_dashboard_adds_up(&stack, &[first, second]);
}

/// Holds one lock for longer than its ttl, and meanwhile contends for others.
fn work_under_a_watchdog(app: &mut Application) {
    assert!(app.acquire("report:1", "renewing", TTL_MS));
    let (began, key) = (Instant::now(), hostile_key(0));
    while began.elapsed() < Duration::from_millis(TTL_MS.into()) * 6 / 5 {
        app.run(RENEW, "report:1", &["renewing", &TTL_MS.to_string()]);
        assert!(app.acquire(&key, "winner", 60_000) && !app.acquire(&key, "loser", 60_000));
        assert!(app.release(&key, "winner"));
        thread::sleep(Duration::from_millis(100));
    }
    assert!(app.release("report:1", "renewing"));
}

/// One event for each alert in a new family, whose counter so begins at 1, and two in a known one.
fn misbehave(app: &mut Application) {
    assert!(app.acquire("slow:1", "slow", TTL_MS));
    app.outlive("late:1");
    app.outlive(&hostile_key(2));
    assert!(app.acquire(&hostile_key(3), "unchecked", 60_000));
    app.send::<()>(&["DEL", &hostile_key(3)]);
    assert!(app.send::<bool>(&["SETNX", "forever:1", "careless"]));
    assert!(app.release("forever:1", "careless"));
    eventually("most of the lease to pass", || {
        (app.send::<i64>(&["PTTL", "slow:1"]) < i64::from(TTL_MS) * 19 / 100).then_some(())
    });
    assert!(app.release("slow:1", "slow"));
}

/// Waits until all the traffic so far is stored, which a lock of a new family marks.
fn await_samples(stack: &Stack, server: &OwnRedis, marker: &str) {
    Application::of(server).hold(marker);
    let marked = format!("lockstorm_watch_holders{{family='{marker}'}}");
    eventually(marker, || stack.query(&marked).pop());
    let later = format!("timestamp({marked}) > {}", now());
    eventually("another sample", || stack.query(&later).pop());
}

/// The name and the family of every alert that has fired.
fn alerts_so_far(stack: &Stack) -> BTreeSet<(String, String)> {
    stack.await_rules("watch");
    let label = |alert: &Value, name: &str| alert["metric"][name].as_str().unwrap().to_owned();
    let alerts = stack.query("ALERTS{alertstate='firing'}[1h]");
    alerts.iter().map(|alert| (label(alert, "alertname"), label(alert, "family"))).collect()
}

/// The one value of a panel's query, with this family chosen.
#[track_caller]
fn shown(stack: &Stack, title: &str, target: usize, family: &str) -> f64 {
    let dashboard = Dashboard::named("lockstorm-watch");
    let target = &dashboard.panel(title)["targets"][target];
    let all = dashboard.evaluate(stack, target, &Chosen(Some(family)));
    assert_eq!(all.len(), 1, "{title} of {family}: {all:?}");
    number(&all[0]["value"])
}

fn assert_dashboard_adds_up(stack: &Stack, results: &[Value]) {
    let families = || results.iter().flat_map(|result| result["locks"].as_array().unwrap());
    for pattern in families().map(|family| family["pattern"].as_str().unwrap()) {
        for (column, pointer) in [
            (0, "/acquired"),
            (1, "/refused"),
            (6, "/renewals"),
            (7, "/expired"),
            (8, "/violations/lease_kept"),
        ] {
            let own = families().filter(|family| family["pattern"] == pattern);
            let total: f64 = own.filter_map(|family| family.pointer(pointer)?.as_f64()).sum();
            assert_eq!(shown(stack, "Families", column, pattern), total, "{pattern} {pointer}");
        }
    }
    let gaps = results.iter().filter_map(|result| result["gaps"].as_array()).flatten();
    assert_eq!(shown(stack, "Gaps", 0, HOSTILE_FAMILY), gaps.count() as f64);
    let [p99, ttl] = [4, 5].map(|column| shown(stack, "Families", column, "report:*"));
    assert!(p99 > ttl && ttl == f64::from(TTL_MS) / 1e3, "{p99} {ttl}");
}

#[test]
fn a_scraped_watch_fills_its_dashboard_and_alerts_only_on_trouble() {
    assert_watches_reach_the_dashboard_and_the_alerts("--metrics=9465");
}

#[test]
fn a_remote_written_watch_fills_its_dashboard_and_alerts_only_on_trouble() {
    assert_watches_reach_the_dashboard_and_the_alerts("--remote-write=http://127.0.0.1:9090");
}

#[test]
fn promtool_accepts_a_watchs_metrics_and_their_number_is_bounded() {
    let (server, url) = server();
    let watching = Watching::start(&url, &["--metrics=0"]);
    let said = watching.said();
    let address = said.split_whitespace().find(|word| word.ends_with("/metrics")).unwrap();
    let mut app = Application::of(&server);
    let words = || 'a'..='o';
    let keys = Vec::from_iter(
        words().flat_map(|one| words().map(move |other| format!("{one}:{other}:1"))),
    );
    keys.iter().for_each(|key| app.hold(key));

    let page = eventually("every hold to be counted", || {
        let page = ureq::get(address).call().unwrap().body_mut().read_to_string().unwrap();
        let released = page.lines().filter(|line| line.contains(r#"ending="released""#));
        let counts =
            released.map(|line| line.rsplit_once(' ').unwrap().1.parse::<usize>().unwrap());
        (counts.sum::<usize>() == keys.len()).then_some(page)
    });
    assert_eq!(page.lines().filter(|line| !line.starts_with('#')).count(), 2 + 101 * 58);
    let sandbox = Sandbox::new();
    sandbox.write("page", page);
    let page = File::open(sandbox.path("page")).unwrap();
    succeeds(Command::new("promtool").args(["check", "metrics"]).stdin(page));
}
