//! `loss_reported`: when two holds overlap, at least one of the holders is told.
//!
//! A holder may learn it as late as its release, so a pair is settled by the later of its two
//! releases. It counts once for each entry, and never compares all pairs.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::{Cause, Check, Coverage, Finding, Scene, Sighting};
use crate::attempt::{Attempt, Change, NOT_YET, Outcome, Release};
use crate::history::Key;
use crate::invariant::Invariant;
use crate::time::Nanos;

#[derive(Default)]
pub struct LossReported {
    tangles: FxHashMap<Key, Tangle>,
    found: Vec<Finding>,
}

/// The overlapping holds of one key, by their entry, for as long as any is unreleased.
#[derive(Default)]
struct Tangle {
    unreleased: BTreeSet<u64>,
    /// Untold holds, each of which lasted until later than all before it.
    longest: BTreeMap<u64, Attempt>,
    /// Untold holds that an unreleased one may yet turn into a violation.
    uncounted: BTreeMap<u64, (Attempt, Cause)>,
}

impl Tangle {
    /// Takes in a hold that was never told. Returns the pairs of holder and entrant that it settles.
    fn untold(&mut self, hold: Attempt, cause: Cause) -> Vec<(Attempt, Attempt, Cause)> {
        let later = self.uncounted.range(hold.entry..).map(|(_, later)| *later);
        let mut pairs: Vec<_> = later
            .take_while(|(entrant, _)| entrant.answered < hold.exit)
            .map(|(entrant, cause)| (hold, entrant, cause))
            .collect();
        for (_, entrant, _) in &pairs {
            self.uncounted.remove(&entrant.entry);
        }

        let longest = self.longest.range(..hold.entry).next_back().map(|(_, holder)| *holder);
        match longest.filter(|holder| hold.answered < holder.exit) {
            Some(holder) => pairs.push((holder, hold, cause)),
            None => drop(self.uncounted.insert(hold.entry, (hold, cause))),
        }

        if longest.is_none_or(|holder| holder.exit < hold.exit) {
            while let Some((&entry, later)) = self.longest.range(hold.entry..).next()
                && later.exit <= hold.exit
            {
                self.longest.remove(&entry);
            }
            self.longest.insert(hold.entry, hold);
        }
        pairs
    }

    /// Forgets what no unreleased hold can pair with.
    fn prune(&mut self, oldest: u64) {
        while self.uncounted.first_key_value().is_some_and(|(&entry, _)| entry < oldest) {
            self.uncounted.pop_first();
        }
        while self.longest.keys().nth(1).is_some_and(|&entry| entry < oldest) {
            self.longest.pop_first();
        }
    }
}

impl LossReported {
    fn release(&mut self, at: Nanos, release: Release, hold: &Attempt, cause: Cause) {
        let Some(tangle) = self.tangles.get_mut(&hold.key) else { return };
        tangle.unreleased.remove(&hold.entry);
        // A release that failed tells something, and one that never returned could not have.
        if release == Release::Clean && hold.lost == NOT_YET {
            let pairs = tangle.untold(*hold, cause).into_iter();
            self.found.extend(pairs.map(|(holder, entrant, cause)| Finding {
                at,
                key: hold.key,
                cause,
                sighting: Sighting::Untold { holder, entrant },
            }));
        }
        match tangle.unreleased.first() {
            Some(&oldest) => tangle.prune(oldest),
            None => drop(self.tangles.remove(&hold.key)),
        }
    }
}

impl Check for LossReported {
    fn invariant(&self) -> Invariant {
        Invariant::LossReported
    }

    fn coverage(&self, scene: &Scene) -> Coverage {
        scene.contention.of_exclusion()
    }

    fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        scene: &Scene,
    ) -> Option<Finding> {
        match change {
            Change::Answered(Outcome::Acquired) => {
                let pair = [scene.rival()?.entry, attempt.entry];
                self.tangles.entry(attempt.key).or_default().unreleased.extend(pair);
            }
            Change::Released(release) => {
                self.release(at, release, attempt, scene.overlap_of(attempt)?)
            }
            _ => {}
        }
        self.also()
    }

    fn also(&mut self) -> Option<Finding> {
        self.found.pop()
    }
}
