//! `mutual_exclusion`: no client enters while another holds the same key.

use super::{Check, Coverage, Finding, Scene, Sighting};
use crate::attempt::{Attempt, Change, Outcome};
use crate::invariant::Invariant;
use crate::time::Nanos;

pub struct MutualExclusion;

impl Check for MutualExclusion {
    fn invariant(&self) -> Invariant {
        Invariant::MutualExclusion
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
        if change != Change::Answered(Outcome::Acquired) {
            return None;
        }
        let sighting = Sighting::Overlap { holder: scene.rival()?, entrant: *attempt };
        Some(Finding { at, key: attempt.key, cause: scene.overlap_of(attempt)?, sighting })
    }
}
