//! Drives the real binary in a folder of its own. Shared by the test binaries.

// Each test binary uses its own part of this.
#![allow(dead_code)]

pub mod catalogue;
pub mod metrics;
pub mod observed;
pub mod processes;

pub mod own_redis;
pub mod topologies;

pub mod synthetic;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const LOCKSTORM: &str = env!("CARGO_BIN_EXE_lockstorm");

pub struct Sandbox(TempDir);

pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        std::fs::create_dir(sandbox.path("tmp")).unwrap();
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// `lockstorm` with these arguments, its working and temporary folders in the sandbox.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(LOCKSTORM);
        command.args(arguments).current_dir(self.0.path()).env("TMPDIR", self.path("tmp"));
        command.env_remove("GITHUB_STEP_SUMMARY");
        command
    }

    pub fn lockstorm(&self, arguments: &[&str]) -> Finished {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs this text as `scenario.toml`, with `--json`, into the folder `out`.
    pub fn run(&self, scenario: &str, more: &[&str]) -> Finished {
        self.write("scenario.toml", scenario);
        self.lockstorm(&[&["run", "scenario.toml", "--json", "--out", "out"], more].concat())
    }
}

/// Runs a scenario that must pass, and returns its variants' results.
#[track_caller]
pub fn passing(scenario: &str) -> Vec<Value> {
    Sandbox::new().run(scenario, &[]).exits(0).variants()
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "\n{}", self.account());
        self
    }

    /// Either stream has this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}",
            self.account()
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}", self.account()))
    }

    /// The results of the first scenario's variants.
    #[track_caller]
    pub fn variants(&self) -> Vec<Value> {
        self.json()["scenarios"][0]["variants"].as_array().unwrap().clone()
    }

    /// Both streams, with a JSON result cut down to what explains its verdict.
    fn account(&self) -> String {
        let Ok(result) = serde_json::from_str::<Value>(&self.stdout) else {
            return format!("{}\n{}", self.stdout, self.stderr);
        };
        let scenarios = result["scenarios"].as_array().into_iter().flatten();
        let variants = scenarios.flat_map(|scenario| scenario["variants"].as_array().unwrap());
        let brief = |variant: &Value| {
            let [name, reasons, violations, messages] =
                ["name", "reasons", "violations", "messages"].map(|key| &variant[key]);
            format!("{name}: {reasons} {violations} {messages} {}\n", variant["evidence"][0])
        };
        variants.map(brief).collect::<String>() + &self.stderr
    }
}

/// Polls until `look` finds something, for at most a minute.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
