//! Finds the lowest or highest value of a key at which a variant's gate passes.
//!
//! The `search` picks values from a `range`. Each gets a `trial`: the variant as it is written and, where
//! the key bears on the lease, its `worst_case`. The `tuning` says what came of them all.

mod plot;
mod range;
mod search;
#[cfg(test)]
mod tests;
mod trial;
mod tuning;
mod worst_case;

use std::path::PathBuf;
use std::time::Duration;

pub use plot::{Plot, Scale};
pub use range::Range;
pub use search::Goal;
use search::Search;
use trial::Trial;
pub use trial::TrialRecord;
pub use tuning::{Point, Stop, Tuning};

use crate::need::Need;
use crate::result::VariantResult;
use crate::scenario::{ScenarioError, Variant};

/// The search for one variant's edge. Its caller runs what [`Self::plan`] gives, until that is nothing.
pub struct Tuner {
    variant: Variant,
    search: Search,
    /// Whether the key changes the ttl, or how long that must be.
    bears_on_lease: bool,
    trials: Vec<Trial>,
}

/// A trial that is yet to run.
pub struct Plan {
    pub value: f64,
    /// Such as `lock.ttl=2.4s`.
    pub setting: String,
    /// The variant with that value, then its worst case if it has one.
    pub variants: Vec<Variant>,
}

impl Tuner {
    /// `ends` are the variant with the lowest and the highest value. Both sides of the edge get `repeats` trials.
    pub fn new(ends: [&Variant; 2], range: &Range, goal: Goal, repeats: usize) -> Self {
        let [low, high] =
            ends.map(|end| (end.lock.expiry, Need::of(&end.setup(), Duration::ZERO).ttl));
        let search = Search::new(range.fitted_to(ends[0]), goal, repeats);
        let bears_on_lease = low != high && ends[0].app.is_none();
        Self { variant: ends[0].clone(), search, bears_on_lease, trials: Vec::new() }
    }

    pub fn plan(&self) -> Result<Option<Plan>, ScenarioError> {
        let Some(value) = self.search.next() else { return Ok(None) };
        let setting = self.search.range.setting(value);
        let mut variant = self.variant.with(std::slice::from_ref(&setting))?;
        // Values are compared on the same jobs. A repetition draws others, which may be slower.
        variant.seed = variant.seed.wrapping_add(self.search.decided(value) as u64);
        variant.name = "as written".into();
        let worst_case = self.bears_on_lease.then(|| worst_case::of(&variant)).flatten();
        let variants = [variant].into_iter().chain(worst_case).collect();
        Ok(Some(Plan { value, setting: setting.to_string(), variants }))
    }

    /// Takes a result for each of the plan's variants, and the folder that they are saved in.
    pub fn record(
        &mut self,
        plan: &Plan,
        results: Vec<VariantResult>,
        folder: PathBuf,
    ) -> &TrialRecord {
        let trial = Trial::new(plan.value, &plan.variants[0], results, folder, self.bears_on_lease);
        self.search.record(plan.value, trial.record.verdict);
        self.trials.push(trial);
        &self.trials[self.trials.len() - 1].record
    }

    /// `stop` says why, if the search was not over.
    pub fn conclude(&self, stop: Option<Stop>) -> Tuning {
        Tuning::new(&self.variant, &self.search, &self.trials, self.bears_on_lease, stop)
    }
}
