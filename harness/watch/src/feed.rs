//! Gives the servers' lines to the recogniser. Those of a quorum go in the order of their stamps.

use std::collections::VecDeque;
use std::time::Duration;

use lockstorm_model::time::{Nanos, nanos};
use lockstorm_model::traffic::{Line, Recogniser};

use crate::queue::{Lines, Message};

/// How long one server's lines wait for those of the others.
const MERGE_DELAY: Duration = Duration::from_millis(100);

pub struct Feed {
    is_merged: bool,
    servers: Vec<Waiting>,
}

#[derive(Default)]
struct Waiting {
    lines: VecDeque<Lines>,
    /// How much of the first has been delivered.
    offset: usize,
}

impl Feed {
    pub fn new(is_merged: bool) -> Self {
        Self { is_merged, servers: Vec::new() }
    }

    pub fn take(&mut self, message: Message, recogniser: &mut Recogniser) {
        match message {
            Message::Lines(lines) => {
                if self.servers.len() <= lines.server {
                    self.servers.resize_with(lines.server + 1, Waiting::default);
                }
                self.servers[lines.server].lines.push_back(lines);
            }
            Message::Lost { server, reason } => {
                self.deliver(true, recogniser);
                recogniser.interrupt(server, &reason);
            }
            Message::Missed { unread_for, reason } => recogniser.miss(nanos(unread_for), &reason),
            Message::Whole => recogniser.resume(),
        }
    }

    /// Delivers the lines that have waited long enough, or all.
    pub fn deliver(&mut self, is_all: bool, recogniser: &mut Recogniser) {
        if !self.is_merged {
            return self.servers.iter_mut().for_each(|server| while server.deliver(recogniser) {});
        }
        loop {
            let heads =
                self.servers.iter_mut().filter_map(|server| Some((server.stamp()?, server)));
            let Some((_, earliest)) = heads.min_by_key(|(stamp, _)| *stamp) else { return };
            if !is_all && earliest.lines[0].arrived.elapsed() < MERGE_DELAY {
                return;
            }
            earliest.deliver(recogniser);
        }
    }
}

impl Waiting {
    fn first(&self) -> Option<&[u8]> {
        let rest = &self.lines.front()?.text[self.offset..];
        Some(&rest[..memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1)])
    }

    fn stamp(&self) -> Option<Nanos> {
        Some(Line::parse(self.first()?).map_or(0, |line| line.stamp))
    }

    /// Delivers one line, if there is one.
    fn deliver(&mut self, recogniser: &mut Recogniser) -> bool {
        let Some((text, lines)) = self.first().zip(self.lines.front()) else { return false };
        match Line::parse(text) {
            Some(line) => recogniser.read(lines.server, &line),
            // The reply to a ping, which cannot come in the middle of a script.
            None => recogniser.complete(lines.server),
        }
        let offset = self.offset + text.len();
        self.offset = if offset < lines.text.len() { offset } else { 0 };
        if self.offset == 0 {
            self.lines.pop_front();
        }
        true
    }
}
