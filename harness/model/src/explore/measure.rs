//! Measures how reliably a scenario shows a flaw, and gives it the gate that fails for that alone.

use std::collections::BTreeSet;

use super::{Criterion, Finding, Options, Outcome, Purpose, TrialRunner, TrialViolation, stuck};
use crate::scenario::{Spread, Variant};

/// How often a shrunk scenario is run to measure it.
const RUNS: usize = 10;
/// One that shows its flaw this often needs no better schedule.
const RELIABLE: usize = 9;
/// It must also show with holds this much shorter and longer. Otherwise it hangs on a coincidence of
/// timing, which ten runs on one machine in one minute can share.
const NUDGES: [f64; 2] = [0.9, 1.1];

pub fn shown<'a>(
    options: &Options,
    lead: &Finding,
    outcome: &'a Outcome,
) -> Option<(usize, &'a TrialViolation)> {
    let Outcome::Ran { trial, observation } = outcome else { return None };
    let is_same = |violation: &&TrialViolation| {
        (violation.diagnosis, violation.criterion) == (lead.diagnosis, lead.criterion)
    };
    let violation = observation.violations.iter().find(is_same)?;
    options.is_decisive(observation, lead.criterion).then_some((*trial, violation))
}

pub fn measure(
    options: &Options,
    lead: &Finding,
    mut variant: Variant,
    runner: &mut impl TrialRunner,
) -> Finding {
    let mut runs = vec![variant.clone(); RUNS];
    runs.extend(
        NUDGES.iter().filter(|_| variant.app.is_none()).map(|&factor| nudged(&variant, factor)),
    );
    let mut outcomes = runner.run(&runs, Purpose::Measure);
    let is_sturdy =
        outcomes.split_off(RUNS).iter().all(|outcome| shown(options, lead, outcome).is_some());
    let showings: Vec<_> =
        outcomes.iter().filter_map(|outcome| shown(options, lead, outcome)).collect();
    for outcome in &outcomes {
        if let Outcome::Ran { observation, .. } = outcome {
            variant.gate.tolerate.extend(
                observation.violated.iter().filter(|&&other| {
                    Criterion::Of(other) != lead.criterion && variant.app.is_none()
                }),
            );
        }
    }
    variant.gate.thresholds =
        Vec::from_iter((lead.criterion == Criterion::StuckMax).then(|| stuck::threshold(&variant)));
    let (trial, evidence) = showings
        .first()
        .map_or((lead.trial, &lead.evidence), |(trial, violation)| (*trial, &violation.lines));
    Finding {
        variant,
        reproduced: showings.len(),
        is_reliable: is_sturdy && showings.len() >= RELIABLE,
        runs: outcomes.iter().filter(|outcome| !matches!(outcome, Outcome::Skipped)).count(),
        trial,
        evidence: evidence.clone(),
        also: BTreeSet::new(),
        ..*lead
    }
}

fn nudged(variant: &Variant, factor: f64) -> Variant {
    let mut nudged = variant.clone();
    if let Spread::Fixed(hold) = &mut nudged.load.hold {
        *hold = hold.mul_f64(factor);
    }
    nudged
}

/// What a busy machine could fake must show in most runs.
pub fn is_confirmed(finding: &Finding) -> bool {
    finding.reproduced > if finding.diagnosis.rests_on_timing() { RUNS / 2 } else { 1 }
}
