//! The timeline's lanes: single attempts at the start and around what matters, and for the whole
//! run the share of the time that each lane held a lock.

use std::collections::VecDeque;

use lockstorm_model::attempt::{Attempt, NOT_YET, Outcome};
use lockstorm_model::history::{Client, Key};
use lockstorm_model::scenario::Load;
use lockstorm_model::time::Nanos;
use serde::Serialize;

use super::buckets::{Bucket, Buckets};

pub const LANES: usize = 48;
const FEWEST_NEIGHBOURS: usize = 4;

/// What a bar shows. `assets/data.js` has the same order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Hold,
    Refused,
    Cancelled,
    Error,
    Succeeded,
    Failed,
    PastLease,
}

/// An attempt that is over, or an app's job or hold. A wait from `due` to `answered` comes before any hold.
pub struct Span {
    pub client: Client,
    pub key: Key,
    pub kind: Kind,
    pub due: Nanos,
    pub asked: Nanos,
    pub answered: Nanos,
    pub end: Nanos,
    /// How far into its hold it was told of a loss.
    pub lost: Option<Nanos>,
    /// Says what it is, in place of its key and its kind.
    pub label: Option<String>,
}

impl Span {
    pub fn of_attempt(attempt: &Attempt, outcome: Outcome) -> Self {
        let Attempt { client, key, due, asked, answered, lost, exit, .. } = *attempt;
        let (kind, end) = match outcome {
            Outcome::Acquired => (Kind::Hold, exit),
            Outcome::Refused => (Kind::Refused, answered),
            Outcome::Cancelled => (Kind::Cancelled, answered),
            Outcome::Error => (Kind::Error, answered),
        };
        Self {
            client,
            key,
            kind,
            due,
            asked,
            answered,
            end,
            lost: (lost != NOT_YET).then(|| lost - answered),
            label: None,
        }
    }
}

/// A span as lane, due, wait, kind, hold, key, lost and label. An array, because a report has tens of
/// thousands.
#[derive(Serialize)]
struct Bar(
    usize,
    Nanos,
    Nanos,
    usize,
    Nanos,
    Key,
    Option<Nanos>,
    #[serde(skip_serializing_if = "Option::is_none")] Option<String>,
);

pub struct Lanes {
    /// Each lane's, in rising order. With too many for a lane each, the first few of each worker have one.
    clients: Vec<usize>,
    bars: Vec<Bar>,
    /// The stretches of which every attempt is kept. The last is open while `to_keep` is not zero.
    whole: Vec<(Nanos, Nanos)>,
    to_keep: usize,
    /// How many attempts are kept on each side of a moment that matters.
    neighbours: usize,
    /// The latest attempts that were not kept, with their ends.
    recent: VecDeque<(Nanos, Bar)>,
    /// The end of the last attempt that is gone for good.
    forgotten: Option<Nanos>,
    held: Buckets<Held>,
}

#[derive(Serialize)]
pub struct LanesData {
    clients: Vec<usize>,
    bars: Vec<Bar>,
    /// Absent when no attempt was left out.
    whole: Option<Vec<(Nanos, Nanos)>>,
    step: f64,
    /// For each lane a digit a step, from 0 (held nothing) to 9 (held throughout).
    held: Vec<String>,
}

struct Held([f64; LANES]);

impl Default for Held {
    fn default() -> Self {
        Self([0.0; LANES])
    }
}

impl Bucket for Held {
    fn absorb(&mut self, next: Self) {
        self.0.iter_mut().zip(next.0).for_each(|(held, more)| *held += more);
    }
}

impl Lanes {
    /// Half of `allowance` goes to the first attempts, and half to `moments` calls of `mark`.
    pub fn new(load: &Load, planned: Nanos, allowance: usize, moments: usize) -> Self {
        let first_few = |worker| load.clients_of(worker).take((LANES / load.workers).max(1));
        Self {
            clients: (0..load.workers).flat_map(first_few).take(LANES).collect(),
            bars: Vec::new(),
            whole: vec![(0, NOT_YET)],
            to_keep: (allowance / 2).max(1),
            neighbours: (allowance / 4 / moments).max(FEWEST_NEIGHBOURS),
            recent: VecDeque::new(),
            forgotten: None,
            held: Buckets::new(planned),
        }
    }

    /// Takes a span at its end. All moments count from `start`.
    pub fn add(&mut self, start: Nanos, span: Span) {
        let Some(lane) = self.lane_of(span.client) else { return };
        let [due, asked, answered, end] =
            [span.due, span.asked, span.answered, span.end].map(|at| at.saturating_sub(start));
        if span.kind == Kind::Hold {
            self.held.spread(answered, end, |held, inside| held.0[lane] += inside);
        }
        let bar = Bar(
            lane,
            due,
            answered.saturating_sub(due),
            span.kind as usize,
            end - answered,
            span.key,
            span.lost,
            span.label,
        );

        let last = self.whole.len() - 1;
        if self.to_keep > 0 {
            self.bars.push(bar);
            self.to_keep -= 1;
            if self.to_keep == 0 {
                self.whole[last].1 = end;
            }
        } else if asked < self.whole[last].1 {
            // It was under way when the stretch closed, as at most one attempt of each lane was.
            self.bars.push(bar);
        } else {
            self.recent.push_back((end, bar));
            if self.recent.len() > self.neighbours {
                self.forgotten = self.recent.pop_front().map(|(end, _)| end);
            }
        }
    }

    /// Keeps the attempts just before now, and those just after.
    pub fn mark(&mut self) {
        self.keep_recent();
        self.to_keep = self.to_keep.max(self.neighbours);
    }

    pub fn finish(mut self) -> LanesData {
        self.keep_recent();
        let step = self.held.width_ns();
        let digits = |lane: usize| {
            let digit = |held: &Held| (held.0[lane] / step * 9.0).ceil().clamp(0.0, 9.0) as u8;
            self.held.all().iter().map(|held| char::from(b'0' + digit(held))).collect()
        };
        LanesData {
            held: (0..self.clients.len()).map(digits).collect(),
            clients: self.clients,
            step,
            whole: (self.whole.len() > 1).then_some(self.whole),
            bars: self.bars,
        }
    }

    fn keep_recent(&mut self) {
        self.bars.extend(self.recent.drain(..).map(|(_, bar)| bar));
        let last = self.whole.len() - 1;
        match self.forgotten.take() {
            Some(gap_until) => self.whole.push((gap_until, NOT_YET)),
            None => self.whole[last].1 = NOT_YET,
        }
    }

    fn lane_of(&self, client: Client) -> Option<usize> {
        self.clients.binary_search(&(client as usize)).ok()
    }
}
