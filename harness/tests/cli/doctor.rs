//! `lockstorm doctor`, with a PATH that has only what each test puts there.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox};

struct Machine(Sandbox);

impl Machine {
    fn bare() -> Self {
        let sandbox = Sandbox::new();
        fs::create_dir(sandbox.path("bin")).unwrap();
        Self(sandbox)
    }

    fn with_real_server() -> Self {
        let machine = Self::bare();
        let server = which::which("redis-server").or_else(|_| which::which("valkey-server"));
        symlink(server.unwrap(), machine.0.path("bin/redis-server")).unwrap();
        machine
    }

    /// Stands for a release that this machine does not have. Another process writes it, since a
    /// file that this one has open while a test forks cannot be run.
    fn install(&self, program: &str, script: &str) {
        self.0.write("script", format!("#!/bin/sh\n{script}\n"));
        let mut install = Command::new("install");
        install.arg(self.0.path("script")).arg(self.0.path("bin").join(program));
        assert!(install.status().unwrap().success());
    }

    fn doctor(&self, more: &[&str]) -> Finished {
        let mut command = self.0.command(&[&["doctor"], more].concat());
        command.env("PATH", self.0.path("bin"));
        command.env("LOCKSTORM_LIBFAKETIME", self.0.path("faketime.so"));
        command.output().unwrap().into()
    }

    fn feature(&self, name: &str) -> Value {
        let features = self.doctor(&["--json"]).json()["features"].take();
        features.as_array().unwrap().iter().find(|feature| feature["name"] == name).unwrap().clone()
    }
}

#[test]
fn a_bare_machine_is_told_what_each_piece_unlocks_and_how_to_get_it() {
    let machine = Machine::bare();
    machine
        .doctor(&[])
        .exits(4)
        .says("redis-server is missing")
        .says("apt-get install redis-server")
        .says("Unlocks the driver `redisson`")
        .says("Unlocks the fault `clock_jump`");
    let found = machine.doctor(&["--json"]).exits(4).json();
    assert_eq!(found["ready"], false);
    assert!(found["features"].as_array().unwrap().iter().all(|feature| feature["ready"] == false));
}

#[test]
fn a_server_is_all_that_the_status_asks_for() {
    let machine = Machine::with_real_server();
    machine.doctor(&[]).exits(0).says("mvn is missing");
    let server = &machine.feature("server")["parts"][0];
    let said = Command::new(machine.0.path("bin/redis-server")).arg("--version").output().unwrap();
    Finished::from(said).says(&format!(" v={} ", server["version"].as_str().unwrap()));
}

#[test]
fn an_old_server_will_not_do_and_another_can_be_named() {
    let machine = Machine::bare();
    machine.install("redis-server", "echo Redis server v=6.0.16 sha=00000000:0");
    machine.install("valkey-server", "echo Valkey server v=8.1.0 sha=00000000:0");
    machine.doctor(&[]).exits(4).says("redis-server 6.0.16 is older than 7.0");
    machine.doctor(&["--redis-server", "valkey-server"]).exits(0).says("valkey-server 8.1.0");
    machine.install("redis-cli", "echo redis-cli 8.1.0");
    machine.doctor(&["--redis-server", "redis-cli"]).exits(4).says("it is not a redis-server");
    machine.doctor(&["--redis-server", "/nowhere"]).exits(4).says("/nowhere is missing");
}

#[test]
fn each_part_of_a_toolchain_is_judged_by_itself() {
    let machine = Machine::with_real_server();
    machine.install("java", "echo openjdk 11.0.2 2019-01-15");
    machine.install("mvn", r"printf '\033[1mApache Maven 3.8.7\033[m\n'");
    let redisson = machine.feature("redisson");
    let parts = redisson["parts"].as_array().unwrap().iter();
    let found: Value = parts.map(|part| json!([part["status"], part["version"]])).collect();
    assert_eq!(found, json!([["too_old", "11.0.2"], ["missing", null], ["ok", "3.8.7"]]));
    assert_eq!(redisson["ready"], false);
}

#[test]
fn a_program_that_fails_or_gives_no_version_is_not_ready() {
    let machine = Machine::with_real_server();
    machine.install("python3", "echo No module named ensurepip >&2; exit 1");
    machine.install("cargo", "echo hello");
    machine
        .doctor(&[])
        .exits(0)
        .says("python3 does not work: No module named ensurepip")
        .says("cargo does not work: it gives no version");
}

#[test]
fn go_is_asked_in_a_way_that_downloads_no_toolchain() {
    let machine = Machine::bare();
    machine.install("go", r#"[ "$GOTOOLCHAIN" = local ] && echo go version go1.26.8 linux/amd64"#);
    assert_eq!(machine.feature("redsync")["ready"], true);
}

#[test]
fn libfaketime_is_looked_for_where_a_run_looks() {
    let machine = Machine::bare();
    machine.0.write("faketime.so", "");
    assert_eq!(machine.feature("clock_jump")["ready"], true);
}
