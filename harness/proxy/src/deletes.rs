//! The plain deletes on one link. They check no owner, so they can explain an overlap.

use std::collections::VecDeque;

use super::frame;

/// They are taken every few milliseconds. One that finds no room leaves a cause unknown.
const WAITING_LIMIT: usize = 4096;
/// Longer than any name that a run gives to a lock.
const NAME_LIMIT_BYTES: usize = 512;

pub struct Delete {
    pub at_ns: u64,
    pub name: Vec<u8>,
}

#[derive(Default)]
pub struct Deletes(VecDeque<Delete>);

impl Deletes {
    pub fn record(&mut self, at_ns: u64, command: &[u8]) {
        let mut arguments = frame::elements(command);
        let verb = arguments.next().unwrap_or_default();
        if verb.eq_ignore_ascii_case(b"DEL") || verb.eq_ignore_ascii_case(b"UNLINK") {
            let names = arguments.filter(|name| name.len() <= NAME_LIMIT_BYTES);
            let room = WAITING_LIMIT - self.0.len();
            self.0.extend(names.take(room).map(|name| Delete { at_ns, name: name.into() }));
        }
    }

    pub fn take(&mut self, until_ns: u64) -> Vec<Delete> {
        let count = self.0.partition_point(|delete| delete.at_ns <= until_ns);
        self.0.drain(..count).collect()
    }
}
