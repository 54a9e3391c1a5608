//! Drives the real binary in a folder of its own. Shared by the test binaries.

// Each test binary uses its own part of this.
#![allow(dead_code)]

pub mod application;
pub mod catalogue;
pub mod metrics;
pub mod observed;
pub mod own_redis;
pub mod processes;
pub mod remedies;
pub mod shards;
pub mod synthetic;
pub mod topologies;
pub mod watching;

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use lockstorm_model::history::{Event, Reader};
use processes::Started;
use serde_json::Value;
use tempfile::TempDir;

pub const LOCKSTORM: &str = env!("CARGO_BIN_EXE_lockstorm");
/// Where [`Sandbox::run`] puts the files of a scenario without variants.
pub const VARIANT_FOLDER: &str = "out/1-scenario/1-default";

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

    /// The `result.json` of the run in `out`.
    pub fn saved_result(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.path("out/result.json")).unwrap()).unwrap()
    }

    /// The events of the history in a variant's folder.
    pub fn events(&self, folder: &str) -> impl Iterator<Item = Event> + use<> {
        let history = std::fs::File::open(self.path(folder).join("history.jsonl.zst")).unwrap();
        Reader::open(history).unwrap().1.map(Result::unwrap)
    }

    /// Waits for the first server of a scenario without variants to log its port.
    pub fn server_port(&self) -> u16 {
        self.port_of("node-0")
    }

    pub fn port_of(&self, server: &str) -> u16 {
        let log = self.path(VARIANT_FOLDER).join(format!("{server}.log"));
        eventually("the server's port in its log", || {
            let log = std::fs::read_to_string(&log).ok()?;
            log.split_once("port=")?.1.split_once('.')?.0.parse().ok()
        })
    }

    pub fn has_no_temporary_folder(&self) -> bool {
        std::fs::read_dir(self.path("tmp")).unwrap().next().is_none()
    }

    /// `lockstorm` with these arguments.
    pub fn command(&self, arguments: &[&str]) -> Command {
        self.program(LOCKSTORM, arguments)
    }

    /// A command with its working and temporary folders in the sandbox.
    pub fn program(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.0.path()).env("TMPDIR", self.path("tmp"));
        command.env_remove("GITHUB_STEP_SUMMARY");
        command
    }

    pub fn lockstorm(&self, arguments: &[&str]) -> Finished {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs this text as `scenario.toml`, with `--json`, into the folder `out`.
    pub fn run(&self, scenario: &str, more: &[&str]) -> Finished {
        self.start(scenario, more).finish()
    }

    /// Like [`Self::run`], but returns at once.
    pub fn start(&self, scenario: &str, more: &[&str]) -> Started {
        self.write("scenario.toml", scenario);
        let mut command = self.command(&["run", "scenario.toml", "--json", "--out", "out"]);
        Started::new(
            command.args(more).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()),
        )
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
    /// The causes of an invariant's violations in the first variant.
    pub fn causes(&self, invariant: &str) -> Vec<String> {
        let variant = self.variants().remove(0);
        let mut invariants = variant["invariants"].as_array().unwrap().iter();
        let found = invariants.find(|each| each["name"] == invariant).unwrap();
        found["causes"].as_object().unwrap().keys().cloned().collect()
    }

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

/// Serves from a thread of its own for as long as the tests run. Returns the address that it got.
pub fn serve_http(address: &str, routes: axum::Router) -> String {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let socket = runtime.block_on(tokio::net::TcpListener::bind(address)).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    std::thread::spawn(move || runtime.block_on(axum::serve(socket, routes).into_future()));
    address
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
