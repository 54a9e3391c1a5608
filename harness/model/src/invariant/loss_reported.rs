//! `loss_reported`: when two holds overlap, at least one of the holders is told.
//!
//! A holder may learn it as late as its release, so a pair is settled by the later of its two
//! releases. It counts once for each entry, and never compares all pairs.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::Invariant;
use super::check::{Check, Declaration, Scope};
use super::coverage::Coverage;
use super::state::CheckState;
use super::violation::{Evidence, Violation, Wording};
use crate::attempt::{Attempt, Change, NOT_YET, Outcome, Release};
use crate::cause::Cause;
use crate::diagnosis::{Blame, Diagnosis};
use crate::history::Key;
use crate::time::Nanos;

pub const DECLARATION: Declaration = Declaration {
    broken_when: "Two holds overlap and neither holder is told",
    tested_when: "As for `mutual_exclusion`",
    headline: "A loss went unreported",
    kept: "reported every loss",
    scope: Scope::Order,
    for_run: |_, _| Some(Box::<LossReported>::default()),
    for_log: || None,
};

#[derive(Default)]
pub struct LossReported {
    groups: FxHashMap<Key, OverlapGroup>,
}

/// The overlapping holds of one key, by their entry, for as long as any is unreleased.
#[derive(Default)]
struct OverlapGroup {
    unreleased: BTreeSet<u64>,
    /// Untold holds, each of which lasted until later than all before it.
    longest: BTreeMap<u64, Attempt>,
    /// Untold holds that an unreleased one may yet turn into a violation.
    uncounted: BTreeMap<u64, (Attempt, Cause)>,
}

impl OverlapGroup {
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
    fn release(
        &mut self,
        at: Nanos,
        release: Release,
        hold: &Attempt,
        cause: Cause,
        found: &mut Vec<Violation>,
    ) {
        let Some(group) = self.groups.get_mut(&hold.key) else { return };
        group.unreleased.remove(&hold.entry);
        // A release that failed tells something, and one that never returned could not have.
        if release == Release::Clean && hold.lost == NOT_YET {
            let pairs = group.untold(*hold, cause).into_iter();
            found.extend(pairs.map(|(holder, entrant, cause)| {
                Violation::new(
                    Invariant::LossReported,
                    at,
                    hold.key,
                    cause,
                    Untold([holder, entrant]),
                )
            }));
        }
        match group.unreleased.first() {
            Some(&oldest) => group.prune(oldest),
            None => drop(self.groups.remove(&hold.key)),
        }
    }
}

impl Check for LossReported {
    fn coverage(&self, state: &CheckState) -> Coverage {
        state.contention.of_exclusion()
    }

    fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        state: &CheckState,
        found: &mut Vec<Violation>,
    ) {
        match (change, state.rival()) {
            (Change::Answered(Outcome::Acquired), Some(rival)) => {
                self.groups
                    .entry(attempt.key)
                    .or_default()
                    .unreleased
                    .extend([rival.entry, attempt.entry]);
            }
            (Change::Released(release), _) => {
                if let Some(cause) = state.overlap_of(attempt) {
                    self.release(at, release, attempt, cause, found);
                }
            }
            _ => {}
        }
    }
}

/// The holder, then the entrant.
struct Untold([Attempt; 2]);

impl Evidence for Untold {
    fn holds(&self) -> &[Attempt] {
        &self.0
    }

    fn lines(&self, wording: &Wording<'_>) -> Vec<String> {
        [wording.overlap(), vec!["Neither was told, and both releases succeeded.".into()]].concat()
    }

    fn diagnose(&self, _: &Violation, blame: &Blame<'_>) -> Option<Diagnosis> {
        Some(blame.of_untold_loss(&self.0[0], &self.0[1]))
    }
}
