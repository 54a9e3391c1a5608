//! The supervisor's own side: `lockstorm supervise`.
//!
//! It prints its command's status when that exits, and ends with the last process below it. Once its input
//! closes, as it does however the harness ends, it ends them all.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getpid, set_child_subreaper, wait};

use super::tree::{kill_all, signal_all};

/// As a shell gives it.
const CANNOT_START: i32 = 127;
/// Between SIGTERM and SIGKILL.
const STOP_GRACE: Duration = Duration::from_secs(2);
const KILL_PERIOD: Duration = Duration::from_millis(10);

pub fn supervise(words: &[String]) {
    let tell = |status: i32| _ = writeln!(io::stdout(), "{status}");
    let command = match start(words) {
        Ok(command) => command,
        Err(error) => {
            let _ = writeln!(io::stderr(), "{error:#}");
            return tell(CANNOT_START);
        }
    };
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        // A database that is killed outright leaves its shared memory behind.
        [Signal::TERM, Signal::CONT].into_iter().for_each(|signal| signal_all(getpid(), signal));
        thread::sleep(STOP_GRACE);
        loop {
            kill_all(getpid());
            thread::sleep(KILL_PERIOD);
        }
    });
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((process, status))) if process == command => tell(
                status
                    .exit_status()
                    .unwrap_or_else(|| 128 + status.terminating_signal().unwrap_or(0)),
            ),
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => return,
        }
    }
}

fn start(words: &[String]) -> Result<Pid> {
    let (program, arguments) = words.split_first().context("the command is empty")?;
    ensure!(
        std::fs::exists("/proc/thread-self/children")?,
        "this kernel does not list a process's children (CONFIG_PROC_CHILDREN), which [app] needs"
    );
    set_child_subreaper(Some(getpid()))?;
    let mut command = Command::new(program);
    // A script that signals its own group must not reach the supervisor.
    command.args(arguments).process_group(0).stdin(Stdio::null()).stdout(io::stderr());
    Ok(Pid::from_child(&command.spawn().with_context(|| format!("cannot start `{program}`"))?))
}
