//! The `[gate]` table: what a variant must show in order to pass.

use std::collections::BTreeSet;
use std::time::Duration;

use super::threshold::{self, Threshold};
use crate::format::{Read, Setting, Table, defaults, form, settings};
use crate::invariant::Invariant;

settings! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct Gate {
        /// Invariants that must be broken, or the gate fails: a known flaw stays caught.
        expect_violated: BTreeSet<Invariant> = invariants(),
        /// Invariants that may be broken. They are counted and shown.
        tolerate: BTreeSet<Invariant> = invariants(),
        /// Limits on figures. Each is a figure, one of `<`, `<=`, `>` and `>=`, and a limit.
        thresholds: Vec<Threshold> = threshold::setting().list().or(Vec::new()),
        /// How far past its wait a `try_lock` may return.
        wait_tolerance: Duration = form::duration().or(Duration::from_millis(250)),
        /// Says that the run only measures speed, so it may pass though no two clients wanted one key.
        speed_only: bool = form::flag().or(false),
    }
}

impl Default for Gate {
    fn default() -> Self {
        defaults()
    }
}

impl Gate {
    /// `table` is what it was read from.
    pub(super) fn check(&self, table: &Table<'_>) -> Read<()> {
        let Some(invariant) = self.tolerate.intersection(&self.expect_violated).next() else {
            return Ok(());
        };
        let problem = format!("`{invariant}` is both expected to be violated and tolerated");
        let fix = "keep it in `expect_violated` if it must break, or in `tolerate` if it may";
        Err(table.mistake(&["tolerate", "expect_violated"], problem, fix))
    }
}

fn invariants() -> Setting<BTreeSet<Invariant>> {
    form::word::<Invariant>().list().or(BTreeSet::new())
}
