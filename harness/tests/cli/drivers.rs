//! `lockstorm driver`, as far as it goes without another language's toolchain.

use crate::support::{Finished, LOCKSTORM, Sandbox};

#[test]
fn the_native_lock_passes_every_check() {
    let finished = Sandbox::new().lockstorm(&["driver", "test", "native", "--jobs", "6"]).exits(0);
    assert!(!finished.stdout.contains("not declared"), "{}", finished.stdout);
}

#[test]
fn the_hand_written_lock_conforms() {
    Sandbox::new().lockstorm(&["driver", "test", "setnx", "--jobs", "6"]).exits(0);
}

#[test]
fn a_driver_that_does_not_lock_fails() {
    let finished = Sandbox::new().lockstorm(&["driver", "test", "none", "--jobs", "6"]);
    finished.exits(1).says("fail          excludes other clients");
}

#[test]
fn a_program_that_is_no_driver_cannot_be_tested() {
    let finished = Sandbox::new().lockstorm(&["driver", "test", "--", "echo", "hello"]);
    finished.exits(4).says("not a message of the driver protocol");
}

/// The client that is refused first sleeps for an hour, and never hears `stop`.
fn run_hanging_driver(settings: &str) -> Finished {
    let script = r#"echo last words >&2; grep --line-buffered -v '"stop"' | "$0" worker setnx"#;
    let scenario = format!(
        r#"
        duration = "1s"
        load = {{ workers = 1, clients = 2, hold = "200ms" }}
        lock.expiry = "lease"
        lock.options.retry_delay = "3600s"
        lock.driver.command = ["sh", "-c", {script:?}, {LOCKSTORM:?}]
        {settings}
        "#
    );
    Sandbox::new().run(&scenario, &[])
}

#[test]
fn a_driver_whose_acquire_hangs_on_a_free_lock_does_not_pass() {
    run_hanging_driver("").exits(3).says("its acquire of key 0 never returned").says("ends:");
}

#[test]
fn a_fault_that_has_healed_does_not_excuse_an_acquire_that_hangs() {
    let settings = "drain = '6s'\nfault = [{ kind = 'latency', delay = '1ms' }]";
    run_hanging_driver(settings).exits(3).says("the acquire never returned");
}

#[test]
fn export_never_overwrites() {
    let sandbox = Sandbox::new();
    let export = || sandbox.lockstorm(&["driver", "export", "rslock", "mine"]);
    export().exits(0).says("cd mine && cargo build").says("driver = { command = [");
    assert!(sandbox.path("mine/Cargo.toml").is_file());
    sandbox.write("mine/lock.rs", "edited");
    export().exits(2).says("exists already");
    assert_eq!(std::fs::read_to_string(sandbox.path("mine/lock.rs")).unwrap(), "edited");
}

#[test]
fn a_missing_toolchain_gives_its_install_line() {
    let sandbox = Sandbox::new();
    let server = which::which("redis-server").or_else(|_| which::which("valkey-server")).unwrap();
    sandbox.write("scenario.toml", "lock.driver = \"redisson\"");
    let mut command = sandbox.command(&["run", "scenario.toml", "--redis-server"]);
    let finished = Finished::from(command.arg(server).env("PATH", "").output().unwrap());
    finished.exits(4).says("apt-get install default-jdk-headless maven");
}

#[test]
fn a_version_that_is_not_one_builds_nothing() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["driver", "test", "redis-py", "--release", "1 --pre"]);
    let finished = Finished::from(command.env("LOCKSTORM_CACHE", "cache").output().unwrap());
    finished.exits(2).says("is not a version");
    assert!(!sandbox.path("cache").exists());
}

#[test]
fn a_fleet_whose_drivers_keep_a_lock_at_different_keys_is_refused() {
    let script = r#""$0" worker setnx | sed -u 's/"key_prefix":""/"key_prefix":"mutex:"/'"#;
    let scenario = format!(
        r#"
        lock.expiry = "lease"
        lock.driver = ["setnx", {{ command = ["sh", "-c", {script:?}, {LOCKSTORM:?}] }}]
        "#
    );
    Sandbox::new().run(&scenario, &[]).exits(2).says("cannot share a lock").says("`mutex:NAME`");
}

#[test]
fn a_driver_whose_release_never_returns_is_named_with_its_log() {
    // Every release but that of the scratch cycle goes unreported.
    let script = r#"echo last words >&2; "$0" worker none |
        sed -u -E '0,/"released"/b; s/,?\[0,"released",[0-9]+,null\]//'"#;
    let scenario = format!(
        r#"
        duration = "200ms"
        drain = "3s"
        load = {{ workers = 1, clients = 1, think = "1m" }}
        lock.driver.command = ["sh", "-c", {script:?}, {LOCKSTORM:?}]
        "#
    );
    let finished = Sandbox::new().run(&scenario, &[]).exits(3);
    finished.says("its release of key 0 had not returned").says("last words");
}
