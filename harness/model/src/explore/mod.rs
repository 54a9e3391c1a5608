//! Searches for the fault schedule that breaks a lock, and shrinks it to a scenario.
//!
//! - `space` lists what can be done to a lock, and `trials` draws variants from it.
//! - An `observation` sums a trial up, with a [`Diagnosis`] for each violation. `stuck` says when a lock
//!   that serves nobody has one too.
//! - `search` follows up those that are flaws, which `shrink` cuts down, `measure` repeats and `write` puts
//!   in a file. It keeps count of its `coverage`.
//!
//! Trials are run by a [`TrialRunner`], so all of this can be tested without a server.

mod coverage;
mod measure;
mod observation;
mod search;
mod shrink;
mod space;
mod stuck;
#[cfg(test)]
mod tests;
mod trials;
mod write;

use std::collections::BTreeSet;

pub use coverage::Coverage;
pub use observation::{Criterion, Observation, TrialObserver, TrialViolation};
pub use search::explore;
pub use space::{Bounds, FAILING_WORK, KINDS, SLOW_WORK};

use crate::cause::Cause;
use crate::diagnosis::Diagnosis;
use crate::result::Verdict;
use crate::scenario::Variant;

pub struct Options {
    /// The user's settings. Its faults and thresholds play no part.
    pub base: Variant,
    pub bounds: Bounds,
    pub seed: u64,
    /// Counts what every lease lock does as a finding too.
    pub is_strict: bool,
    pub stops_at_first: bool,
}

impl Options {
    fn counts(&self, diagnosis: Diagnosis) -> bool {
        diagnosis.is_flaw() || (self.is_strict && diagnosis != Cause::MachineStalled.into())
    }

    /// Whether a gate on this criterion would fail for a flaw alone, and so pass a sound lock.
    fn is_decisive(&self, observation: &Observation, criterion: Criterion) -> bool {
        observation
            .violations
            .iter()
            .all(|violation| violation.criterion != criterion || self.counts(violation.diagnosis))
    }
}

/// Runs trials, several at once.
pub trait TrialRunner {
    /// How many trials it runs at once.
    fn width(&self) -> usize;
    fn has_time(&self) -> bool;
    /// One outcome for each trial, in their order.
    fn run(&mut self, trials: &[Variant], purpose: Purpose) -> Vec<Outcome>;
    /// Tells whoever is waiting how it goes.
    fn say(&mut self, news: String);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A trial that has not started when the time is up is skipped.
    Search,
    Shrink,
    /// It runs even then, since a finding must be measured.
    Measure,
}

pub enum Outcome {
    /// `trial` is the runner's name for it, under which its history is kept.
    Ran {
        trial: usize,
        observation: Observation,
    },
    CouldNotRun(String),
    Skipped,
}

#[derive(Debug)]
pub struct Finding {
    pub diagnosis: Diagnosis,
    pub criterion: Criterion,
    pub variant: Variant,
    /// In how many of `runs` fresh runs it showed.
    pub reproduced: usize,
    pub runs: usize,
    /// Whether that is nearly always, and does not hang on the exact timing.
    pub is_reliable: bool,
    /// A trial that shows it, and what happened there.
    pub trial: usize,
    pub evidence: Vec<String>,
    /// Other flaws that were seen, and that this one explains.
    pub also: BTreeSet<Diagnosis>,
}

#[derive(Debug, Default)]
pub struct Exploration {
    /// One for each cause.
    pub findings: Vec<Finding>,
    /// Flaws that were seen, but did not come back often enough, or never on their own.
    pub unconfirmed: Vec<Finding>,
    pub coverage: Coverage,
}

impl Exploration {
    pub fn verdict(&self) -> Verdict {
        if !self.findings.is_empty() {
            Verdict::Fail
        } else if self.reason().is_some() {
            Verdict::Inconclusive
        } else {
            Verdict::Pass
        }
    }

    /// Why having no finding would be no pass.
    pub fn reason(&self) -> Option<&'static str> {
        let Coverage { trials, applied, incomplete, .. } = &self.coverage;
        if self.unconfirmed.iter().any(|finding| !finding.diagnosis.rests_on_timing()) {
            Some("A flaw was seen, and could not be reproduced. Its history is kept.")
        } else if incomplete * 2 > *trials {
            Some("Most trials left no complete evidence.")
        } else if applied.values().all(|&trials| trials == 0) {
            Some("No fault touched anything. Raise --budget, or allow more with --faults.")
        } else {
            None
        }
    }
}
