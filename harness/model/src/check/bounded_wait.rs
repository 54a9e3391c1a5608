//! `bounded_wait`: a `try_lock` returns within its wait and a tolerance, pauses aside, and does not
//! say "busy" well before its wait is over.

use std::time::Duration;

use super::{Cause, Check, Coverage, Finding, Scene, Sighting};
use crate::attempt::{Attempt, Change, Outcome};
use crate::history::Note;
use crate::invariant::Invariant;
use crate::scenario::Variant;
use crate::time::{Nanos, Window, nanos};

/// A refusal may come a tenth of the wait early, or this much if that is more.
const EARLY_TOLERANCE: Duration = Duration::from_millis(250);

pub struct BoundedWait {
    wait: Nanos,
    /// The wait plus the tolerance.
    limit: Nanos,
    /// For each worker, how soon it may refuse.
    earliest: Vec<Nanos>,
    saw_fault: bool,
}

impl BoundedWait {
    pub fn new(variant: &Variant, wait: Duration) -> Self {
        let lock = &variant.lock;
        // A lock that polls may stop when its next try would come too late.
        let slack =
            EARLY_TOLERANCE.max(wait / 10).saturating_add(lock.retry_delay().unwrap_or_default());
        let earliest =
            |worker| if lock.limits_tries(worker) { 0 } else { nanos(wait.saturating_sub(slack)) };
        Self {
            wait: nanos(wait),
            limit: nanos(wait + variant.gate.wait_tolerance),
            earliest: (0..variant.load.workers).map(earliest).collect(),
            saw_fault: false,
        }
    }
}

impl Check for BoundedWait {
    fn invariant(&self) -> Invariant {
        Invariant::BoundedWait
    }

    fn coverage(&self, scene: &Scene) -> Coverage {
        Coverage::given(
            scene.contention.between_clients || self.saw_fault,
            "No `try_lock` met a busy key or a fault.",
        )
    }

    fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        scene: &Scene,
    ) -> Option<Finding> {
        let Change::Answered(outcome) = change else { return None };
        // From the call, not from when it was due: a queue in front of the lock is not its doing.
        let wait = Window { from: attempt.asked, until: at };
        if outcome == Outcome::Refused && wait.length() < self.earliest[attempt.worker] {
            let sighting = Sighting::EarlyRefusal { attempt: *attempt, wait: self.wait };
            return Some(Finding { at, key: attempt.key, cause: Cause::GaveUpEarly, sighting });
        }
        if wait.length() <= self.limit {
            return None;
        }
        let awake = wait.length().saturating_sub(scene.circumstances.paused(attempt.worker, wait));
        (awake > self.limit).then(|| Finding {
            at,
            key: attempt.key,
            cause: scene.circumstances.of_late_return(attempt, awake - self.limit),
            sighting: Sighting::LateReturn { attempt: *attempt, limit: self.limit },
        })
    }

    fn note(&mut self, _: Nanos, note: &Note, _: &Scene) -> Vec<Finding> {
        self.saw_fault |= matches!(note, Note::FaultHealed { touched: 1.., .. });
        Vec::new()
    }
}
