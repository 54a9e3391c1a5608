//! A child process, with all that it starts in turn, which cannot outlive its owner or the harness.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};

use super::log::Log;
use super::reaper::{Reaper, Registration, Resource};

const EXIT_POLL: Duration = Duration::from_millis(1);

pub struct Process {
    child: Child,
    log: Log,
    _registration: Registration,
}

impl Process {
    /// Appends its standard error to `log`. The calling thread must outlive it.
    pub fn spawn(mut command: Command, log: &Path, reaper: &Reaper) -> Result<Self> {
        let (log, errors) = Log::open(log)?;
        command.stderr(errors).process_group(0);
        // This covers the moment before the reaper knows of it, and the reaper's own death.
        let die_with_parent = || Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?);
        #[allow(unsafe_code)]
        // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
        unsafe {
            command.pre_exec(die_with_parent);
        }
        let child = command
            .spawn()
            .with_context(|| format!("cannot start `{}`", command.get_program().display()))?;
        let registration =
            reaper.register(Resource::Group(Pid::from_child(&child).as_raw_pid()))?;
        Ok(Self { child, log, _registration: registration })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn take_pipes(&mut self) -> Option<(ChildStdin, ChildStdout)> {
        self.child.stdin.take().zip(self.child.stdout.take())
    }

    /// Signals its whole group. The id cannot have been reused, since only `drop` reaps it.
    pub fn signal(&self, signal: Signal) {
        let _ = process::kill_process_group(Pid::from_child(&self.child), signal);
    }

    /// How it ended, if it has.
    pub fn ending(&self) -> Option<String> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = process::waitid(WaitId::Pid(Pid::from_child(&self.child)), options).ok()??;
        Some(match status.exit_status() {
            Some(code) => format!("exited with status {code}"),
            None => format!("was ended by signal {}", status.terminating_signal()?),
        })
    }

    /// Waits for a process that is on its way out, and says how it ended.
    pub async fn ended(&self, patience: Duration) -> Option<String> {
        let ending = async {
            loop {
                match self.ending() {
                    Some(ending) => return ending,
                    None => tokio::time::sleep(EXIT_POLL).await,
                }
            }
        };
        tokio::time::timeout(patience, ending).await.ok()
    }

    /// The end of its log, ready to follow a sentence about it.
    pub fn log_tail(&self) -> String {
        if self.ending().is_some() {
            self.log.settle();
        }
        self.log.tail()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.child.wait();
        self.log.settle();
    }
}
