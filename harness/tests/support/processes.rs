//! The processes that a test starts, and those that a run started, as `/proc` shows them.

use std::fs;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};

use super::Finished;

/// A child that is killed on drop, so that a test which fails leaves nothing running.
pub struct Started(Option<Child>);

impl Started {
    #[track_caller]
    pub fn new(command: &mut Command) -> Self {
        Self(Some(command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"))))
    }

    pub fn id(&self) -> i32 {
        self.0.as_ref().unwrap().id() as i32
    }

    pub fn signal(&self, sent: Signal) {
        signal(self.id(), sent);
    }

    /// Waits for it, and for all who share its pipes.
    pub fn finish(mut self) -> Finished {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

pub struct Process {
    pub id: i32,
    pub state: char,
    pub parent: i32,
    pub arguments: String,
}

/// Nothing for a process that has exited, reaped or not.
pub fn process(id: i32) -> Option<Process> {
    let status = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let mut fields = status.rsplit_once(") ")?.1.split(' ');
    let state = fields.next()?.chars().next().filter(|&state| state != 'Z')?;
    let arguments = fs::read_to_string(format!("/proc/{id}/cmdline")).ok()?;
    Some(Process { id, state, parent: fields.next()?.parse().ok()?, arguments })
}

pub fn children(parent: i32) -> Vec<Process> {
    let ids = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    ids.filter_map(process).filter(|process| process.parent == parent).collect()
}

pub fn signal(id: i32, signal: Signal) {
    kill_process(Pid::from_raw(id).unwrap(), signal).unwrap();
}
