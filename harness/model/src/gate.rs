//! The gate: from violations, figures and gaps in the evidence to a verdict.
//!
//! An unexpected violation fails a run whatever else went wrong. Short of that, any gap in the
//! evidence makes it inconclusive, and only a run without one is held to the rest of its gate.

use crate::cause::{Cause, Remedy};
use crate::check::Checker;
use crate::invariant::{Coverage, Invariant};
use crate::result::{
    Figures, InvariantResult, Stance, Status, ThresholdResult, Untested, VariantResult, Verdict,
};
use crate::scenario::{Figure, Gate, Quantile, Threshold, Timing};
use crate::time::show_millis;

pub(crate) const NOTHING_ACQUIRED: &str = "Nothing was acquired, so nothing was shown.";
const VIOLATED: &str = " was violated ";
const ONLY_IN_STALLS: &str = ", but only while the whole machine stalled.";

/// Judges what was found. The caller adds the evidence and the setting.
pub(crate) fn decide(
    name: String,
    gate: &Gate,
    checker: &Checker,
    figures: Figures,
    mut inconclusive_reasons: Vec<String>,
) -> VariantResult {
    let is_listed = |one: &Invariant| {
        (one.is_of_drivers() && !checker.has_app())
            || checker.has_check(*one)
            || gate.expect_violated.contains(one)
    };
    let invariants = Invariant::all()
        .filter(is_listed)
        .map(|invariant| invariant_result(invariant, gate, checker));
    let invariants: Vec<_> = invariants.collect();
    let (mut unexpected, mut unmet) = (Vec::new(), Vec::new());
    if figures.acquired == 0 {
        inconclusive_reasons.push(NOTHING_ACQUIRED.into());
    }
    for InvariantResult { name, status, stance, count, causes } in &invariants {
        let times = if *count == 1 { "once".into() } else { format!("{count} times") };
        match (stance, status) {
            (Stance::Required | Stance::ExpectViolated, Status::Violated)
                if causes.keys().eq([&Cause::MachineStalled]) =>
            {
                inconclusive_reasons.push(format!(
                    "{name}{VIOLATED}{times}{ONLY_IN_STALLS} Run it again on a quieter machine."
                ));
            }
            (Stance::Required, Status::Violated) => {
                unexpected.push(format!("{name}{VIOLATED}{times}."))
            }
            (Stance::ExpectViolated, Status::Held) => unmet.push(unmet_expectation(*name)),
            (Stance::ExpectViolated, Status::NotApplicable) => {
                inconclusive_reasons.push(untested_expectation(*name))
            }
            _ => {}
        }
    }
    let mut thresholds = Vec::new();
    for threshold in &gate.thresholds {
        let text = &threshold.text;
        let (value, met) = (figures.get(threshold.figure), figures.meets(threshold));
        match value {
            None => inconclusive_reasons.push(format!("The threshold `{text}` has no samples.")),
            Some(value) if met == Some(false) => {
                unmet.push(format!(
                    "The threshold `{text}` was missed: {}.",
                    show(threshold, value)
                ));
            }
            // That must not hide a miss which is certain, and which may be why the samples are few.
            Some(_) if met.is_none() && !figures.misses_any(&gate.thresholds) => {
                inconclusive_reasons.extend(too_few_samples(threshold, &figures))
            }
            Some(_) => {}
        }
        thresholds.push(ThresholdResult { threshold: text.clone(), value, met });
    }

    let verdict = match (unexpected.is_empty(), inconclusive_reasons.is_empty(), unmet.is_empty()) {
        (false, _, _) | (_, true, false) => Verdict::Fail,
        (true, false, _) => Verdict::Inconclusive,
        (true, true, true) => Verdict::Pass,
    };
    let result = VariantResult {
        verdict,
        reasons: [unexpected, inconclusive_reasons, unmet].concat(),
        untested: untested(checker, &figures),
        figures,
        thresholds,
        ..VariantResult::unjudged(name, String::new())
    }
    .with_invariants(invariants);
    // A log gives no causes, and has no settings with which to learn more.
    let known = result.causes().into_iter().filter(|&cause| cause != Cause::Unknown);
    VariantResult { remedies: known.map(Remedy::in_words).collect(), ..result }
}

/// Whether a reason says no more than how often an invariant was violated.
pub fn only_counts(reason: &str) -> bool {
    reason.contains(VIOLATED) && !reason.contains(ONLY_IN_STALLS)
}

/// The reason given when an invariant in `expect_violated` held.
pub fn unmet_expectation(name: Invariant) -> String {
    format!("{name} held, but the gate expects it to be violated.")
}

/// The reason given when it was not even tested.
pub fn untested_expectation(name: Invariant) -> String {
    format!("The gate expects {name} to be violated, but this run cannot show that invariant.")
}

fn too_few_samples(threshold: &Threshold, figures: &Figures) -> Option<String> {
    let Figure::Timing(timing, quantile) = threshold.figure else { return None };
    Some(format!(
        "The threshold `{}` needs {} samples, and the run has {}. Raise `duration`, or limit {} instead.",
        threshold.text,
        quantile.samples_needed(),
        figures.timing(timing)?.count,
        Figure::Timing(timing, Quantile::Max)
    ))
}

fn untested(checker: &Checker, figures: &Figures) -> Vec<Untested> {
    let is_unbroken = |name: &Invariant| checker.violations().count(*name) == 0;
    let unbroken = Invariant::all().filter(is_unbroken);
    let mut parts: Vec<_> = unbroken.map(|name| (name.name(), checker.coverage(name))).collect();
    if checker.coverage(Invariant::MutualExclusion) == Coverage::Tested {
        parts.push((Untested::BETWEEN_PROCESSES, checker.between_workers()));
    }
    let of_invariants = parts.into_iter().filter_map(|(name, coverage)| match coverage {
        Coverage::Untested(why) => Some(Untested { name: name.into(), reason: why.into() }),
        Coverage::Tested | Coverage::Irrelevant => None,
    });
    // The tail that every table shows.
    let needed = Quantile::P99.samples_needed();
    let of_tail = figures.wait_ms.filter(|waits| waits.count < needed).map(|_| Untested {
        name: Figure::Timing(Timing::Wait, Quantile::P99).name().into(),
        reason: format!("With under {needed} samples it is only the largest. Raise `duration`."),
    });
    of_invariants.chain(of_tail).collect()
}

fn invariant_result(name: Invariant, gate: &Gate, checker: &Checker) -> InvariantResult {
    let count = checker.violations().count(name);
    let status = match count {
        1.. => Status::Violated,
        0 if checker.coverage(name) == Coverage::Tested => Status::Held,
        0 => Status::NotApplicable,
    };
    let stance = if gate.expect_violated.contains(&name) {
        Stance::ExpectViolated
    } else if gate.tolerate.contains(&name) {
        Stance::Tolerated
    } else {
        Stance::Required
    };
    InvariantResult { name, status, stance, count, causes: checker.violations().causes(name) }
}

fn show(threshold: &Threshold, value: f64) -> String {
    if threshold.figure.is_duration() {
        format!("it was {}", show_millis(value))
    } else {
        format!("it was {}", (value * 1e4).round() / 1e4)
    }
}
