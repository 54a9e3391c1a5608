//! Merges the streams of the workers and the harness, each in order, into one order.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::{Client, Event, Step};
use crate::time::Nanos;

/// Holds an event back until every stream has promised to send nothing earlier.
/// A paused worker therefore delays judgement, and never changes it.
pub struct Merge {
    streams: Vec<Stream>,
    ready: Vec<Event>,
}

#[derive(Clone, Default)]
struct Stream {
    events: VecDeque<Event>,
    promised: Nanos,
}

impl Merge {
    pub fn new(streams: usize) -> Self {
        Self { streams: vec![Stream::default(); streams], ready: Vec::new() }
    }

    /// Appends an event, which must be no earlier than the stream's last event or promise.
    pub fn push(&mut self, stream: usize, event: Event) {
        let stream = &mut self.streams[stream];
        stream.promised = event.at();
        stream.events.push_back(event);
    }

    /// Nothing earlier than `at` will follow on this stream. `Nanos::MAX` closes it, until the
    /// next promise.
    pub fn promise(&mut self, stream: usize, at: Nanos) {
        self.streams[stream].promised = at;
    }

    /// The earliest stamp that the stream may still send.
    pub fn promised(&self, stream: usize) -> Nanos {
        self.streams[stream].promised
    }

    pub fn held_back(&self) -> usize {
        self.streams.iter().map(|stream| stream.events.len()).sum()
    }

    /// Takes the events whose place is settled.
    pub fn settled(&mut self) -> impl Iterator<Item = Event> {
        let horizon = self.streams.iter().map(|stream| stream.promised).min().unwrap_or(0);
        for stream in &mut self.streams {
            let count = stream.events.partition_point(|event| event.at() < horizon);
            self.ready.extend(stream.events.drain(..count));
        }
        self.ready.sort_by_key(Event::at);
        for tied in self.ready.chunk_by_mut(|left, right| left.at() == right.at()) {
            if tied.len() > 1 {
                order_tie(tied);
            }
        }
        self.ready.drain(..)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    BeforeEntering,
    /// A hold that begins and ends on this stamp. Each client's go together.
    InstantHold(Client),
    StillHolding,
}

/// Equal stamps do not overlap, so holds end before others begin. Each client keeps its order.
fn order_tie(tied: &mut [Event]) {
    let mut ranks = vec![Rank::BeforeEntering; tied.len()];
    let mut since_entry: FxHashMap<Client, Vec<usize>> = FxHashMap::default();
    for (index, event) in tied.iter().enumerate() {
        let Event::Step { client, step, .. } = *event else { continue };
        if matches!(step, Step::Enter { .. }) {
            since_entry.insert(client, vec![index]);
            ranks[index] = Rank::StillHolding;
        } else if let Some(steps) = since_entry.get_mut(&client) {
            ranks[index] = ranks[steps[0]];
            steps.push(index);
            if matches!(step, Step::Exit | Step::Fail | Step::Abort) {
                steps.iter().for_each(|&step| ranks[step] = Rank::InstantHold(client));
            }
        }
    }
    let mut ranked: Vec<(Rank, Event)> = ranks.into_iter().zip(tied.iter().cloned()).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    for (slot, (_, event)) in tied.iter_mut().zip(ranked) {
        *slot = event;
    }
}
