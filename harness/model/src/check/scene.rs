//! What every check needs to know: who holds each key, who overlaps, and what else was going on.

use rustc_hash::FxHashMap;

use super::Shards;
use super::by_key::ByKey;
use super::cause::{Cause, Circumstances};
use super::coverage::Contention;
use crate::attempt::{Attempt, Change, Outcome};
use crate::history::Note;
use crate::scenario::Variant;
use crate::time::Nanos;

pub struct Scene {
    /// Open holds, by key and then in the order that they entered.
    holders: ByKey<Attempt>,
    /// The unreleased holds that overlapped another, by their entry.
    overlapped: FxHashMap<u64, Cause>,
    /// The hold that the latest entry came upon, if any.
    rival: Option<Attempt>,
    skew: Nanos,
    /// Present if the stamps are from several shards, or from only one of several.
    pub shards: Option<Shards>,
    pub circumstances: Circumstances,
    pub contention: Contention,
}

impl Scene {
    pub fn of_run(variant: &Variant) -> Self {
        Self {
            circumstances: Circumstances::of(variant),
            contention: Contention::new(variant.load.workers),
            ..Self::of_log(0)
        }
    }

    pub fn of_log(skew: Nanos) -> Self {
        Self {
            holders: ByKey::default(),
            overlapped: FxHashMap::default(),
            rival: None,
            skew,
            shards: None,
            circumstances: Circumstances::default(),
            contention: Contention::default(),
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
        if let Some(shards) = &mut self.shards {
            shards.pass(change, attempt);
        }
        match change {
            Change::Answered(Outcome::Acquired) => self.enter(attempt),
            Change::Exited(_) => self.holders.remove(attempt.key, attempt.entry),
            _ => {}
        }
    }

    pub fn after_checks(&mut self, at: Nanos, change: Change, attempt: &Attempt) {
        self.circumstances.change(at, change, attempt);
        self.contention.change(change, attempt);
        if let Change::Released(_) = change {
            self.overlapped.remove(&attempt.entry);
        }
    }

    pub fn note(&mut self, at: Nanos, note: &Note) {
        self.circumstances.note(at, note);
    }

    fn enter(&mut self, entrant: &Attempt) {
        let open = self.holders.upwards(entrant.key, 0).map(|(_, holder)| holder);
        // The latest holder is the one whose lock went. Only skew can clear it and not an older one.
        self.rival = (self.holders.highest(entrant.key).into_iter().chain(open))
            .find(|holder| self.overlap(holder, entrant))
            .copied();
        if let Some(holder) = &self.rival {
            // Any older holder was marked when the next one entered upon it.
            let cause = self.circumstances.of_overlap(holder, entrant);
            self.overlapped.insert(holder.entry, cause);
            self.overlapped.insert(entrant.entry, cause);
        } else if let Some(shards) = &mut self.shards {
            shards.uncertain_overlaps += u64::from(self.holders.highest(entrant.key).is_some());
        }
        self.holders.add(entrant.key, entrant.entry, *entrant);
    }

    fn overlap(&self, first: &Attempt, second: &Attempt) -> bool {
        if let Some(shards) = self.shards.as_ref().filter(|shards| shards.are_apart(first, second))
        {
            return shards.surely_overlap(first, second);
        }
        first.answered.saturating_add(self.skew) < second.exit
            && second.answered.saturating_add(self.skew) < first.exit
    }
}
