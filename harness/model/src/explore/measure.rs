//! Measures how reliably a scenario shows a flaw, and gives it the gate that fails for that alone.

use std::collections::BTreeSet;

use super::{Breach, Brief, Finding, Outcome, Purpose, Rig, Symptom, stuck};
use crate::scenario::{Spread, Variant};

/// How often a shrunk scenario is run to measure it.
const RUNS: usize = 10;
/// One that shows its flaw this often needs no better schedule.
const RELIABLE: usize = 9;
/// It must also show with holds this much shorter and longer. Otherwise it hangs on a coincidence of
/// timing, which ten runs on one machine in one minute can share.
const NUDGES: [f64; 2] = [0.9, 1.1];

pub fn shown<'a>(
    brief: &Brief,
    lead: &Finding,
    outcome: &'a Outcome,
) -> Option<(usize, &'a Symptom)> {
    let Outcome::Ran { trial, observation } = outcome else { return None };
    let is_same =
        |symptom: &&Symptom| (symptom.diagnosis, symptom.breach) == (lead.diagnosis, lead.breach);
    let symptom = observation.symptoms.iter().find(is_same)?;
    brief.is_telling(observation, lead.breach).then_some((*trial, symptom))
}

pub fn measure(brief: &Brief, lead: &Finding, mut variant: Variant, rig: &mut impl Rig) -> Finding {
    let mut runs = vec![variant.clone(); RUNS];
    runs.extend(NUDGES.map(|factor| nudged(&variant, factor)));
    let mut outcomes = rig.run(&runs, Purpose::Measure);
    let is_sturdy =
        outcomes.split_off(RUNS).iter().all(|outcome| shown(brief, lead, outcome).is_some());
    let showings: Vec<_> =
        outcomes.iter().filter_map(|outcome| shown(brief, lead, outcome)).collect();
    for outcome in &outcomes {
        if let Outcome::Ran { observation, .. } = outcome {
            variant.gate.tolerate.extend(
                observation.violated.iter().filter(|&&other| Breach::Of(other) != lead.breach),
            );
        }
    }
    variant.gate.thresholds =
        Vec::from_iter((lead.breach == Breach::StuckMax).then(|| stuck::threshold(&variant)));
    let (trial, evidence) = showings
        .first()
        .map_or((lead.trial, &lead.evidence), |(trial, symptom)| (*trial, &symptom.lines));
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
