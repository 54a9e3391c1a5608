//! What a search tried, which is all that it has to show if it finds nothing.

use std::collections::BTreeMap;

use super::observation::Observation;
use crate::diagnosis::Diagnosis;

const REASONS_KEPT: usize = 5;

/// Of the search alone: shrinking and measuring repeat one schedule.
#[derive(Debug, Default)]
pub struct Coverage {
    pub trials: usize,
    pub acquired: u64,
    /// The trials that ended with nobody served, and were run again for longer.
    pub prolonged: usize,
    /// For each kind of fault in bounds, the trials in which it touched something.
    pub applied: BTreeMap<&'static str, usize>,
    /// The trials that showed what is no flaw of the lock.
    pub excused: BTreeMap<Diagnosis, usize>,
    /// The trials that could not run, or whose evidence is incomplete.
    pub incomplete: usize,
    /// The first distinct reasons for that, each with a trial that gave it, if that ran.
    pub inconclusive_reasons: BTreeMap<String, Option<usize>>,
}

impl Coverage {
    pub(super) fn count(&mut self, trial: Option<usize>, observation: &Observation) {
        self.trials += 1;
        self.acquired += observation.acquired;
        self.incomplete += usize::from(!observation.inconclusive_reasons.is_empty());
        for reason in &observation.inconclusive_reasons {
            if self.inconclusive_reasons.len() < REASONS_KEPT {
                self.inconclusive_reasons.entry(reason.clone()).or_insert(trial);
            }
        }
        // A fault that met no hold has tested nothing.
        for kind in observation.applied.iter().filter(|_| observation.acquired > 0) {
            self.applied.entry(kind).and_modify(|trials| *trials += 1);
        }
    }
}
