//! Small programs that use a lock library as its users do, and know nothing of lockstorm. Each
//! gives an account of what it did, with which an observer's findings can be compared.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use crate::support::Finished;

/// It bounds a program that waits for something which never comes.
const TIME_LIMIT: &str = "60s";

macro_rules! sources {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!($folder, "/", $name)))),*]
    };
}

#[derive(Hash)]
pub struct Program {
    name: &'static str,
    /// Names and contents.
    files: &'static [(&'static str, &'static str)],
    /// A line for the shell. Like `start`, it runs in the program's folder.
    build: &'static str,
    start: &'static [&'static str],
}

pub const SHEDLOCK: Program = Program {
    name: "shedlock",
    files: sources!("shedlock": "pom.xml", "Jobs.java"),
    build: "mvn -q -B compiler:compile dependency:copy-dependencies",
    start: &[
        "java",
        "-Xlog:disable",
        "-Xlog:all=warning:stderr",
        "-cp",
        "target/classes:target/dependency/*",
        "Jobs",
    ],
};

pub const PYTHON_REDIS_LOCK: Program = Program {
    name: "python-redis-lock",
    files: sources!("python-redis-lock": "requirements.txt", "invoices.py"),
    build: "python3 -m venv venv && venv/bin/python -m pip install -r requirements.txt",
    start: &["venv/bin/python", "invoices.py"],
};

pub const BULLMQ: Program = Program {
    name: "bullmq",
    files: sources!("bullmq": "package.json", "package-lock.json", "emails.mjs"),
    build: "npm ci --ignore-scripts --no-audit",
    start: &["node", "emails.mjs"],
};

/// It is run by lockstorm, as an `[app]`.
pub const ORDERS: Program = Program {
    name: "orders",
    files: sources!("orders": "requirements.txt", "orders.py"),
    start: &[],
    ..PYTHON_REDIS_LOCK
};

#[derive(Clone, Copy)]
pub enum Run {
    /// Every hold ends before its lease does.
    WithinLease,
    /// One holder works past the end of its lease, and then releases.
    OutlivedLease,
    /// One hold is renewed past its ttl. Only for python-redis-lock: BullMQ always renews.
    AutoRenewal,
    /// One instance runs, so nobody is refused. Only for ShedLock.
    Alone,
}

/// What a program saw itself do.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Account {
    /// The keys of the locks that it held.
    pub keys: Vec<String>,
    pub granted: u64,
    /// Calls that returned without the lock. The tries inside a blocking call are not among them.
    pub refused: u64,
    /// Holds whose lease ended before their work did.
    pub outlived: u64,
    /// Holds that began during another of the same lock.
    pub overlaps: u64,
    /// Holds that were longer than the ttl, whether renewed or not.
    pub held_past_ttl: u64,
}

impl Program {
    /// Builds it once for each state of its sources, and returns its folder.
    pub fn build(&self) -> PathBuf {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(self);
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join(format!("foreign-locks/{}-{hash:016x}", self.name));
        fs::create_dir_all(&folder).unwrap();
        let turn = File::open(&folder).unwrap();
        turn.lock().unwrap();
        let built = folder.join("built");
        if !built.exists() {
            for (name, text) in self.files {
                fs::write(folder.join(name), text).unwrap();
            }
            let output = Command::new("sh").args(["-c", self.build]).current_dir(&folder).output();
            Finished::from(output.unwrap()).exits(0);
            fs::write(built, "").unwrap();
        }
        folder
    }

    /// Runs it to its end against the empty server at `address`, which is `host:port`.
    #[track_caller]
    pub fn run(&self, address: &str, run: Run) -> Account {
        let run = match run {
            Run::WithinLease => "within-lease",
            Run::OutlivedLease => "outlived-lease",
            Run::AutoRenewal => "auto-renewal",
            Run::Alone => "alone",
        };
        let mut command = Command::new("timeout");
        command.arg(TIME_LIMIT).args(self.start).args([address, run]).current_dir(self.build());
        serde_json::from_value(Finished::from(command.output().unwrap()).exits(0).json()).unwrap()
    }
}
