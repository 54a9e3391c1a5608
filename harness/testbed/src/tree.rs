//! One of the user's commands, with every process that it starts, however those detach themselves.
//!
//! It runs under a supervisor, `lockstorm supervise`, which adopts its orphans. So the tree is all that is
//! below that process.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::ChildStdout;
use tokio::sync::watch;

use super::log::Log;

pub struct Tree {
    supervisor: Child,
    log: Log,
    /// The command's status, once it has exited. It closes when the last process is gone.
    status: watch::Receiver<Option<i32>>,
}

impl Tree {
    /// Appends both of its outputs to `log`.
    pub fn spawn(words: &[String], variables: &[(String, String)], log: &Path) -> Result<Self> {
        let (log, output) = Log::open(log)?;
        // This very program, even if its file has been replaced meanwhile.
        let mut command = Command::new("/proc/self/exe");
        command
            .arg0("lockstorm")
            .args(["supervise", "--"])
            .args(words)
            .envs(variables.iter().cloned());
        // In a group of its own, so that it is left to clean up after Ctrl-C.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(output);
        let mut supervisor = command.spawn().context("cannot start a supervisor")?;
        let news = ChildStdout::from_std(
            supervisor.stdout.take().context("the supervisor has no output")?,
        )?;
        let (tell, status) = watch::channel(None);
        tokio::spawn(async move {
            let mut lines = BufReader::new(news).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                tell.send_replace(line.parse().ok());
            }
        });
        Ok(Self { supervisor, log, status })
    }

    pub(super) fn supervisor(&self) -> Pid {
        Pid::from_child(&self.supervisor)
    }

    pub fn signal(&self, signal: Signal) {
        if signal == Signal::STOP {
            freeze(self.supervisor());
        } else if signal == Signal::KILL {
            kill_all(self.supervisor());
        } else {
            signal_all(self.supervisor(), signal);
        }
    }

    /// The command's, if it has exited. For one that a signal ended, it is 128 more than the signal.
    pub fn status(&self) -> Option<i32> {
        *self.status.borrow()
    }

    /// Waits for that. What the command left in the background may run on.
    pub async fn exited(&self) -> i32 {
        let status = self.status.clone().wait_for(Option::is_some).await.map(|status| *status);
        status.ok().flatten().unwrap_or(128 + Signal::KILL.as_raw())
    }

    pub fn is_gone(&self) -> bool {
        self.status.has_changed().is_err()
    }

    pub async fn gone(&self) {
        let _ = self.status.clone().wait_for(|_| false).await;
    }

    /// The end of its log, ready to follow a sentence about it.
    pub fn log_tail(&self) -> String {
        self.log.tail()
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        // This first closes the supervisor's input, at which it ends the rest.
        let _ = self.supervisor.wait();
    }
}

/// Parents before their children. Each is shown to `visit` before its own children are looked up.
pub fn descendants(root: Pid, mut visit: impl FnMut(Pid)) -> Vec<Pid> {
    let (mut found, mut next) = (vec![root], 0);
    while let Some(parent) = found.get(next) {
        let threads =
            procfs::process::Process::new(parent.as_raw_pid()).and_then(|parent| parent.tasks());
        let children = threads
            .into_iter()
            .flatten()
            .flatten()
            .flat_map(|thread| thread.children().unwrap_or_default());
        found.extend(
            children.filter_map(|id| Pid::from_raw(id as i32)).inspect(|&child| visit(child)),
        );
        next += 1;
    }
    found.split_off(1)
}

/// Children first, so that no parent wakes to find them stopped.
pub fn signal_all(root: Pid, signal: Signal) {
    descendants(root, |_| {})
        .into_iter()
        .rev()
        .for_each(|process| _ = kill_process(process, signal));
}

/// Stops them all. It looks again until nothing changes, since a process may fork or be adopted meanwhile.
fn freeze(root: Pid) -> Vec<Pid> {
    let mut stopped = Vec::new();
    loop {
        let found = descendants(root, |process| _ = kill_process(process, Signal::STOP));
        if found.iter().all(|process| stopped.contains(process)) {
            return found;
        }
        stopped = found;
    }
}

/// No wrapper gets to see its child die, and start another.
pub fn kill_all(root: Pid) {
    freeze(root).into_iter().for_each(|process| _ = kill_process(process, Signal::KILL));
}
