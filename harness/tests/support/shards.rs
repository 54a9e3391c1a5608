//! Runs the shards of one scenario as processes of their own, on a Redis that a user might have.

use std::process::{Command, Stdio};

use serde_json::Value;

use super::own_redis::OwnRedis;
use super::processes::Started;
use super::{Finished, Sandbox, eventually};

pub struct ShardClocks {
    pub sandbox: Sandbox,
    pub server: OwnRedis,
    pub url: String,
}

impl ShardClocks {
    /// Its user has only the rights that the docs ask for.
    pub fn new(scenario: &str) -> Self {
        let rights = "~*lockstorm:* &*lockstorm:* +@all -@dangerous +info";
        let (sandbox, server) = (Sandbox::new(), OwnRedis::with_user("redis-server", "", rights));
        sandbox.write("scenario.toml", scenario);
        Self { url: server.url(0), sandbox, server }
    }

    /// Shard `I/N` saves into `out/I`.
    pub fn shard(&self, shard: &str, more: &[&str]) -> Command {
        let out = format!("out/{}", shard.split('/').next().unwrap());
        let run = ["run", "scenario.toml", "--shard", shard, "--redis", &self.url, "--out", &out];
        self.sandbox.command(&[&run, more].concat())
    }

    pub fn shards(&self, count: usize, more: &[&str]) -> Vec<Command> {
        (0..count).map(|index| self.shard(&format!("{index}/{count}"), more)).collect()
    }

    pub fn check(&self, paths: &[&str]) -> Finished {
        self.sandbox.lockstorm(&[&["check", "--json"], paths].concat())
    }

    pub fn wait_for_load(&self) {
        let is_lock = |key: &String| key.ends_with("-1:0");
        eventually("the load", || self.server.keys(0).iter().any(is_lock).then_some(()));
    }
}

pub fn start(mut command: Command) -> Started {
    Started::new(command.stdout(Stdio::piped()).stderr(Stdio::piped()))
}

/// Runs them side by side. Each must end with this status.
#[track_caller]
pub fn together(commands: impl IntoIterator<Item = Command>, status: i32) -> Vec<Finished> {
    let children: Vec<Started> = commands.into_iter().map(start).collect();
    let finished: Vec<Finished> = children.into_iter().map(Started::finish).collect();
    finished.into_iter().map(|one| one.exits(status)).collect()
}

/// The clients of each hold in the evidence of an invariant.
pub fn culprits(variant: &Value, invariant: &str) -> Vec<Vec<u64>> {
    let clients = |violation: &Value| {
        let holds = violation["holds"].as_array().unwrap().iter();
        holds.map(|hold| hold["client"].as_u64().unwrap()).collect()
    };
    let evidence = variant["evidence"].as_array().unwrap().iter();
    evidence.filter(|violation| violation["invariant"] == invariant).map(clients).collect()
}
