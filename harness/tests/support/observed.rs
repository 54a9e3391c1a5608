//! A run on one server that goes on while a test looks at that server and at the workers.

use redis::{Connection, FromRedisValue, InfoDict};
use rustix::process::Signal;
use serde_json::Value;

use super::processes::{Process, Started, children};
use super::{Sandbox, eventually};

pub struct Observed {
    harness: Started,
    _sandbox: Sandbox,
    client: redis::Client,
}

impl Observed {
    /// The scenario gets a duration that no test waits for.
    pub fn start(scenario: &str) -> Self {
        let sandbox = Sandbox::new();
        let harness = sandbox.start(&format!("duration = '2m'\n{scenario}"), &[]);
        let port = sandbox.server_port();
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
        let mut family = children(self.harness.id());
        family.retain(|process| process.arguments.contains("\0worker\0"));
        family
    }

    /// Interrupts it, and returns its result so far.
    pub fn stop(self) -> Value {
        self.harness.signal(Signal::INT);
        self.harness.finish().variants().remove(0)
    }
}
