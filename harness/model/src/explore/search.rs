//! The search: draws trials until one shows a flaw, follows that up, and goes on.

use std::collections::{BTreeMap, BTreeSet};

use super::measure::{is_confirmed, measure, shown};
use super::shrink::shrink;
use super::trials::Trials;
use super::{
    Breach, Brief, Coverage, Diagnosis, Exploration, Finding, Observation, Outcome, Purpose, Rig,
    Symptom, stuck,
};
use crate::scenario::Variant;
use crate::time::Nanos;

/// How often one flaw is followed up in the hope of a reliable scenario.
const PURSUITS: usize = 4;
/// Trials that may be stuck take long to run again, so they get one batch after this many others.
const BATCHES_PER_PROLONGING: usize = 4;

pub fn explore(brief: &Brief, rig: &mut impl Rig) -> Exploration {
    let mut trials = Trials::new(&brief.base, &brief.bounds, brief.seed);
    let coverage =
        Coverage { landed: trials.kinds().map(|kind| (kind, 0)).collect(), ..Coverage::default() };
    let mut search = Search { brief, coverage, best: BTreeMap::new(), pursuits: BTreeMap::new() };
    let (mut batches, mut suspects) = (0, Vec::new());
    while rig.has_time() && !search.is_done() {
        // Twice its width, so that one slow trial leaves the rig idle for less of the time.
        let batch = (0..rig.width() * 2).map(|_| trials.draw()).collect();
        suspects.extend(search.try_all(batch, rig));
        batches += 1;
        if batches % BATCHES_PER_PROLONGING == 0 {
            search.prolong(std::mem::take(&mut suspects), rig);
        }
    }
    search.finish()
}

struct Search<'a> {
    brief: &'a Brief,
    coverage: Coverage,
    /// For each flaw that was seen, the scenario that shows it most often.
    best: BTreeMap<Diagnosis, Finding>,
    pursuits: BTreeMap<Diagnosis, usize>,
}

impl Search<'_> {
    /// Runs trials and follows up their flaws. Returns those that may be stuck.
    fn try_all(&mut self, batch: Vec<Variant>, rig: &mut impl Rig) -> Vec<Variant> {
        let (mut leads, mut suspects) = (Vec::new(), Vec::new());
        for (outcome, variant) in rig.run(&batch, Purpose::Search).into_iter().zip(batch) {
            leads.extend(self.take_in(&outcome, &variant));
            if matches!(outcome, Outcome::Ran { observation, .. } if observation.may_be_stuck) {
                suspects.push(variant);
            }
        }
        leads.sort_by_key(|(lead, _)| (lead.diagnosis, lead.breach, lead.variant.faults.len()));
        for (lead, after) in leads {
            // Once the time is up, it is enough to have something to report.
            let may_go_on = rig.has_time() || !self.best.values().any(is_confirmed);
            if may_go_on && !self.is_done() && self.is_wanted(lead.diagnosis) {
                self.pursue(lead, after, rig);
            }
        }
        suspects
    }

    /// As many as run at once, those with the fewest faults first.
    fn prolong(&mut self, mut suspects: Vec<Variant>, rig: &mut impl Rig) {
        if rig.has_time() && !self.is_done() && self.is_wanted(Diagnosis::Stuck) {
            suspects.sort_by_key(|suspect| suspect.faults.len());
            suspects.truncate(rig.width());
            self.coverage.prolonged += suspects.len();
            self.try_all(suspects.iter().map(stuck::prolonged).collect(), rig);
        }
    }

    fn is_done(&self) -> bool {
        self.brief.stops_at_first && self.best.values().any(|finding| finding.is_reliable)
    }

    fn is_wanted(&self, diagnosis: Diagnosis) -> bool {
        let mut reliable = self.best.values().filter(|finding| finding.is_reliable);
        self.pursuits.get(&diagnosis).is_none_or(|&pursuits| pursuits < PURSUITS)
            && !reliable.any(|known| {
                known.diagnosis == diagnosis || diagnosis.follows_from(known.diagnosis)
            })
    }

    /// Counts a trial, and returns what in it can be followed up, each with its symptom's time.
    fn take_in(&mut self, outcome: &Outcome, variant: &Variant) -> Vec<(Finding, Nanos)> {
        let (trial, observation) = match outcome {
            Outcome::Ran { trial, observation } => (*trial, observation),
            Outcome::CouldNotRun(why) => {
                self.coverage.count(
                    None,
                    &Observation { doubts: vec![why.clone()], ..Observation::default() },
                );
                return Vec::new();
            }
            Outcome::Skipped => return Vec::new(),
        };
        self.coverage.count(Some(trial), observation);
        let (mut leads, mut excused) = (Vec::new(), BTreeSet::new());
        for Symptom { diagnosis, breach, after, lines } in &observation.symptoms {
            let (diagnosis, breach) = (*diagnosis, *breach);
            if !self.brief.counts(diagnosis) {
                excused.insert(diagnosis);
            } else if !self.brief.base.gate.tolerate.iter().any(|&one| Breach::Of(one) == breach) {
                let sighting = || Finding {
                    diagnosis,
                    breach,
                    variant: variant.clone(),
                    reproduced: 0,
                    runs: 0,
                    is_reliable: false,
                    trial,
                    evidence: lines.clone(),
                    also: BTreeSet::new(),
                };
                self.best.entry(diagnosis).or_insert_with(sighting);
                leads.extend(
                    self.brief.is_telling(observation, breach).then(|| (sighting(), *after)),
                );
            }
        }
        excused
            .into_iter()
            .for_each(|diagnosis| *self.coverage.excused.entry(diagnosis).or_default() += 1);
        leads
    }

    fn pursue(&mut self, lead: Finding, after: Nanos, rig: &mut impl Rig) {
        rig.say(format!("Trial {}: {}. Shrinking it.", lead.trial, lead.diagnosis.headline()));
        *self.pursuits.entry(lead.diagnosis).or_default() += 1;
        let chain = shrink(lead.variant.clone(), after, |variants| {
            let after = |outcome: &Outcome| Some(shown(self.brief, &lead, outcome)?.1.after);
            rig.run(variants, Purpose::Shrink).iter().map(after).collect()
        });
        // A cut that got through by luck is undone.
        for variant in chain.into_iter().rev().take(2) {
            let finding = measure(self.brief, &lead, variant, rig);
            rig.say(format!("It shows in {} of {} runs.", finding.reproduced, finding.runs));
            let is_enough = finding.is_reliable || !rig.has_time();
            let merit = |finding: &Finding| (finding.is_reliable, finding.reproduced, finding.runs);
            if self.best.get(&lead.diagnosis).is_none_or(|known| merit(known) < merit(&finding)) {
                self.best.insert(lead.diagnosis, finding);
            }
            if is_enough {
                break;
            }
        }
    }

    fn finish(self) -> Exploration {
        let mut exploration = Exploration { coverage: self.coverage, ..Exploration::default() };
        // A cause comes before what follows from it.
        for finding in self.best.into_values() {
            let explains = |cause: &&mut Finding| {
                finding.diagnosis.follows_from(cause.diagnosis)
                    && (cause.is_reliable || cause.reproduced >= finding.reproduced)
            };
            match exploration.findings.iter_mut().find(explains) {
                Some(cause) => _ = cause.also.insert(finding.diagnosis),
                None if is_confirmed(&finding) => exploration.findings.push(finding),
                None => exploration.unconfirmed.push(finding),
            }
        }
        exploration
    }
}
