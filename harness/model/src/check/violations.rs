//! Counts every violation by its cause, and keeps the first ones as evidence.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::attempt::{Attempt, Change, NOT_YET};
use crate::cause::Cause;
use crate::invariant::{Invariant, Names, Violation, Wording};
use crate::result::{HoldEvidence, ViolationRecord};

/// How many violations of each invariant are kept in full.
const KEPT_PER_INVARIANT: u64 = 100;

#[derive(Default)]
pub struct Violations {
    counts: BTreeMap<Invariant, BTreeMap<Cause, u64>>,
    kept: Vec<Violation>,
    /// The holds in `kept`, by their entry. A hold is still open when it is found out.
    holds: FxHashMap<u64, Attempt>,
}

impl Violations {
    pub fn causes(&self, invariant: Invariant) -> BTreeMap<Cause, u64> {
        self.counts.get(&invariant).cloned().unwrap_or_default()
    }

    pub fn count(&self, invariant: Invariant) -> u64 {
        self.counts.get(&invariant).map_or(0, |causes| causes.values().sum())
    }

    pub fn kept(&self) -> &[Violation] {
        &self.kept
    }

    /// The kept ones, in plain words: who held which key when, and who came upon them.
    pub fn describe(&self, names: &impl Names) -> Vec<ViolationRecord> {
        let record = |violation: &Violation| {
            let completed = |hold: &Attempt| *self.holds.get(&hold.entry).unwrap_or(hold);
            let (holds, key) =
                (Vec::from_iter(violation.holds().iter().map(completed)), names.key(violation.key));
            ViolationRecord {
                invariant: violation.invariant,
                at_ns: violation.at,
                cause: violation.cause,
                lines: violation.evidence.lines(&Wording { names, key: &key, holds: &holds }),
                holds: holds.iter().map(|hold| evidence(hold, names)).collect(),
                key,
            }
        };
        self.kept.iter().map(record).collect()
    }

    /// Makes a cause `unknown` wherever it was given.
    pub(super) fn withdraw(&mut self, cause: Cause) {
        for causes in self.counts.values_mut() {
            if let Some(count) = causes.remove(&cause) {
                *causes.entry(Cause::Unknown).or_default() += count;
            }
        }
        self.kept
            .iter_mut()
            .filter(|one| one.cause == cause)
            .for_each(|one| one.cause = Cause::Unknown);
    }

    pub(super) fn add(&mut self, violation: Violation) {
        let invariant = violation.invariant;
        *self.counts.entry(invariant).or_default().entry(violation.cause).or_default() += 1;
        if self.count(invariant) <= KEPT_PER_INVARIANT {
            for &hold in violation.holds() {
                self.holds.entry(hold.entry).or_insert(hold);
            }
            self.kept.push(violation);
        }
    }

    pub(super) fn follow(&mut self, change: Change, attempt: &Attempt) {
        if matches!(change, Change::Lost | Change::Exited(_))
            && let Some(hold) = self.holds.get_mut(&attempt.entry)
        {
            *hold = *attempt;
        }
    }
}

fn evidence(hold: &Attempt, names: &impl Names) -> HoldEvidence {
    HoldEvidence {
        client: hold.client,
        owner: names.owner(hold),
        enter_ns: hold.answered,
        exit_ns: hold.exit,
        lost_ns: (hold.lost != NOT_YET).then_some(hold.lost),
        token: hold.token,
    }
}
