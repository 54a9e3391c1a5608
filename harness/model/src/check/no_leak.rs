//! `no_leak`: no lock key outlives the last release. A killed worker's may, if it expires.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Cause, Check, Finding, Scene, Sighting};
use crate::attempt::{Attempt, Change, Outcome, Release};
use crate::history::{Key, LeftLock, Note};
use crate::invariant::Invariant;
use crate::time::Nanos;

#[derive(Default)]
pub struct NoLeak {
    /// For each worker, the keys that it may have owned without being seen to release them.
    in_doubt: FxHashMap<usize, FxHashSet<Key>>,
    /// The keys that a worker may have owned when it was killed.
    orphaned: FxHashSet<Key>,
    never_released: FxHashSet<Key>,
    saw_leftovers: bool,
}

impl NoLeak {
    fn judge(&self, at: Nanos, &LeftLock { key, expires }: &LeftLock) -> Option<Finding> {
        let orphaned = self.orphaned.contains(&key);
        let never_released = orphaned || self.never_released.contains(&key);
        let cause = if never_released { Cause::NeverReleased } else { Cause::Unknown };
        (!(orphaned && expires)).then_some(Finding {
            at,
            key,
            cause,
            sighting: Sighting::Leak { expires },
        })
    }
}

impl Check for NoLeak {
    fn invariant(&self) -> Invariant {
        Invariant::NoLeak
    }

    fn change(
        &mut self,
        _: Nanos,
        change: Change,
        attempt: &Attempt,
        _: &Scene,
    ) -> Option<Finding> {
        if change == Change::Released(Release::Kept) {
            self.never_released.insert(attempt.key);
        }
        // A refusal is in doubt too: a waiter that gives up may be granted the key as it leaves.
        if matches!(
            change,
            Change::Answered(Outcome::Refused | Outcome::Cancelled | Outcome::Error)
                | Change::Released(Release::Error | Release::Kept | Release::Cut)
        ) {
            self.in_doubt.entry(attempt.worker).or_default().insert(attempt.key);
        }
        None
    }

    fn note(&mut self, at: Nanos, note: &Note, _: &Scene) -> Vec<Finding> {
        match note {
            Note::Killed { worker } => {
                self.orphaned.extend(self.in_doubt.remove(worker).unwrap_or_default())
            }
            Note::Leftovers { locks, .. } => {
                self.saw_leftovers = true;
                return locks.iter().filter_map(|lock| self.judge(at, lock)).collect();
            }
            _ => {}
        }
        Vec::new()
    }

    fn had_evidence(&self) -> bool {
        self.saw_leftovers
    }
}
