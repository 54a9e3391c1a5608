//! A chaos scenario's way through Prometheus to the dashboards, by scrape and by remote write.

use std::fs::File;
use std::process::Command;

use serde_json::Value;

use super::dashboard::{Chosen, Dashboard};
use super::prometheus::{Stack, now, number};
use super::{shipped, succeeds};
use crate::support::metrics::{CHAOS, judged, scraped_run};
use crate::support::{Sandbox, eventually};

const HOSTILE_SCENARIO: &str = r#"a"} or vector(1) # \n <b>ü</b> (.*"#;
const HOSTILE_VARIANT: &str = r#"x",le="1\ {{job}}"#;

/// Only a variant with a rival under the same load and faults can win.
const RIVAL: &str = r#"
[[variant]]
name = "outlived"
lock = { expiry = "lease", ttl = "50ms" }
load = { rate = 200, queue = 5 }
fault = [{ kind = "latency", delay = "2ms", at = "500ms", for = "2s" }]
"#;

fn hostile_chaos() -> String {
    format!("{CHAOS}{RIVAL}")
        .replace(r#""chaos""#, &format!("'{HOSTILE_SCENARIO}'"))
        .replace(r#""expired""#, &format!("'{HOSTILE_VARIANT}'"))
}

fn assert_run_reaches_the_dashboards(flags: &[&str]) {
    let stack = Stack::with_prometheus();
    let flags: Vec<String> = flags.iter().map(|flag| stack.moved(flag)).collect();
    let flags: Vec<&str> = flags.iter().map(String::as_str).collect();
    judged(&stack.sandbox.run(&hostile_chaos(), &flags));
    stack.await_scrape();

    let result = stack.sandbox.saved_result();
    assert_eq!(result["scenarios"][0]["name"], HOSTILE_SCENARIO);
    let [first, last] = stack.first_and_last();
    first.0.iter().for_each(|(labels, value)| assert_eq!(*value, 0.0, "{labels:?}"));
    last.assert_equal_to(&result);

    for dashboard in Dashboard::of_runs() {
        dashboard.assert_full(&stack, &Chosen(None));
        dashboard.assert_full(&stack, &Chosen(Some(HOSTILE_SCENARIO)));
    }
    assert_overview_tells(&stack, &result);

    // Its series have ended, well before the five minutes for which Prometheus looks back.
    let later = [("query", "lockstorm_verdict"), ("time", &(now() + 90.0).to_string())];
    eventually("stale markers", || stack.ask("query", &later)["result"][0].is_null().then_some(()));
}

fn assert_overview_tells(stack: &Stack, result: &Value) {
    let overview = Dashboard::named("lockstorm-overview");
    let shown = |title: &str, scenario: &str| {
        overview.evaluate(stack, &overview.panel(title)["targets"][0], &Chosen(Some(scenario)))
    };
    assert!(shown("Violations", "another").is_empty());
    let winners = shown("Winner", HOSTILE_SCENARIO);
    assert_eq!(winners.len(), 1);
    assert_eq!(winners[0]["metric"]["variant"], "flooded");

    for variant in result["scenarios"][0]["variants"].as_array().unwrap() {
        let value = |title: &str| {
            let all = shown(title, HOSTILE_SCENARIO);
            let own = all.iter().find(|series| series["metric"]["variant"] == variant["name"]);
            number(&own.unwrap()["value"])
        };
        let violations = variant["violations"].as_object().unwrap().values();
        assert_eq!(value("Violations"), violations.filter_map(Value::as_f64).sum::<f64>());
        assert_eq!(value("Throughput"), variant["throughput"]);
        assert_eq!(
            ["pass", "inconclusive", "fail"][value("Verdicts") as usize],
            variant["verdict"]
        );
    }
}

#[test]
fn a_scraped_run_fills_every_dashboard_with_the_totals_of_its_result() {
    assert_run_reaches_the_dashboards(&["--metrics", "9464", "--scrape-wait", "1m"]);
}

#[test]
fn a_remote_written_run_fills_every_dashboard_with_the_totals_of_its_result() {
    assert_run_reaches_the_dashboards(&["--remote-write", "http://127.0.0.1:9090"]);
}

#[test]
fn a_tie_has_no_winner_on_the_overview_even_after_a_run_that_had_one() {
    let stack = Stack::with_prometheus();
    let overview = Dashboard::named("lockstorm-overview");
    let flag = stack.moved("--remote-write=http://127.0.0.1:9090");
    let winners = |name: &str, driver: &str| {
        let second = format!("{{ name = '{name}', lock.driver = '{driver}' }}");
        let variants = format!("variant = [{{ name = 'beside {name}' }}, {second}]");
        // Too few holds for any lead to count.
        let scenario = format!("duration = '300ms'\nload.hold = '100ms'\n{variants}");
        stack.sandbox.write("scenario.toml", scenario);
        stack.sandbox.lockstorm(&["run", "scenario.toml", &flag]);
        overview.evaluate(&stack, &overview.panel("Winner")["targets"][0], &Chosen(None))
    };
    assert_eq!(winners("unsafe", "none")[0]["metric"]["variant"], "beside unsafe");
    assert_eq!(winners("twin", "native"), Vec::<Value>::new());
    assert_eq!(stack.query("lockstorm_result_timestamp_seconds > 0").len(), 4);
}

#[test]
fn increase_sees_a_run_that_is_shorter_than_any_sampling_period() {
    let stack = Stack::with_prometheus();
    let scenario = "duration = '100ms'\nload.hold = '1ms'";
    let flag = stack.moved("--remote-write=http://127.0.0.1:9090/api/v1/write");
    let result = judged(&stack.sandbox.run(scenario, &[&flag]));
    stack.first_and_last()[1].assert_equal_to(&result);
    assert_eq!(stack.query("sum(increase(lockstorm_attempts_total[1m])) > 0").len(), 1);
}

#[test]
fn promtool_finds_nothing_wrong_with_the_metrics() {
    let (_, pages) = scraped_run(&hostile_chaos(), &["--variant", "flooded"]);
    let sandbox = Sandbox::new();
    for page in [&pages[0], pages.last().unwrap()] {
        assert!(page.contains("lockstorm_faults_active{"));
        sandbox.write("page", page);
        let page = File::open(sandbox.path("page")).unwrap();
        succeeds(Command::new("promtool").args(["check", "metrics"]).stdin(page));
    }
}

#[test]
fn the_alert_rules_pass_their_tests() {
    let tests = shipped("dashboards/prometheus/alerts.test.yml");
    succeeds(Command::new("promtool").args(["test", "rules"]).arg(tests)).says("SUCCESS");
}
