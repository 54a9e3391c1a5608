//! A driver that breaks the protocol is named, with its standard error, and never passes. Each one
//! here is the real redis-py driver with one flaw planted in it.

use lockstorm_model::scenario::DriverName;

use crate::support::{Finished, Sandbox};

const LAST_WORDS: &str = "the driver's last words";

/// The command of a driver that runs the Python in `flaw` first. `later(act)` acts in mid-run.
fn flawed(sandbox: &Sandbox, flaw: &str) -> Vec<String> {
    let mut command = lockstorm_drivers::peer(DriverName::RedisPy).unwrap().command(None).unwrap();
    let program = format!(
        r#"
import os, runpy, signal, sys, time
sys.path.insert(0, os.path.dirname(sys.argv[1]))
import protocol
print("{LAST_WORDS}", file=sys.stderr, flush=True)

def later(act):
    step, count = protocol.Output.step, iter(range(10**9))
    def flawed(output, *arguments):
        if next(count) == 20:
            act(output)
        return step(output, *arguments)
    protocol.Output.step = flawed

{flaw}
runpy.run_path(sys.argv[1], run_name="__main__")
"#
    );
    sandbox.write("flawed.py", program);
    command.insert(1, "flawed.py".into());
    command
}

fn run(flaw: &str) -> Finished {
    finish(flaw).says(LAST_WORDS)
}

fn finish(flaw: &str) -> Finished {
    let sandbox = Sandbox::new();
    let command = flawed(&sandbox, flaw);
    let scenario =
        format!("load = {{ workers = 1, clients = 1 }}\nlock.driver.command = {command:?}");
    sandbox.run(&scenario, &[])
}

#[test]
fn one_that_crashes_at_its_start_cannot_run() {
    run("raise ImportError('no such library')").exits(4).says("no such library");
}

#[test]
fn one_that_prints_a_banner_cannot_run() {
    run("print('Welcome!', flush=True)").exits(4).says("wrote `Welcome!`");
}

#[test]
fn one_with_the_wall_clock_cannot_run() {
    run("protocol.now = time.time_ns").exits(4).says("has another clock");
}

#[test]
fn one_whose_clock_counts_from_its_own_start_cannot_run() {
    let flaw = "start = time.monotonic_ns()\nprotocol.now = lambda: time.monotonic_ns() - start";
    run(flaw).exits(4).says("has another clock");
}

#[test]
fn one_that_crashes_in_mid_run_is_inconclusive() {
    run("later(lambda _: os._exit(7))").exits(3).says("status 7");
}

#[test]
fn one_whose_client_dies_alone_ends_and_shows_why() {
    finish("later(lambda _: 1 / 0)").exits(3).says("status 1").says("ZeroDivisionError");
}

#[test]
fn one_that_hangs_in_mid_run_is_inconclusive() {
    run("later(lambda output: output._writing.acquire())").exits(3).says("hung");
}

#[test]
fn one_that_prints_noise_in_mid_run_is_inconclusive() {
    run("later(lambda output: output._file.write('debug: here\\n'))").exits(3).says("debug: here");
}

#[test]
fn one_that_reports_a_step_out_of_turn_is_inconclusive() {
    run("later(lambda output: output.step(0, 'not_owner', None))").exits(3).says("NotOwner");
}

#[test]
fn the_suite_does_not_pass_one_that_breaks_the_protocol() {
    let sandbox = Sandbox::new();
    let command = flawed(&sandbox, "later(lambda output: output.step(0, 'not_owner', None))");
    let command: Vec<&str> = command.iter().map(String::as_str).collect();
    let finished = sandbox.lockstorm(&[&["driver", "test", "--"], &*command].concat());
    finished.exits(3).says("inconclusive  excludes other clients").says(LAST_WORDS);
}
