//! The figures of one family of locks, in memory that does not grow with its names.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::line::hash;
use crate::cause::Cause;
use crate::history::HoldEnd;
use crate::invariant::Invariant;
use crate::result::{HotKey, LockFamily, LockRisk};
use crate::stats::Timings;
use crate::time::{Nanos, millis};

/// How many names are counted, and how many hashes estimate their number.
const NAMES: usize = 256;
const HOTTEST: usize = 5;

/// One step of a family's figures. The result and the metrics are both made of these.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    Opened,
    /// Comes with `Opened`, or once a grant that was not sure has stood.
    Acquired,
    Refused,
    Renewed,
    Ttl(Nanos),
    /// The part of a lease that had passed at its renewal or release.
    LeaseUsed(f64),
    /// From a grant to its release, or to the return of a late holder.
    Held(Nanos),
    Closed(HoldEnd),
    Risk(LockRisk),
    Violation(Invariant, Cause),
}

#[derive(Default)]
pub struct Family {
    pub counted: LockFamily,
    pub holds: Timings,
    /// Whether any of its holders could have been seen to come back.
    pub names_owners: bool,
    /// Whether a grant of it has had its ttl from a second command.
    pub sets_ttl_later: bool,
    holders: u64,
    /// Grants and refusals.
    hot: FxHashMap<Arc<str>, [u64; 2]>,
    /// The smallest hashes of its names: the more names, the smaller they are.
    smallest: BTreeSet<u64>,
}

impl Family {
    pub fn new(pattern: &str) -> Self {
        let counted = LockFamily { pattern: pattern.into(), ..LockFamily::default() };
        Self { counted, ..Self::default() }
    }

    pub fn add(&mut self, key: &Arc<str>, measure: Measure) {
        let counted = &mut self.counted;
        match measure {
            Measure::Opened => {
                self.holders += 1;
                counted.most_holders = counted.most_holders.max(self.holders);
            }
            Measure::Acquired => {
                counted.acquired += 1;
                self.counts_of(key)[0] += 1;
            }
            Measure::Refused => {
                counted.refused += 1;
                self.counts_of(key)[1] += 1;
            }
            Measure::Renewed => counted.renewals += 1,
            Measure::Ttl(ttl) => counted.ttl_ms = Some(millis(ttl)),
            Measure::LeaseUsed(_) => {}
            Measure::Held(length) => self.holds.record(length),
            Measure::Closed(how) => {
                self.holders -= 1;
                counted.expired += u64::from(how == HoldEnd::Expired);
                self.names_owners |= how == HoldEnd::Released;
            }
            Measure::Risk(risk) => *counted.risks.entry(risk).or_default() += 1,
            Measure::Violation(invariant, _) => {
                *counted.violations.entry(invariant).or_default() += 1
            }
        }
    }

    /// `tested` are the invariants that a release with an owner tests.
    pub fn result(&self, tested: impl Iterator<Item = Invariant>) -> LockFamily {
        let mut hot: Vec<_> = self.hot.iter().collect();
        hot.sort_unstable_by_key(|&(key, [acquired, refused])| (Reverse(acquired + refused), key));
        let hottest = hot.into_iter().take(HOTTEST);
        let mut result = LockFamily {
            keys: self.keys(),
            hold_ms: self.holds.quantiles(),
            hottest: hottest
                .map(|(key, &[acquired, refused])| HotKey {
                    key: key.to_string(),
                    acquired,
                    refused,
                })
                .collect(),
            ..self.counted.clone()
        };
        for invariant in tested.filter(|_| self.names_owners) {
            result.violations.entry(invariant).or_default();
        }
        result
    }

    /// Says so if a lease ran out under a holder whose return would not have been known for its own.
    pub fn inconclusive_reason(&self) -> Option<String> {
        let LockFamily { pattern, expired, risks, violations, .. } = &self.counted;
        let has = |risk| risks.contains_key(&risk);
        if has(LockRisk::LateRelease)
            || (*expired > 0 && !self.names_owners && has(LockRisk::UncheckedRelease))
        {
            return Some(format!(
                "A lease of {pattern} ran out, and that lock is deleted with no check of its owner, so a \
                 late holder cannot be told from another client. Raise its ttl, and release it with a \
                 script that compares the owner."
            ));
        }
        (has(LockRisk::LateCheck) && violations.is_empty()).then(|| {
            format!(
                "A lease of {pattern} ran out, and its holder seems to have asked later who owns the \
                 lock, so it may have worked on without it. Raise the ttl, or renew the lease."
            )
        })
    }

    fn keys(&self) -> u64 {
        match self.smallest.last() {
            Some(&last) if self.smallest.len() > NAMES => {
                let estimate = (NAMES as f64 * (u64::MAX as f64 / last as f64)) as u64;
                estimate.min(self.counted.acquired + self.counted.refused)
            }
            _ => self.smallest.len() as u64,
        }
    }

    fn counts_of(&mut self, key: &Arc<str>) -> &mut [u64; 2] {
        if !self.hot.contains_key(key) {
            let hash = hash(key.as_bytes());
            if self.smallest.len() <= NAMES || self.smallest.last() > Some(&hash) {
                self.smallest.insert(hash);
            }
            if self.smallest.len() > NAMES + 1 {
                self.smallest.pop_last();
            }
            if self.hot.len() == NAMES {
                let mut totals: Vec<u64> =
                    self.hot.values().map(|[one, other]| one + other).collect();
                let median = *totals.select_nth_unstable(NAMES / 2).1;
                self.hot.retain(|_, [one, other]| *one + *other > median);
            }
        }
        self.hot.entry(key.clone()).or_default()
    }
}
