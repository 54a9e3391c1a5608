//! Searches for the fault schedule that breaks a lock, and shrinks it to a scenario.
//!
//! - `trouble` lists what can be done to a lock, and `trials` draws variants from it.
//! - `examine` gives each violation of a trial a [`Diagnosis`], from the `weather` around it.
//!   `stuck` says when a lock that serves nobody has one too.
//! - `search` follows up those that are flaws, which `shrink` cuts down and `write` puts in a file.
//!
//! Trials are run by a [`Rig`], so all of this can be tested without a server.

mod diagnosis;
mod examine;
mod search;
mod shrink;
mod stuck;
#[cfg(test)]
mod tests;
mod trials;
mod trouble;
mod weather;
mod write;

use std::collections::{BTreeMap, BTreeSet};

pub use diagnosis::{Breach, Diagnosis};
pub use examine::{Examiner, Observation, Symptom};
pub use search::explore;
pub use trouble::{Bounds, TROUBLES};

use crate::result::Verdict;
use crate::scenario::Variant;

pub struct Brief {
    /// The user's settings. Its faults and thresholds play no part.
    pub base: Variant,
    pub bounds: Bounds,
    pub seed: u64,
    /// Counts what every lease lock does as a finding too.
    pub is_strict: bool,
    pub stops_at_first: bool,
}

/// Runs trials, several at once.
pub trait Rig {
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
    /// `trial` is the rig's name for it, under which its history is kept.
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
    pub breach: Breach,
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

/// Of the search alone: shrinking and measuring repeat one schedule.
#[derive(Debug, Default)]
pub struct Coverage {
    pub trials: usize,
    pub acquired: u64,
    /// The trials that ended with nobody served, and were run again for longer.
    pub prolonged: usize,
    /// For each kind of trouble in bounds, the trials in which it touched something.
    pub landed: BTreeMap<&'static str, usize>,
    /// The trials that showed what is no flaw of the lock.
    pub excused: BTreeMap<Diagnosis, usize>,
    /// The trials that could not run, or whose evidence is incomplete.
    pub incomplete: usize,
    /// The first distinct reasons for that, each with a trial that gave it, if that ran.
    pub doubts: BTreeMap<String, Option<usize>>,
}

impl Exploration {
    pub fn verdict(&self) -> Verdict {
        if !self.findings.is_empty() {
            Verdict::Fail
        } else if self.doubt().is_some() {
            Verdict::Inconclusive
        } else {
            Verdict::Pass
        }
    }

    /// Why having no finding would be no pass.
    pub fn doubt(&self) -> Option<&'static str> {
        let Coverage { trials, landed, incomplete, .. } = &self.coverage;
        if self.unconfirmed.iter().any(|finding| !finding.diagnosis.rests_on_timing()) {
            Some("A flaw was seen, and could not be reproduced. Its history is kept.")
        } else if incomplete * 2 > *trials {
            Some("Most trials left no complete evidence.")
        } else if landed.values().all(|&trials| trials == 0) {
            Some("No trouble touched anything. Raise --budget, or allow more with --faults.")
        } else {
            None
        }
    }
}
