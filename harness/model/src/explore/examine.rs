//! Looks on as a trial is judged, and sums up what it showed.

use std::collections::{BTreeMap, BTreeSet};

use super::blame::{Blame, Past};
use super::stuck::{Lull, patience};
use super::trouble::{FAILING_WORK, SLOW_WORK, slow_hold};
use super::weather::Weather;
use super::{Breach, Diagnosis};
use crate::attempt::{Attempt, Change, Ending, Release};
use crate::check::{Finding, Sighting};
use crate::history::Note;
use crate::invariant::Invariant;
use crate::judge::Observer;
use crate::result::VariantResult;
use crate::scenario::Variant;
use crate::time::{Nanos, nanos, show};

/// What one trial showed.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// The first of each diagnosis and breach, in the order of their diagnoses.
    pub symptoms: Vec<Symptom>,
    pub violated: BTreeSet<Invariant>,
    /// The kinds of trouble that touched something.
    pub landed: BTreeSet<&'static str>,
    pub acquired: u64,
    pub doubts: Vec<String>,
    /// It ended with nobody served for most of a ttl, but too soon to call the lock stuck.
    pub may_be_stuck: bool,
}

#[derive(Clone, Debug)]
pub struct Symptom {
    pub diagnosis: Diagnosis,
    pub breach: Breach,
    /// How long the load had to run for it.
    pub after: Nanos,
    pub lines: Vec<String>,
}

/// Keeps every hold and violation, which a trial's few seconds bound.
pub struct Examiner {
    variant: Variant,
    weather: Weather,
    lull: Lull,
    started: Nanos,
    findings: Vec<Finding>,
    past: Vec<Past>,
    /// By entry.
    failed: BTreeSet<u64>,
    doubts: Vec<String>,
}

impl Observer for Examiner {
    fn change(&mut self, at: Nanos, change: Change, attempt: &Attempt) {
        self.lull.change(at, change);
        match change {
            Change::Exited(Ending::Failed) => _ = self.failed.insert(attempt.entry),
            Change::Released(release) => self.past.push(Past {
                hold: *attempt,
                released: if release == Release::Kept { attempt.exit } else { at },
                was_abandoned_on_failure: release == Release::Kept
                    && self.failed.contains(&attempt.entry),
            }),
            _ => {}
        }
    }

    fn note(&mut self, at: Nanos, note: &Note) {
        self.weather.note(at, note);
        self.lull.note(at, note, &self.variant);
        match note {
            Note::Started => self.started = at,
            Note::Inconclusive { text } => self.doubts.push(text.clone()),
            _ => {}
        }
    }

    fn violation(&mut self, finding: &Finding) {
        self.findings.push(finding.clone());
    }
}

impl Examiner {
    pub fn new(variant: &Variant) -> Self {
        Self {
            variant: variant.clone(),
            weather: Weather::new(variant),
            lull: Lull::default(),
            started: 0,
            findings: Vec::new(),
            past: Vec::new(),
            failed: BTreeSet::new(),
            doubts: Vec::new(),
        }
    }

    /// `result` is the judge's, of the same history.
    pub fn conclude(self, result: &VariantResult) -> Observation {
        // The run was void.
        if result.setting.is_none() {
            return Observation { doubts: result.reasons.clone(), ..Observation::default() };
        }
        let mut symptoms = BTreeMap::new();
        for finding in &self.findings {
            let Some(diagnosis) = self.blame().diagnose(finding) else { continue };
            symptoms
                .entry((diagnosis, Breach::Of(finding.invariant())))
                .or_insert_with(|| self.symptom(diagnosis, finding, result));
        }
        symptoms.extend(self.stuck(result).map(|one| ((one.diagnosis, one.breach), one)));
        let faults = self.variant.faults.iter().zip(&result.faults);
        let touched =
            faults.filter(|(_, result)| result.occurrences.iter().any(|one| one.touched > 0));
        let overran = |past: &Past| past.hold.exit - past.hold.answered > self.ttl();
        let is_slow = self.variant.load.hold == slow_hold(self.variant.lock.expiry.ttl());
        let work = [
            (FAILING_WORK, !self.failed.is_empty()),
            (SLOW_WORK, is_slow && self.past.iter().any(overran)),
        ];
        let work = work.into_iter().filter_map(|(name, happened)| happened.then_some(name));
        Observation {
            symptoms: symptoms.into_values().collect(),
            violated: self.findings.iter().map(Finding::invariant).collect(),
            landed: touched.map(|(fault, _)| fault.kind.name()).chain(work).collect(),
            acquired: result.figures.acquired,
            may_be_stuck: (self.ttl() * 3 / 4..nanos(patience(&self.variant)))
                .contains(&self.lull.length),
            doubts: self.doubts,
        }
    }

    /// The figure must agree, since only it knows that live clients wanted the lock all that time.
    fn stuck(&self, result: &VariantResult) -> Option<Symptom> {
        let patience = patience(&self.variant);
        let is_stuck = self.lull.length >= nanos(patience)
            && result.figures.stuck_max_ms? >= patience.as_millis() as f64;
        is_stuck.then(|| Symptom {
            diagnosis: Diagnosis::Stuck,
            breach: Breach::StuckMax,
            after: (self.lull.since + nanos(patience)).saturating_sub(self.started),
            lines: vec![format!(
                "Clients waited, and none entered in the {} from the last fault or hold to the end.",
                show(self.lull.length)
            )],
        })
    }

    fn symptom(&self, diagnosis: Diagnosis, finding: &Finding, result: &VariantResult) -> Symptom {
        let invariant = finding.invariant();
        let told = result
            .evidence
            .iter()
            .find(|told| (told.invariant, told.at_ns) == (invariant, finding.at));
        let mut lines = told.map(|told| told.lines.clone()).unwrap_or_default();
        let moment = match &finding.sighting {
            Sighting::Overlap { holder, entrant } | Sighting::Untold { holder, entrant } => {
                if diagnosis == Diagnosis::ReleasedByAnother {
                    lines.extend(self.blame().tell(holder, entrant));
                }
                entrant.answered
            }
            Sighting::Leak { .. } => {
                self.blame().last_hold(finding.key).map_or(finding.at, |past| past.hold.exit)
            }
            _ => finding.at,
        };
        Symptom {
            diagnosis,
            breach: Breach::Of(invariant),
            after: moment.saturating_sub(self.started),
            lines,
        }
    }

    fn blame(&self) -> Blame<'_> {
        Blame { variant: &self.variant, weather: &self.weather, past: &self.past }
    }

    fn ttl(&self) -> Nanos {
        nanos(self.variant.lock.expiry.ttl())
    }
}
