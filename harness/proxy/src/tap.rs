//! A bounded recording of the commands on one link.

use std::sync::{Arc, Mutex, Weak};

use lockstorm_system::locked;

use super::frame;

const RECORDING_LIMIT_BYTES: usize = 4 << 20;

/// A command as it reached the proxy. Of `AUTH` and `HELLO` only the name is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seen {
    pub at_ns: u64,
    /// The command's name comes first.
    pub arguments: Vec<Vec<u8>>,
}

/// Records a link's commands, up to 4 MiB of them, until it is finished or dropped.
#[derive(Debug)]
pub struct Tap(Arc<Mutex<Recording>>);

impl Tap {
    pub fn finish(self) -> Vec<Seen> {
        std::mem::take(&mut locked(&self.0).seen)
    }
}

#[derive(Debug, Default)]
struct Recording {
    seen: Vec<Seen>,
    bytes: usize,
}

/// The taps on one link.
#[derive(Default)]
pub struct Taps(Vec<Weak<Mutex<Recording>>>);

impl Taps {
    pub fn open(&mut self) -> Tap {
        let recording = Arc::default();
        self.0.push(Arc::downgrade(&recording));
        Tap(recording)
    }

    pub fn record(&mut self, at_ns: u64, command: &[u8]) {
        self.0.retain(|tap| tap.upgrade().is_some_and(|tap| locked(&tap).add(at_ns, command)));
    }
}

impl Recording {
    /// Returns whether there was room.
    fn add(&mut self, at_ns: u64, command: &[u8]) -> bool {
        self.bytes += command.len();
        if self.bytes > RECORDING_LIMIT_BYTES {
            return false;
        }
        let mut arguments: Vec<_> = frame::elements(command).map(<[u8]>::to_vec).collect();
        let name = arguments.first().map(|name| name.to_ascii_uppercase());
        if matches!(name.as_deref(), Some(b"AUTH" | b"HELLO")) {
            arguments.truncate(1);
        }
        self.seen.push(Seen { at_ns, arguments });
        true
    }
}
