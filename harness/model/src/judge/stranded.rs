//! Finds an acquire that was stranded: its lock was free, the faults were over, and it did not return.
//!
//! That breaks no invariant, but a lock that lets nobody in keeps them all, so it is no pass either.
//! An acquire that others keep overtaking is not stranded: it shows in the waits and the fairness.

use std::collections::BTreeSet;

use crate::attempt::{Attempt, Change, Outcome};
use crate::history::{Key, Note};
use crate::invariant::Names;
use crate::scenario::{Figure, Threshold, Variant};
use crate::stats::Stats;
use crate::time::{Nanos, nanos, show};

/// A library's timeouts, and its pauses before it reconnects, do not shrink with the ttl.
const RECOVERY_NS: Nanos = 10_000_000_000;

#[derive(Default)]
pub struct Stranded {
    /// The waits that the end of the load cut off, each with the start of its key's time without
    /// a holder. No client has more than one.
    cut_off: Vec<(Attempt, Nanos)>,
    /// The keys that the servers still had at the end, if they could be searched.
    locked: Option<BTreeSet<Key>>,
    ended: Nanos,
}

impl Stranded {
    /// `stats` must not have seen this change yet.
    pub fn change(&mut self, at: Nanos, change: Change, attempt: &Attempt, stats: &Stats) {
        let until = stats.window().until;
        if change == Change::Answered(Outcome::Cancelled) && (attempt.asked..=at).contains(&until) {
            self.cut_off.push((*attempt, stats.unserved_since(attempt.key).unwrap_or(at)));
        }
    }

    pub fn note(&mut self, at: Nanos, note: &Note) {
        match note {
            Note::Leftovers { locks, .. } => {
                self.locked = Some(locks.iter().map(|lock| lock.key).collect())
            }
            Note::Ended => self.ended = at,
            _ => {}
        }
    }

    pub fn inconclusive_reason(
        &self,
        variant: &Variant,
        stats: &Stats,
        names: &impl Names,
    ) -> Option<String> {
        // Behind a key that is still there, a wait is right, and `no_leak` judges the key.
        let locked = self.locked.as_ref()?;
        let mut waits = self.cut_off.iter().filter(|(wait, _)| !locked.contains(&wait.key));
        waits.find_map(|(wait, unserved)| {
            let why = (self.outlasted_drain(wait, variant, stats))
                .or_else(|| outlasted_lease(wait.asked.max(*unserved), variant, stats))?;
            let (owner, key, asked) =
                (names.owner(wait), names.key(wait.key), names.moment(wait.asked));
            Some(format!("{owner} asked for key {key} at {asked}, and {why}"))
        })
    }

    /// Every fault heals as the load ends, and the harness then waits for a free lock's acquires.
    fn outlasted_drain(&self, wait: &Attempt, variant: &Variant, stats: &Stats) -> Option<String> {
        let waited = self.ended.saturating_sub(stats.window().until);
        // Less a tenth, since shards do not end their loads at quite the same moment.
        let drain = nanos(variant.drain - variant.drain / 10);
        (variant.lock.waits_for_ever() && wait.answered == self.ended && waited >= drain).then(
            || {
                format!(
                    "the acquire never returned, though the lock was free {} after the run's end. \
                 Give the client a timeout, or raise `drain` if its library takes that long.",
                    show(waited)
                )
            },
        )
    }
}

/// After one ttl, no lease is left that the history does not show, and a waiter whose wake-up was
/// lost has looked again.
fn outlasted_lease(unserved: Nanos, variant: &Variant, stats: &Stats) -> Option<String> {
    let idle = stats.window().until.saturating_sub(unserved.max(stats.calm_since()?));
    let has_own_limit = |threshold: &Threshold| threshold.figure == Figure::StuckMax;
    (idle > nanos(variant.lock.expiry.ttl()) + RECOVERY_NS
        && !variant.gate.thresholds.iter().any(has_own_limit))
    .then(|| {
        format!(
            "still waited at the end, after {} with no holder and no fault. \
             If its library may take that long, set a threshold on `stuck_max`.",
            show(idle)
        )
    })
}
