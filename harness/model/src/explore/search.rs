//! The search: draws trials until one shows a flaw, follows that up, and goes on.

use std::collections::{BTreeMap, BTreeSet};

use super::measure::{is_confirmed, measure, shown};
use super::shrink::shrink;
use super::trials::Trials;
use super::{
    Coverage, Criterion, Exploration, Finding, Observation, Options, Outcome, Purpose, TrialRunner,
    TrialViolation, stuck,
};
use crate::diagnosis::{Diagnosis, Flaw};
use crate::scenario::Variant;
use crate::time::Nanos;

/// How often one flaw is followed up in the hope of a reliable scenario.
const FOLLOW_UPS: usize = 4;
/// Trials that may be stuck take long to run again, so they get one batch after this many others.
const BATCHES_PER_PROLONGING: usize = 4;

pub fn explore(options: &Options, runner: &mut impl TrialRunner) -> Exploration {
    let mut trials = Trials::new(&options.base, &options.bounds, options.seed);
    let coverage =
        Coverage { applied: trials.kinds().map(|kind| (kind, 0)).collect(), ..Coverage::default() };
    let mut search =
        Search { options, coverage, best: BTreeMap::new(), follow_ups: BTreeMap::new() };
    let (mut batches, mut suspects) = (0, Vec::new());
    while runner.has_time() && !search.is_done() {
        // Twice its width, so that one slow trial leaves the runner idle for less of the time.
        let batch = (0..runner.width() * 2).map(|_| trials.draw()).collect();
        suspects.extend(search.try_all(batch, runner));
        batches += 1;
        if batches % BATCHES_PER_PROLONGING == 0 {
            search.prolong(std::mem::take(&mut suspects), runner);
        }
    }
    search.finish()
}

struct Search<'a> {
    options: &'a Options,
    coverage: Coverage,
    /// For each flaw that was seen, the scenario that shows it most often.
    best: BTreeMap<Diagnosis, Finding>,
    follow_ups: BTreeMap<Diagnosis, usize>,
}

impl Search<'_> {
    /// Runs trials and follows up their flaws. Returns those that may be stuck.
    fn try_all(&mut self, batch: Vec<Variant>, runner: &mut impl TrialRunner) -> Vec<Variant> {
        let (mut leads, mut suspects) = (Vec::new(), Vec::new());
        for (outcome, variant) in runner.run(&batch, Purpose::Search).into_iter().zip(batch) {
            leads.extend(self.take_in(&outcome, &variant));
            if matches!(outcome, Outcome::Ran { observation, .. } if observation.may_be_stuck) {
                suspects.push(variant);
            }
        }
        leads.sort_by_key(|(lead, _)| (lead.diagnosis, lead.criterion, lead.variant.faults.len()));
        for (lead, after) in leads {
            // Once the time is up, it is enough to have something to report.
            let may_go_on = runner.has_time() || !self.best.values().any(is_confirmed);
            if may_go_on && !self.is_done() && self.is_wanted(lead.diagnosis) {
                self.follow_up(lead, after, runner);
            }
        }
        suspects
    }

    /// As many as run at once, those with the fewest faults first.
    fn prolong(&mut self, mut suspects: Vec<Variant>, runner: &mut impl TrialRunner) {
        if runner.has_time() && !self.is_done() && self.is_wanted(Flaw::Stuck.into()) {
            suspects.sort_by_key(|suspect| suspect.faults.len());
            suspects.truncate(runner.width());
            self.coverage.prolonged += suspects.len();
            self.try_all(suspects.iter().map(stuck::prolonged).collect(), runner);
        }
    }

    fn is_done(&self) -> bool {
        self.options.stops_at_first && self.best.values().any(|finding| finding.is_reliable)
    }

    fn is_wanted(&self, diagnosis: Diagnosis) -> bool {
        let mut reliable = self.best.values().filter(|finding| finding.is_reliable);
        self.follow_ups.get(&diagnosis).is_none_or(|&follow_ups| follow_ups < FOLLOW_UPS)
            && !reliable.any(|known| {
                known.diagnosis == diagnosis || diagnosis.follows_from(known.diagnosis)
            })
    }

    /// Counts a trial, and returns what in it can be followed up, each with its violation's time.
    fn take_in(&mut self, outcome: &Outcome, variant: &Variant) -> Vec<(Finding, Nanos)> {
        let (trial, observation) = match outcome {
            Outcome::Ran { trial, observation } => (*trial, observation),
            Outcome::CouldNotRun(why) => {
                self.coverage.count(
                    None,
                    &Observation {
                        inconclusive_reasons: vec![why.clone()],
                        ..Observation::default()
                    },
                );
                return Vec::new();
            }
            Outcome::Skipped => return Vec::new(),
        };
        self.coverage.count(Some(trial), observation);
        let (mut leads, mut excused) = (Vec::new(), BTreeSet::new());
        for TrialViolation { diagnosis, criterion, after, lines } in &observation.violations {
            let (diagnosis, criterion) = (*diagnosis, *criterion);
            if !self.options.counts(diagnosis) {
                excused.insert(diagnosis);
            } else if !self
                .options
                .base
                .gate
                .tolerate
                .iter()
                .any(|&one| Criterion::Of(one) == criterion)
            {
                let unmeasured = || Finding {
                    diagnosis,
                    criterion,
                    variant: variant.clone(),
                    reproduced: 0,
                    runs: 0,
                    is_reliable: false,
                    trial,
                    evidence: lines.clone(),
                    also: BTreeSet::new(),
                };
                self.best.entry(diagnosis).or_insert_with(unmeasured);
                leads.extend(
                    self.options
                        .is_decisive(observation, criterion)
                        .then(|| (unmeasured(), *after)),
                );
            }
        }
        excused
            .into_iter()
            .for_each(|diagnosis| *self.coverage.excused.entry(diagnosis).or_default() += 1);
        leads
    }

    fn follow_up(&mut self, lead: Finding, after: Nanos, runner: &mut impl TrialRunner) {
        runner.say(format!("Trial {}: {}. Shrinking it.", lead.trial, lead.diagnosis.headline()));
        *self.follow_ups.entry(lead.diagnosis).or_default() += 1;
        let chain = shrink(lead.variant.clone(), after, |variants| {
            let after = |outcome: &Outcome| Some(shown(self.options, &lead, outcome)?.1.after);
            runner.run(variants, Purpose::Shrink).iter().map(after).collect()
        });
        // A cut that got through by luck is undone.
        for variant in chain.into_iter().rev().take(2) {
            let finding = measure(self.options, &lead, variant, runner);
            runner.say(format!("It shows in {} of {} runs.", finding.reproduced, finding.runs));
            let is_enough = finding.is_reliable || !runner.has_time();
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
