//! A run on one server that goes on while a test looks at that server and at the workers.

use std::fs;
use std::process::{Child, Stdio};

use redis::{Connection, FromRedisValue, InfoDict};
use rustix::process::Signal;
use serde_json::Value;

use super::processes::{Process, children, signal};
use super::{Finished, Sandbox, eventually};

/// Where [`Sandbox::run`] puts the files of a scenario without variants.
pub const VARIANT_FOLDER: &str = "out/1-scenario/1-default";

pub struct Observed {
    harness: Option<Child>,
    _sandbox: Sandbox,
    client: redis::Client,
}

impl Observed {
    /// The scenario gets a duration that no test waits for.
    pub fn start(scenario: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("scenario.toml", format!("duration = '2m'\n{scenario}"));
        let mut command = sandbox.command(&["run", "scenario.toml", "--json", "--out", "out"]);
        let harness = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().ok();
        let port: u16 = eventually("the server's port in its log", || {
            let log = fs::read_to_string(sandbox.path(VARIANT_FOLDER).join("node-0.log")).ok()?;
            log.split_once("port=")?.1.split_once('.')?.0.parse().ok()
        });
        Self {
            harness,
            _sandbox: sandbox,
            client: redis::Client::open(("127.0.0.1", port)).unwrap(),
        }
    }

    pub fn connect(&self) -> Connection {
        eventually("a connection", || self.client.get_connection().ok())
    }

    /// Sends a command, again if a fault gets in its way.
    pub fn ask<T: FromRedisValue>(&self, command: &str) -> T {
        let mut words = command.split(' ');
        let mut request = redis::cmd(words.next().unwrap());
        request.arg(words.collect::<Vec<_>>());
        eventually(command, || request.query(&mut self.connect()).ok())
    }

    pub fn info<T: FromRedisValue>(&self, field: &str) -> Option<T> {
        self.ask::<InfoDict>("INFO all").get(field)
    }

    /// How often the server has run a command.
    pub fn calls(&self, command: &str) -> u64 {
        let calls = |line: String| line.strip_prefix("calls=")?.split(',').next()?.parse().ok();
        self.info(&format!("cmdstat_{command}")).and_then(calls).unwrap_or(0)
    }

    pub fn has_lock(&self) -> bool {
        !self.ask::<Vec<String>>("KEYS lockstorm:*:0").is_empty()
    }

    pub fn workers(&self) -> Vec<Process> {
        let mut family = children(self.harness.as_ref().unwrap().id() as i32);
        family.retain(|process| process.arguments.contains("\0worker\0"));
        family
    }

    /// Interrupts it, and returns its result so far.
    pub fn stop(mut self) -> Value {
        let harness = self.harness.take().unwrap();
        signal(harness.id() as i32, Signal::INT);
        Finished::from(harness.wait_with_output().unwrap()).variants().remove(0)
    }
}

impl Drop for Observed {
    fn drop(&mut self) {
        if let Some(mut harness) = self.harness.take() {
            let _ = harness.kill().and_then(|()| harness.wait());
        }
    }
}
