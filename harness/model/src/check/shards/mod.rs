//! What is certain in a history that was merged from shards: the order of two stamps of one shard,
//! and that of two stamps of different shards if they are more than a margin apart.
//!
//! Whether an overlap outlasts the margin is not known when it begins, so [`Shards`] is shown each
//! event a margin before the checks are.

mod filters;

use std::collections::BTreeMap;

pub(super) use filters::{Losses, Tokens, Updates};
use rustc_hash::FxHashMap;

use crate::attempt::{Attempt, Change, Ending, Outcome};
use crate::history::Key;
use crate::time::Nanos;

/// With more uncertainty than this, nothing is compared across shards. It bounds the look ahead.
const MARGIN_LIMIT_NS: Nanos = 10_000_000_000;

pub struct Shards {
    /// Each worker's shard.
    of_worker: Vec<usize>,
    /// `Nanos::MAX` if stamps of different shards cannot be compared at all.
    margin: Nanos,
    /// Whether the history has all that every shard did, as far as it has been foreseen.
    is_whole: bool,
    /// The foreseen ends of holds, by their entry.
    exits: FxHashMap<u64, Nanos>,
    /// The foreseen entries and writes, by key and entry.
    entries: BTreeMap<(Key, u64), Attempt>,
    writes: BTreeMap<(Key, u64), Attempt>,
    /// Entries that came upon another shard's hold, but for no longer than the margin.
    pub uncertain_overlaps: u64,
}

impl Shards {
    pub fn new(of_worker: Vec<usize>, uncertainty: Nanos) -> Self {
        Self {
            of_worker,
            margin: if uncertainty > MARGIN_LIMIT_NS { Nanos::MAX } else { uncertainty },
            is_whole: true,
            exits: FxHashMap::default(),
            entries: BTreeMap::new(),
            writes: BTreeMap::new(),
            uncertain_overlaps: 0,
        }
    }

    /// For the history of one shard, which knows nothing of what the others did.
    pub fn one_alone(workers: usize) -> Self {
        Self { is_whole: false, ..Self::new(vec![0; workers], 0) }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.is_whole
    }

    pub fn is_blind(&self) -> bool {
        self.margin == Nanos::MAX
    }

    /// How far ahead of the checks it must be shown the history.
    pub fn look_ahead(&self) -> Nanos {
        if self.is_blind() { 0 } else { self.margin }
    }

    pub fn foresee(&mut self, change: Change, attempt: &Attempt) {
        let place = (attempt.key, attempt.entry);
        match change {
            Change::Answered(Outcome::Acquired) => drop(self.entries.insert(place, *attempt)),
            Change::Exited(ending) => {
                self.exits.insert(attempt.entry, attempt.exit);
                if ending == Ending::Finished {
                    self.writes.insert(place, *attempt);
                }
            }
            _ => {}
        }
    }

    /// From here on, a shard may have done things that the history does not have.
    pub fn foresee_doubt(&mut self) {
        self.is_whole = false;
    }

    /// Forgets what the checks have now seen for themselves.
    pub(super) fn pass(&mut self, change: Change, attempt: &Attempt) {
        let place = (attempt.key, attempt.entry);
        match change {
            Change::Answered(Outcome::Acquired) => drop(self.entries.remove(&place)),
            Change::Exited(_) => {
                self.exits.remove(&attempt.entry);
                self.writes.remove(&place);
            }
            _ => {}
        }
    }

    pub(super) fn are_apart(&self, first: &Attempt, second: &Attempt) -> bool {
        self.of(first) != self.of(second)
    }

    /// Whether these holds of different shards overlap, whatever the clocks' true offsets were.
    pub(super) fn surely_overlap(&self, first: &Attempt, second: &Attempt) -> bool {
        let exit = |hold: &Attempt| self.exits.get(&hold.entry).copied().unwrap_or(hold.exit);
        first.answered.saturating_add(self.margin) < exit(second)
            && second.answered.saturating_add(self.margin) < exit(first)
    }

    /// Whether another shard's write that the history has later may have come before this entry.
    fn may_follow_a_write(&self, hold: &Attempt) -> bool {
        self.may_follow(&self.writes, hold, |other| other.exit - hold.answered <= self.margin)
    }

    /// Whether another shard's higher token that the history has later may have come before this exit.
    fn may_follow_a_higher_token(&self, hold: &Attempt) -> bool {
        self.may_follow(&self.entries, hold, |other| {
            other.token > hold.token && other.answered - hold.exit <= self.margin
        })
    }

    fn may_follow(
        &self,
        foreseen: &BTreeMap<(Key, u64), Attempt>,
        hold: &Attempt,
        is_near: impl Fn(&Attempt) -> bool,
    ) -> bool {
        let mut others = foreseen.range((hold.key, 0)..=(hold.key, u64::MAX));
        !self.is_whole
            || self.is_blind()
            || others.any(|(_, other)| self.are_apart(other, hold) && is_near(other))
    }

    fn of(&self, attempt: &Attempt) -> usize {
        self.of_worker[attempt.worker]
    }

    fn count(&self) -> usize {
        self.of_worker.last().map_or(0, |last| last + 1)
    }
}
