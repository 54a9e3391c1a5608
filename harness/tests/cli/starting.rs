//! `init`, `schema` and `completions`.

use std::process::Command;

use crate::support::{Finished, Sandbox};

#[test]
fn the_starter_runs_and_passes() {
    let sandbox = Sandbox::new();
    sandbox.lockstorm(&["init"]).exits(0).says("lockstorm run scenario.toml");
    sandbox.lockstorm(&["run", "scenario.toml", "--jobs", "2"]).exits(0);
}

#[test]
fn init_makes_folders_and_never_overwrites() {
    let sandbox = Sandbox::new();
    sandbox.lockstorm(&["init", "new/"]).exits(0).says("Wrote new/scenario.toml");
    sandbox.write("new/scenario.toml", "mine");
    for target in ["new", "new/scenario.toml"] {
        sandbox.lockstorm(&["init", target]).exits(2).says("exists already");
    }
    assert_eq!(std::fs::read(sandbox.path("new/scenario.toml")).unwrap(), b"mine");
}

#[test]
fn the_schema_is_json_and_describes_the_keys() {
    let schema = Sandbox::new().lockstorm(&["schema"]).exits(0).json();
    assert!(schema["properties"]["lock"]["properties"]["ttl"]["description"].is_string());
}

#[test]
fn completions_offer_commands_and_flags_and_nothing_internal() {
    let sandbox = Sandbox::new();
    for shell in ["zsh", "Fish", "bash"] {
        let script = sandbox.lockstorm(&["completions", shell]).exits(0).says("baseline").stdout;
        assert!(!script.contains("reaper"), "{shell}");
        sandbox.write("script", script);
    }
    let press_tab = "source ./script; COMP_WORDS=(lockstorm run --jun); COMP_CWORD=2
        _lockstorm lockstorm --jun run; echo ${COMPREPLY[@]}";
    let mut bash = Command::new("bash");
    let output = bash.args(["-c", press_tab]).current_dir(sandbox.path("")).output().unwrap();
    assert_eq!(Finished::from(output).exits(0).stdout, "--junit\n");
}
