//! A user exports a driver, builds it as they are told to, edits it and tests it.

use std::process::Command;

use crate::support::{Finished, Sandbox};

/// Exports and builds redis-py's driver, and returns the line that names it in a scenario.
fn export(sandbox: &Sandbox) -> String {
    let told = sandbox.lockstorm(&["driver", "export", "redis-py", "my lock"]).exits(0).stdout;
    let line = |start| told.lines().map(str::trim).find(|line| line.starts_with(start)).unwrap();
    let build = Command::new("sh").args(["-c", line("cd ")]).current_dir(sandbox.path("")).output();
    Finished::from(build.unwrap()).exits(0);
    line("driver = ").into()
}

#[test]
fn an_exported_driver_runs_and_the_suite_catches_a_mistake_made_in_it() {
    let sandbox = Sandbox::new();
    let driver = export(&sandbox);
    sandbox.run(&format!("duration = \"500ms\"\n[lock]\n{driver}"), &[]).exits(0);

    let lock = std::fs::read_to_string(sandbox.path("my lock/lock.py")).unwrap();
    let a_key_for_each_client = "attempt.name + str(threading.get_native_id()),";
    sandbox.write("my lock/lock.py", lock.replace("attempt.name,", a_key_for_each_client));
    sandbox
        .lockstorm(&["driver", "test", "--", "my lock/venv/bin/python", "my lock/lock.py"])
        .exits(1)
        .says("fail          excludes other clients")
        .says("It takes no lock")
        .says("pass          holds and thinks");
}
