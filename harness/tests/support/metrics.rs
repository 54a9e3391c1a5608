//! A scenario that moves every metric, and the check that metrics add up to a result.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use serde_json::Value;

use super::{Finished, Sandbox};

/// What it shows does not hang on timing: a pause lasts four leases, and a hold two.
pub const CHAOS: &str = r#"
name = "chaos"
duration = "3s"
warmup = "300ms"
lock.ttl = "300ms"
gate.tolerate = ["mutual_exclusion", "no_lost_update", "rising_tokens", "loss_reported"]

[load]
workers = 2
clients = 2
hold = "150ms"

[[variant]]
name = "paused"
resource.kind = "once"
fault = [{ kind = "pause", target = "holder", at = "500ms", for = "1200ms" }]

[[variant]]
name = "flooded"
lock = { acquire = "try_lock", wait = "100ms", ttl = "30s" }
gate.wait_tolerance = "30s"
load = { rate = 200, queue = 5 }
fault = [{ kind = "latency", delay = "2ms", at = "500ms", for = "2s" }]

[[variant]]
name = "expired"
duration = "1s"
lock.expiry = "lease"
load.hold = "600ms"
"#;

pub type Labels = BTreeMap<String, String>;

/// Values by their labels, the metric's name among them as `__name__`.
#[derive(Debug)]
pub struct Samples(pub Vec<(Labels, f64)>);

/// Reads the text format, for label values that have no quote in them.
pub fn parse(page: &str) -> Samples {
    let sample = |line: &str| {
        let (name, rest) = line.split_once('{').unwrap();
        let (labels, value) = rest.rsplit_once("\"} ").unwrap();
        let labels = labels.split("\",").map(|label| label.split_once("=\"").unwrap());
        let labels = labels.chain([("__name__", name)]);
        let labels: Labels = labels.map(|(name, value)| (name.into(), value.into())).collect();
        (labels, value.parse().unwrap())
    };
    Samples(page.lines().filter(|line| !line.starts_with('#')).map(sample).collect())
}

impl Samples {
    /// The sum of the matching series, of which there must be one at least.
    #[track_caller]
    pub fn sum(&self, name: &str, wanted: &[(&str, &str)]) -> f64 {
        let is_wanted = |labels: &Labels| {
            labels["__name__"] == format!("lockstorm_{name}")
                && wanted.iter().all(|(name, value)| labels[*name] == *value)
        };
        let values = self.0.iter().filter(|(labels, _)| is_wanted(labels)).map(|(_, value)| *value);
        values.reduce(|sum, more| sum + more).unwrap_or_else(|| panic!("no {name} {wanted:?}"))
    }

    /// These final values agree with every variant of a `result.json`.
    pub fn assert_equal_to(&self, result: &Value) {
        for scenario in result["scenarios"].as_array().unwrap() {
            for variant in scenario["variants"].as_array().unwrap() {
                self.assert_variant(text(&scenario["name"]), variant);
            }
        }
    }

    fn assert_variant(&self, scenario: &str, variant: &Value) {
        let own = [("scenario", scenario), ("variant", text(&variant["name"]))];
        let check = |name: &str, labels: &[(&str, &str)], expected: f64| {
            let found = self.sum(name, &[&own, labels].concat());
            let is_equal = (found - expected).abs() < 1e-9 || found.is_nan() && expected.is_nan();
            assert!(is_equal, "{name} {own:?} {labels:?} is {found}, not {expected}");
        };
        let figure = |value: &Value| value.as_f64().unwrap_or(f64::NAN);
        let count = |pointer: &str| variant.pointer(pointer).and_then(Value::as_f64).unwrap_or(0.0);

        for outcome in ["acquired", "refused", "cancelled"] {
            check("attempts_total", &[("outcome", outcome)], figure(&variant[outcome]));
        }
        let failed_releases = ["not_owner", "error"]
            .map(|result| self.sum("releases_total", &[own[0], own[1], ("result", result)]));
        assert_eq!(failed_releases.iter().sum::<f64>(), count("/release_errors"));
        let failed_acquires = count("/errors") - count("/release_errors");
        check("attempts_total", &[("outcome", "error")], failed_acquires);
        for (name, pointer) in [
            ("attempts_total", "/attempts"),
            ("wait_seconds_count", "/wait_ms/count"),
            ("hold_seconds_count", "/hold_ms/count"),
            ("holds_total", "/acquired"),
            ("handoff_seconds_count", "/handoff_ms/count"),
            ("renewals_total", "/renewals"),
            ("renewal_margin_seconds_count", "/renewals"),
            ("losses_total", "/losses"),
            ("dropped_arrivals_total", "/dropped"),
            ("lost_updates_total", "/violations/no_lost_update"),
            ("overlapped_holds_total", "/violations/mutual_exclusion"),
            ("redis_commands_total", "/commands"),
            ("redis_cpu_seconds_total", "/server_cpu_s"),
        ] {
            check(name, &[], count(pointer));
        }
        for invariant in variant["invariants"].as_array().unwrap() {
            let name = ("invariant", text(&invariant["name"]));
            check("violations_total", &[name], figure(&invariant["count"]));
            for (cause, count) in invariant["causes"].as_object().unwrap() {
                check("violations_total", &[name, ("cause", cause)], figure(count));
            }
        }
        for name in ["throughput", "fairness", "refused_ratio", "duplicates", "keys_left"] {
            check(&format!("result_{name}"), &[], figure(&variant[name]));
        }
        let longest_wait = figure(&variant["wait_ms"]["max"]) / 1e3;
        check("result_wait_seconds", &[("statistic", "max")], longest_wait);
        for fault in variant["faults"].as_array().unwrap() {
            let name = ("fault", text(&fault["description"]));
            check("faults_total", &[name], fault["occurrences"].as_array().unwrap().len() as f64);
            check("faults_active", &[name], 0.0);
            check("result_fault_recovery_seconds", &[name], figure(&fault["recovery_ms"]) / 1e3);
            let during = figure(&fault["during"]["throughput"]);
            check("result_fault_throughput", &[name, ("phase", "during")], during);
        }
        check("verdict", &[("verdict", text(&variant["verdict"]))], 1.0);
        check("verdict", &[], 1.0);
        ["running", "waiters", "holders"].into_iter().for_each(|name| check(name, &[], 0.0));
    }
}

/// Runs a scenario with `--metrics 0`, and scrapes it until it ends. Returns every page.
pub fn scraped_run(scenario: &str, more: &[&str]) -> (Finished, Vec<String>) {
    let sandbox = Sandbox::new();
    sandbox.write("scenario.toml", scenario);
    let arguments = ["run", "scenario.toml", "--json", "--metrics", "0", "--scrape-wait", "1m"];
    let mut command = sandbox.command(&[&arguments, more].concat());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stderr, mut said) = (BufReader::new(child.stderr.take().unwrap()), String::new());
    stderr.read_line(&mut said).unwrap();
    let url = said.split_whitespace().last().unwrap().to_owned();
    assert!(url.starts_with("http://127.0.0.1:"), "{said}");

    let waiting = std::thread::spawn(|| child.wait_with_output().unwrap());
    let mut pages = Vec::new();
    while let Ok(mut response) = ureq::get(&url).call() {
        pages.push(response.body_mut().read_to_string().unwrap());
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    stderr.read_to_string(&mut said).unwrap();
    (Finished { stderr: said, ..waiting.join().unwrap().into() }, pages)
}

/// A stall of the machine makes a run inconclusive, which is nothing to its metrics.
#[track_caller]
pub fn judged(finished: &Finished) -> Value {
    assert!(matches!(finished.status, 0 | 3), "{}\n{}", finished.stdout, finished.stderr);
    finished.json()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
