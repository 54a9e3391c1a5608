//! The processes that a run started, as `/proc` shows them.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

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
