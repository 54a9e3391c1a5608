//! What every check needs to know: who holds each key, who overlaps, and what else was going on.

use rustc_hash::FxHashMap;

use super::coverage::Contention;
use crate::attempt::{Attempt, Change, Outcome};
use crate::by_key::ByKey;
use crate::cause::{Cause, Causes};
use crate::time::Nanos;

pub struct CheckState {
    /// Open holds, by key and then in the order that they entered.
    holders: ByKey<Attempt>,
    /// The unreleased holds that overlapped another, by their entry.
    overlapped: FxHashMap<u64, Cause>,
    /// The hold that the latest entry came upon, if any.
    rival: Option<Attempt>,
    clocks: Box<dyn Clocks>,
    pub causes: Causes,
    pub contention: Contention,
}

/// How far the stamps of two clients can be trusted against each other.
pub trait Clocks {
    /// The open hold that this entry surely overlaps, if any.
    fn rival(&mut self, holders: &ByKey<Attempt>, entrant: &Attempt) -> Option<Attempt>;

    /// Is shown each change just before the checks are.
    fn advance(&mut self, _change: Change, _attempt: &Attempt) {}
}

/// Any two stamps may be wrong against each other by this much.
pub struct Skew(pub Nanos);

impl Clocks for Skew {
    /// The latest holder is the one whose lock went. Only skew can clear it and not an older one, and a skew
    /// that clears the oldest clears them all, so a log whose holds all overlap costs no search.
    fn rival(&mut self, holders: &ByKey<Attempt>, entrant: &Attempt) -> Option<Attempt> {
        let overlaps = |holder: &&Attempt| {
            holder.answered.saturating_add(self.0) < entrant.exit
                && entrant.answered.saturating_add(self.0) < holder.exit
        };
        let oldest =
            || holders.upwards(entrant.key, 0).next().map(|(_, holder)| holder).filter(overlaps);
        Some(holders.highest(entrant.key)?).filter(overlaps).or_else(oldest).copied()
    }
}

impl CheckState {
    pub fn new(clocks: Box<dyn Clocks>, causes: Causes, workers: usize) -> Self {
        let (holders, overlapped) = Default::default();
        Self {
            holders,
            overlapped,
            rival: None,
            clocks,
            causes,
            contention: Contention::new(workers),
        }
    }

    /// The hold that the attempt which is entering now comes upon.
    pub fn rival(&self) -> Option<Attempt> {
        self.rival
    }

    /// Why this unreleased hold overlapped another, if it has.
    pub fn overlap_of(&self, hold: &Attempt) -> Option<Cause> {
        self.overlapped.get(&hold.entry).copied()
    }

    pub fn before_checks(&mut self, change: Change, attempt: &Attempt) {
        self.clocks.advance(change, attempt);
        match change {
            Change::Answered(Outcome::Acquired) => self.enter(attempt),
            Change::Exited(_) => self.holders.remove(attempt.key, attempt.entry),
            _ => {}
        }
    }

    pub fn after_checks(&mut self, at: Nanos, change: Change, attempt: &Attempt) {
        self.causes.change(at, change, attempt);
        self.contention.change(change, attempt);
        if let Change::Released(_) = change {
            self.overlapped.remove(&attempt.entry);
        }
    }

    fn enter(&mut self, entrant: &Attempt) {
        self.rival = self.clocks.rival(&self.holders, entrant);
        if let Some(holder) = &self.rival {
            // Any older holder was marked when the next one entered upon it.
            let cause = self.causes.of_overlap(holder, entrant);
            self.overlapped.insert(holder.entry, cause);
            self.overlapped.insert(entrant.entry, cause);
        }
        self.holders.add(entrant.key, entrant.entry, *entrant);
    }
}
