//! Counts every violation by its cause, and keeps the first ones as evidence.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Cause;
use crate::attempt::{Attempt, Change};
use crate::history::Key;
use crate::invariant::Invariant;
use crate::time::Nanos;

/// How many violations of each invariant are kept in full.
const KEPT_PER_INVARIANT: u64 = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub at: Nanos,
    pub key: Key,
    pub cause: Cause,
    pub sighting: Sighting,
}

/// What was seen to go wrong.
#[derive(Clone, Debug, PartialEq)]
pub enum Sighting {
    Overlap {
        holder: Attempt,
        entrant: Attempt,
    },
    /// `overwritten` wrote after `writer` had read.
    StaleWrite {
        overwritten: Attempt,
        writer: Attempt,
    },
    /// `earlier` is the token that this one repeats or falls below.
    Token {
        entrant: Attempt,
        earlier: u64,
    },
    Untold {
        holder: Attempt,
        entrant: Attempt,
    },
    LateReturn {
        attempt: Attempt,
        limit: Nanos,
    },
    EarlyRefusal {
        attempt: Attempt,
        wait: Nanos,
    },
    Leak {
        expires: bool,
    },
}

impl Finding {
    pub fn invariant(&self) -> Invariant {
        match self.sighting {
            Sighting::Overlap { .. } => Invariant::MutualExclusion,
            Sighting::StaleWrite { .. } => Invariant::NoLostUpdate,
            Sighting::Token { .. } => Invariant::RisingTokens,
            Sighting::Untold { .. } => Invariant::LossReported,
            Sighting::LateReturn { .. } | Sighting::EarlyRefusal { .. } => Invariant::BoundedWait,
            Sighting::Leak { .. } => Invariant::NoLeak,
        }
    }

    /// The holds that it is about, the one at fault last.
    pub fn holds(&self) -> Vec<Attempt> {
        match self.sighting {
            Sighting::Overlap { holder, entrant } | Sighting::Untold { holder, entrant } => {
                vec![holder, entrant]
            }
            Sighting::StaleWrite { overwritten, writer } => vec![overwritten, writer],
            Sighting::Token { entrant, .. } => vec![entrant],
            Sighting::LateReturn { .. } | Sighting::EarlyRefusal { .. } | Sighting::Leak { .. } => {
                Vec::new()
            }
        }
    }
}

#[derive(Default)]
pub struct Findings {
    counts: BTreeMap<Invariant, BTreeMap<Cause, u64>>,
    kept: Vec<Finding>,
    /// The holds in `kept`, by their entry. A hold is still open when it is found out.
    holds: FxHashMap<u64, Attempt>,
}

impl Findings {
    pub fn causes(&self, invariant: Invariant) -> BTreeMap<Cause, u64> {
        self.counts.get(&invariant).cloned().unwrap_or_default()
    }

    pub fn count(&self, invariant: Invariant) -> u64 {
        self.counts.get(&invariant).map_or(0, |causes| causes.values().sum())
    }

    pub fn kept(&self) -> &[Finding] {
        &self.kept
    }

    /// A kept finding's hold, with all that became known of it later.
    pub fn completed(&self, hold: Attempt) -> Attempt {
        self.holds.get(&hold.entry).copied().unwrap_or(hold)
    }

    pub(super) fn add(&mut self, finding: Finding) {
        let invariant = finding.invariant();
        *self.counts.entry(invariant).or_default().entry(finding.cause).or_default() += 1;
        if self.count(invariant) <= KEPT_PER_INVARIANT {
            for hold in finding.holds() {
                self.holds.entry(hold.entry).or_insert(hold);
            }
            self.kept.push(finding);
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
