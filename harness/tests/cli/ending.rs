//! However a run ends, it leaves no process or folder behind, and never reads as a pass.

use std::process::Stdio;

use rustix::process::Signal;

use crate::support::processes::{Process, Started, children, process, signal};
use crate::support::{Finished, LOCKSTORM, Sandbox, eventually};

const LONG_RUN: &str = "
    duration = '2m'
    load = { workers = 3, clients = 2, keys = 20, hold = '2ms' }
    fault = [{ kind = 'pause', target = 'worker:0', at = '600ms' }]
    variant = [{ name = 'first' }, { name = 'second' }]";

struct Running {
    sandbox: Sandbox,
    harness: Started,
    family: Vec<Process>,
}

impl Running {
    /// Returns once worker 0 is paused.
    fn start(scenario: &str) -> Self {
        let sandbox = Sandbox::new();
        let harness = sandbox.start(scenario, &[]);
        let has_paused = |family: &Vec<Process>| family.iter().any(|process| process.state == 'T');
        let mut family =
            eventually("a paused worker", || Some(children(harness.id())).filter(has_paused));
        family.extend(family.iter().flat_map(|child| children(child.id)).collect::<Vec<_>>());
        assert!(family.len() >= 5, "a reaper, a server and three workers");
        Self { sandbox, harness, family }
    }

    fn member(&self, is_it: impl Fn(&Process) -> bool) -> i32 {
        self.family.iter().find(|process| is_it(process)).unwrap().id
    }

    /// Waits for the harness, and then for all that it started to be gone.
    fn end(self) -> (Finished, Sandbox) {
        let finished = self.harness.finish();
        eventually("its processes to end", || {
            self.family.iter().all(|member| process(member.id).is_none()).then_some(())
        });
        (finished, self.sandbox)
    }
}

#[test]
fn an_interrupted_run_keeps_what_it_measured_and_is_inconclusive() {
    for sent in [Signal::INT, Signal::TERM] {
        let running = Running::start(LONG_RUN);
        running.harness.signal(sent);
        let (finished, sandbox) = running.end();
        let finished = finished.exits(3).says("interrupted");
        let variants = finished.variants();
        assert!(variants[0]["acquired"].as_u64() > Some(0));
        assert_eq!(variants[0]["violations"]["mutual_exclusion"], 0);
        assert_eq!(variants[1]["verdict"], "inconclusive");
        assert_eq!(sandbox.lockstorm(&["check", "out", "--json"]).exits(3).json(), finished.json());
        assert!(sandbox.has_no_temporary_folder());
    }
}

#[test]
fn a_hang_up_interrupts_a_run_unless_it_was_ignored_as_nohup_does() {
    for (disposition, status) in [("--default-signal=HUP", 3), ("--ignore-signal=HUP", 0)] {
        let sandbox = Sandbox::new();
        sandbox.write("scenario.toml", "duration = '2s'");
        let arguments = [disposition, LOCKSTORM, "run", "scenario.toml", "--out", "out"];
        let mut command = sandbox.program("env", &arguments);
        let harness = Started::new(command.stdout(Stdio::piped()).stderr(Stdio::piped()));
        sandbox.server_port();
        harness.signal(Signal::HUP);
        harness.finish().exits(status);
    }
}

#[test]
fn nothing_outlives_a_killed_harness_and_its_run_cannot_pass() {
    // Behind a shell, the worker is no child of the harness.
    let driver = format!(
        "lock.driver = {{ command = ['sh', '-c', '\"$0\" worker native; :', '{}'] }}",
        crate::support::LOCKSTORM
    );
    let running = Running::start(&format!("{driver}\n{LONG_RUN}"));
    assert!(running.family.len() >= 8);
    running.harness.signal(Signal::KILL);
    let (_, sandbox) = running.end();
    assert!(sandbox.has_no_temporary_folder());
    let checked = sandbox.lockstorm(&["check", "out", "--json"]).exits(3).says("cut short");
    assert!(checked.variants()[0]["acquired"].as_u64() > Some(0));
}

#[test]
fn no_process_outlives_a_harness_that_is_killed_along_with_its_reaper() {
    let running = Running::start(LONG_RUN);
    signal(running.member(|process| process.arguments.contains("reaper")), Signal::KILL);
    running.harness.signal(Signal::KILL);
    assert_eq!(running.end().0.status, -1);
}

#[test]
fn a_worker_or_a_server_that_dies_unasked_is_no_pass_and_no_violation() {
    let scenario = LONG_RUN.replace(", { name = 'second' }", "");
    for (victim, complaint) in [
        ("\0worker\0", "(native) was ended by signal 9"),
        ("-server", "Node 0 was ended by signal 9"),
    ] {
        let running = Running::start(&scenario);
        signal(
            running.member(|process| process.arguments.contains(victim) && process.state != 'T'),
            Signal::KILL,
        );
        running.end().0.exits(3).says(complaint);
    }
}

#[test]
fn a_stall_of_everything_past_a_lease_is_inconclusive_and_no_violation() {
    let running = Running::start(
        "
        duration = '3s'
        lock.ttl = '400ms'
        load = { workers = 3, clients = 1, hold = '3s' }
        fault = [{ kind = 'pause', target = 'waiter', at = '200ms' }]",
    );
    let awake =
        running.family.iter().filter(|process| process.state != 'T').map(|process| process.id);
    let everything: Vec<i32> = [running.harness.id()].into_iter().chain(awake).collect();
    everything.iter().for_each(|&id| signal(id, Signal::STOP));
    std::thread::sleep(std::time::Duration::from_millis(900));
    everything.iter().rev().for_each(|&id| signal(id, Signal::CONT));
    running.end().0.exits(3).says("The whole machine stalled");
}
