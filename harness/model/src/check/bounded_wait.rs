//! `bounded_wait`: a `try_lock` returns within its wait and a tolerance, pauses aside.

use super::{Check, Finding, Scene, Sighting};
use crate::attempt::{Attempt, Change};
use crate::invariant::Invariant;
use crate::time::{Nanos, Window};

pub struct BoundedWait {
    /// The wait plus the tolerance.
    pub limit: Nanos,
}

impl Check for BoundedWait {
    fn invariant(&self) -> Invariant {
        Invariant::BoundedWait
    }

    fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        scene: &Scene,
    ) -> Option<Finding> {
        // From the call, not from when it was due: a queue in front of the lock is not its doing.
        let wait = Window { from: attempt.asked, until: at };
        if !matches!(change, Change::Answered(_)) || wait.length() <= self.limit {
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
}
