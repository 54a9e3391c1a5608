//! Sums up the repetitions of a variant as one result.
//!
//! Each repetition must pass its gate, with one exception: a race need not show every time, so an
//! expected violation is met when any repetition has it.

mod figures;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use crate::estimate::{Estimate, Interval};
use crate::gate::{unmet_expectation, untested_expectation};
use crate::invariant::Invariant;
use crate::result::{
    InvariantResult, Margin, Repeated, Stance, Status, ThresholdResult, VariantResult, Verdict,
};
use crate::scenario::Figure;

/// How often a variant may run.
pub const LIMIT: usize = 1_000;
const MESSAGES_KEPT: usize = 20;

/// Takes at least one repetition, in the order that they ran.
pub fn combine(mut repetitions: Vec<VariantResult>) -> VariantResult {
    if repetitions.len() == 1 {
        return repetitions.remove(0);
    }
    let invariants: Vec<InvariantResult> =
        Invariant::all().filter_map(|name| invariant(name, &repetitions)).collect();
    for result in &invariants {
        if (result.stance, result.status) == (Stance::ExpectViolated, Status::Violated) {
            repetitions.iter_mut().for_each(|repetition| excuse(repetition, result.name));
        }
    }

    let shown = worst(&repetitions);
    let mut whole = repetitions[shown].clone();
    repetitions.iter_mut().for_each(keep_first_evidence);
    let judged: Vec<&VariantResult> = repetitions.iter().filter(|one| was_judged(one)).collect();

    whole.verdict = Verdict::worst(repetitions.iter().map(|repetition| repetition.verdict));
    whole.reasons = reasons(&repetitions);
    whole.figures = figures::sum_up(&judged.iter().map(|one| &one.figures).collect::<Vec<_>>());
    whole.thresholds =
        (0..whole.thresholds.len()).filter_map(|index| threshold(index, &judged)).collect();
    for message in judged.iter().flat_map(|repetition| &repetition.messages) {
        if whole.messages.len() < MESSAGES_KEPT && !whole.messages.contains(message) {
            whole.messages.push(message.clone());
        }
    }
    whole.untested.retain(|untested| judged.iter().all(|one| one.left_untested(&untested.name)));
    whole.backlog = judged.iter().find_map(|one| one.backlog.clone());
    whole.margin = Margin::least(judged.iter().filter_map(|one| one.margin.as_ref()));
    if let Some(margin) = &mut whole.margin {
        let overlaps =
            |one: &InvariantResult| one.name == Invariant::MutualExclusion && one.count > 0;
        margin.luck.take_if(|_| invariants.iter().any(overlaps));
    }
    for remedy in judged.iter().flat_map(|repetition| &repetition.remedies) {
        if whole.remedies.iter().all(|known| known.cause != remedy.cause) {
            whole.remedies.push(remedy.clone());
        }
    }
    let intervals = intervals(&judged);
    whole.repeated = Some(Repeated { intervals, shown_repetition: shown + 1, repetitions });
    whole.with_invariants(invariants)
}

/// A variant's repetitions. One that ran once is its own only repetition.
pub fn repetitions(variant: &VariantResult) -> &[VariantResult] {
    variant
        .repeated
        .as_ref()
        .map_or(std::slice::from_ref(variant), |repeated| &repeated.repetitions)
}

fn was_judged(repetition: &VariantResult) -> bool {
    !repetition.invariants.is_empty()
}

fn invariant(name: Invariant, repetitions: &[VariantResult]) -> Option<InvariantResult> {
    let results = repetitions.iter().flat_map(|repetition| &repetition.invariants);
    results.filter(|result| result.name == name).cloned().reduce(|mut whole, result| {
        whole.count += result.count;
        for (cause, count) in result.causes {
            *whole.causes.entry(cause).or_default() += count;
        }
        if result.status == Status::Violated || whole.status == Status::NotApplicable {
            whole.status = result.status;
        }
        whole
    })
}

fn excuse(repetition: &mut VariantResult, name: Invariant) {
    let unmet = [unmet_expectation(name), untested_expectation(name)];
    repetition.reasons.retain(|reason| !unmet.contains(reason));
    let missed = repetition.thresholds.iter().filter(|one| one.met == Some(false)).count();
    if repetition.reasons.len() == missed {
        repetition.verdict = if missed == 0 { Verdict::Pass } else { Verdict::Fail };
    }
}

/// The first of those that have the most to show.
fn worst(repetitions: &[VariantResult]) -> usize {
    let weight = |&index: &usize| {
        let repetition = &repetitions[index];
        let violated = repetition.violations.values().filter(|&&count| count > 0).count();
        (was_judged(repetition), repetition.verdict, violated)
    };
    (0..repetitions.len()).rev().max_by_key(weight).unwrap_or(0)
}

fn keep_first_evidence(repetition: &mut VariantResult) {
    let mut seen = BTreeSet::new();
    repetition.evidence.retain(|violation| seen.insert(violation.invariant));
}

/// Each distinct reason once, after the repetitions that gave it.
fn reasons(repetitions: &[VariantResult]) -> Vec<String> {
    let mut given: Vec<(&String, Vec<String>)> = Vec::new();
    for (number, repetition) in (1_usize..).zip(repetitions) {
        for reason in &repetition.reasons {
            match given.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, numbers)) => numbers.push(number.to_string()),
                None => given.push((reason, vec![number.to_string()])),
            }
        }
    }
    let sentence = |(reason, numbers): (&String, Vec<String>)| match numbers.as_slice() {
        [only] => format!("Repetition {only}: {reason}"),
        all if all.len() == repetitions.len() => format!("Every repetition: {reason}"),
        some => format!("Repetitions {}: {reason}", some.join(", ")),
    };
    given.into_iter().map(sentence).collect()
}

/// As the first repetition that missed it had it, or had no samples, or else as the first had it.
fn threshold(index: usize, judged: &[&VariantResult]) -> Option<ThresholdResult> {
    let results = judged.iter().filter_map(|repetition| repetition.thresholds.get(index));
    results.min_by_key(|result| (result.met != Some(false), result.met.is_some())).cloned()
}

fn intervals(judged: &[&VariantResult]) -> BTreeMap<String, Interval> {
    let interval = |figure: Figure| {
        let samples: Vec<f64> = judged.iter().filter_map(|one| one.figures.get(figure)).collect();
        let interval = Estimate::of(&samples)?.interval();
        // No figure can be negative.
        Some((figure.name().into(), Interval { low: interval.low.max(0.0), ..interval }))
    };
    Figure::all().filter_map(interval).collect()
}
