//! What is certain in a history that was merged from shards: the order of two stamps of one shard,
//! and that of two stamps of different shards if they are more than a margin apart.
//!
//! Whether an overlap outlasts the margin is not known when it begins, so [`ShardOrder`] is shown each
//! event a margin before the checks are.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::attempt::{Attempt, Change, Ending, Outcome};
use crate::by_key::ByKey;
use crate::history::Key;
use crate::invariant::Clocks;
use crate::time::Nanos;

/// With more uncertainty than this, nothing is compared across shards. It bounds the look ahead.
const MARGIN_LIMIT_NS: Nanos = 10_000_000_000;

/// The lookahead writes to it, and the checks read it.
pub type SharedOrder = Rc<RefCell<ShardOrder>>;

impl Clocks for SharedOrder {
    /// Each pair of shards has its own skew, so every holder is tried. There is at most one for each client.
    fn rival(&mut self, holders: &ByKey<Attempt>, entrant: &Attempt) -> Option<Attempt> {
        let latest = holders.highest(entrant.key)?;
        let mut shards = self.borrow_mut();
        let mut all =
            [latest].into_iter().chain(holders.upwards(entrant.key, 0).map(|(_, holder)| holder));
        let rival = all.find(|holder| {
            !shards.are_apart(holder, entrant) || shards.surely_overlap(holder, entrant)
        });
        shards.uncertain_overlaps += u64::from(rival.is_none());
        rival.copied()
    }

    fn advance(&mut self, change: Change, attempt: &Attempt) {
        self.borrow_mut().pass(change, attempt);
    }
}

pub struct ShardOrder {
    /// Each worker's shard.
    of_worker: Vec<usize>,
    /// `Nanos::MAX` if stamps of different shards cannot be compared at all.
    pub margin: Nanos,
    /// Whether the history has all that every shard did, as far as it has been read.
    is_whole: bool,
    /// The ends of holds that are still to come, by their entry.
    exits: FxHashMap<u64, Nanos>,
    /// The entries and writes that are still to come, by key and entry.
    entries: BTreeMap<(Key, u64), Attempt>,
    writes: BTreeMap<(Key, u64), Attempt>,
    /// Entries that came upon another shard's hold, but for no longer than the margin.
    pub uncertain_overlaps: u64,
}

impl ShardOrder {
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

    pub fn is_blind(&self) -> bool {
        self.margin == Nanos::MAX
    }

    /// How far ahead of the checks it must be shown the history.
    pub fn look_ahead(&self) -> Nanos {
        if self.is_blind() { 0 } else { self.margin }
    }

    pub fn show_ahead(&mut self, change: Change, attempt: &Attempt) {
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
    pub fn mark_incomplete(&mut self) {
        self.is_whole = false;
    }

    /// Forgets what the checks have now seen for themselves.
    fn pass(&mut self, change: Change, attempt: &Attempt) {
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

    pub fn are_apart(&self, first: &Attempt, second: &Attempt) -> bool {
        self.of(first) != self.of(second)
    }

    /// Whether these holds of different shards overlap, whatever the clocks' true offsets were.
    pub fn surely_overlap(&self, first: &Attempt, second: &Attempt) -> bool {
        let exit = |hold: &Attempt| self.exits.get(&hold.entry).copied().unwrap_or(hold.exit);
        first.answered.saturating_add(self.margin) < exit(second)
            && second.answered.saturating_add(self.margin) < exit(first)
    }

    /// Whether another shard's write that the history has later may have come before this entry.
    pub fn may_follow_a_write(&self, hold: &Attempt) -> bool {
        self.may_follow(&self.writes, hold, |other| other.exit - hold.answered <= self.margin)
    }

    /// Whether another shard's higher token that the history has later may have come before this exit.
    pub fn may_follow_a_higher_token(&self, hold: &Attempt) -> bool {
        self.may_follow(&self.entries, hold, |other| {
            other.token > hold.token && other.answered - hold.exit <= self.margin
        })
    }

    fn may_follow(
        &self,
        ahead: &BTreeMap<(Key, u64), Attempt>,
        hold: &Attempt,
        is_near: impl Fn(&Attempt) -> bool,
    ) -> bool {
        let mut others = ahead.range((hold.key, 0)..=(hold.key, u64::MAX));
        !self.is_whole
            || self.is_blind()
            || others.any(|(_, other)| self.are_apart(other, hold) && is_near(other))
    }

    pub fn of(&self, attempt: &Attempt) -> usize {
        self.of_worker[attempt.worker]
    }

    pub fn count(&self) -> usize {
        self.of_worker.last().map_or(0, |last| last + 1)
    }
}
