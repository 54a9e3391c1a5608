//! The services of `docker-compose.yml` as plain processes, and a client for its Prometheus.
//!
//! Commands and configuration files are the shipped ones. Only ports and paths are moved.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{shipped, succeeds};
use crate::support::metrics::Samples;
use crate::support::processes::Started;
use crate::support::{Sandbox, eventually};

pub struct Stack {
    services: Vec<Started>,
    pub sandbox: Sandbox,
    pub compose: Value,
    /// What the shipped files say, and what it is here.
    moves: Vec<(String, String)>,
}

impl Stack {
    /// Starts its Prometheus alone.
    pub fn with_prometheus() -> Self {
        let (sandbox, compose) = (Sandbox::new(), compose_file());
        let here = |name: &str| sandbox.path(name).display().to_string();
        let mut moves = vec![("0.0.0.0".into(), "127.0.0.1".into())];
        let ports = ["6379", "8474", "9090", "9464", "9465"];
        moves.extend(ports.map(|port| (port.into(), free_port())));
        moves.push(("=/prometheus".into(), format!("={}", here("storage"))));
        moves.push(("/etc/lockstorm".into(), here("etc")));
        let mut stack = Self { services: Vec::new(), sandbox, compose, moves };
        stack.mount("prometheus");
        stack.start("prometheus", &["prometheus"]);
        stack
    }

    /// Text of a shipped file, with its ports and paths moved.
    pub fn moved(&self, text: &str) -> String {
        // In one pass, as a new port may contain an old one.
        let (mut rest, mut moved) = (text, String::new());
        while let Some(next) = rest.chars().next() {
            let found = self.moves.iter().find(|(from, _)| rest.starts_with(from));
            let (from, to) = found.cloned().unwrap_or((next.into(), next.into()));
            moved += &to;
            rest = &rest[from.len()..];
        }
        moved
    }

    /// Copies what a service mounts from the repository.
    pub fn mount(&self, service: &str) {
        let volumes = self.compose["services"][service]["volumes"].as_array().unwrap();
        for volume in volumes.iter().filter(|volume| volume["type"] == "bind") {
            let target = self.moved(volume["target"].as_str().unwrap());
            self.copy(volume["source"].as_str().unwrap().as_ref(), target.as_ref());
        }
    }

    fn copy(&self, source: &Path, target: &Path) {
        if source.is_dir() {
            for entry in fs::read_dir(source).unwrap().map(Result::unwrap) {
                self.copy(&entry.path(), &target.join(entry.file_name()));
            }
        } else {
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            fs::write(target, self.moved(&fs::read_to_string(source).unwrap())).unwrap();
        }
    }

    /// A list of a service's, such as `/command`, moved.
    pub fn words(&self, service: &str, pointer: &str) -> Vec<String> {
        let words = self.compose["services"][service].pointer(pointer).unwrap().as_array().unwrap();
        words.iter().map(|word| self.moved(word.as_str().unwrap())).collect()
    }

    /// Runs its command after its image's entry point, and waits for its health check to pass.
    pub fn start(&mut self, service: &str, entry_point: &[&str]) {
        let mut words = self.words(service, "/command");
        words.splice(..0, entry_point.iter().map(|&word| word.into()));
        let log = fs::File::create(self.sandbox.path(format!("{service}.log"))).unwrap();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(self.sandbox.path("tmp"));
        command.stdout(log.try_clone().unwrap()).stderr(log);
        self.services.push(Started::new(&mut command));

        let check = self.words(service, "/healthcheck/test");
        let mut health = Command::new(check[1].trim_start_matches('/'));
        health.args(&check[2..]);
        eventually(service, || health.output().expect(&check[1]).status.success().then_some(()));
    }

    /// Calls Prometheus's API, and returns the `data` of a success.
    #[track_caller]
    pub fn ask(&self, path: &str, parameters: &[(&str, &str)]) -> Value {
        let request = ureq::get(self.moved("http://127.0.0.1:9090/api/v1/") + path);
        let request = request.config().http_status_as_error(false).build();
        let mut response = request.query_pairs(parameters.iter().copied()).call().unwrap();
        let answer: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
        assert_eq!(answer["status"], "success", "{parameters:?}: {answer}");
        answer["data"].clone()
    }

    pub fn query(&self, query: &str) -> Vec<Value> {
        self.ask("query", &[("query", query)])["result"].as_array().unwrap().clone()
    }

    /// Waits until a scrape of each target from now on is stored, and with it every earlier one.
    pub fn await_scrape(&self) {
        let query = format!("min(timestamp(up)) > {}", now());
        eventually("a scrape", || self.query(&query).pop());
    }

    /// Waits until a group of rules has been evaluated on all that is stored now.
    pub fn await_rules(&self, group: &str) {
        let since = jiff::Timestamp::now();
        eventually("the rules to be evaluated", || {
            let rules = self.ask("rules", &[]);
            let group = rules["groups"].as_array()?.iter().find(|one| one["name"] == group)?;
            let began: jiff::Timestamp = group["lastEvaluation"].as_str()?.parse().unwrap();
            (began > since).then_some(())
        });
    }

    /// The first and the last stored value of every series.
    pub fn first_and_last(&self) -> [Samples; 2] {
        let all = self.query("{__name__=~'lockstorm_.+'}[1h]");
        [<[Value]>::first, <[Value]>::last].map(|pick| {
            let sample = |series: &Value| {
                let labels = serde_json::from_value(series["metric"].clone()).unwrap();
                (labels, number(pick(series["values"].as_array().unwrap()).unwrap()))
            };
            Samples(all.iter().map(sample).collect())
        })
    }
}

/// `docker-compose.yml`, validated and normalised by Compose itself.
pub fn compose_file() -> Value {
    let mut compose = Command::new("docker-compose");
    succeeds(compose.args(["config", "--format", "json"]).current_dir(shipped(""))).json()
}

pub fn now() -> f64 {
    jiff::Timestamp::now().as_duration().as_secs_f64()
}

/// The value of a `[time, "value"]` pair.
pub fn number(sample: &Value) -> f64 {
    sample[1].as_str().unwrap().parse().unwrap()
}

/// Below the range that the kernel hands out, so no other socket takes it before its server does.
fn free_port() -> String {
    let mut ports = (0..100).map(|_| rand::random_range(10_000..30_000_u16));
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap().to_string()
}
