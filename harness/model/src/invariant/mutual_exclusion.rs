//! `mutual_exclusion`: no client enters while another holds the same key.

use super::Invariant;
use super::check::{Check, Declaration, Scope};
use super::coverage::Coverage;
use super::state::CheckState;
use super::violation::{Evidence, Violation, Wording};
use crate::attempt::{Attempt, Change, NOT_YET, Outcome};
use crate::diagnosis::{Blame, Diagnosis};
use crate::time::Nanos;

pub const DECLARATION: Declaration = Declaration {
    broken_when: "A client enters while another holds the same key. Counted once for each such entry",
    tested_when: "Two clients wanted one key at once, and something was acquired",
    headline: "The lock had two holders",
    kept: "never had two holders",
    scope: Scope::Overlaps,
    for_run: |_, _| Some(Box::new(MutualExclusion)),
    for_log: || Some(Box::new(MutualExclusion)),
};

struct MutualExclusion;

impl Check for MutualExclusion {
    fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        state: &CheckState,
        found: &mut Vec<Violation>,
    ) {
        if change == Change::Answered(Outcome::Acquired)
            && let Some((holder, cause)) = state.rival().zip(state.overlap_of(attempt))
        {
            found.push(Violation::new(
                Invariant::MutualExclusion,
                at,
                attempt.key,
                cause,
                Overlap([holder, *attempt]),
            ));
        }
    }

    fn coverage(&self, state: &CheckState) -> Coverage {
        state.contention.of_exclusion()
    }
}

/// The holder, then the entrant.
struct Overlap([Attempt; 2]);

impl Evidence for Overlap {
    fn holds(&self) -> &[Attempt] {
        &self.0
    }

    fn lines(&self, wording: &Wording<'_>) -> Vec<String> {
        let (Wording { names, .. }, holder) = (wording, &wording.holds[0]);
        let told = (holder.lost != NOT_YET).then(|| {
            format!(
                "{} was told of the loss at {}.",
                names.owner(holder),
                names.moment(holder.lost)
            )
        });
        wording.overlap().into_iter().chain(told).collect()
    }

    fn diagnose(&self, _: &Violation, blame: &Blame<'_>) -> Option<Diagnosis> {
        Some(blame.of_overlap(&self.0[0], &self.0[1]))
    }
}
