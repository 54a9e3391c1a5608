//! Compares a candidate run with a baseline, and fails it only for a regression.
//!
//! `pairing` decides from the settings alone what may be compared, so that can be known before the
//! candidate runs. `shift` does the statistics.

mod pairing;
mod shift;
#[cfg(test)]
mod tests;

use pairing::Pair;
pub use pairing::{Outline, Pairing};
pub use shift::FALSE_ALARM_RATE;

use crate::repeat::repetitions;
pub use crate::result::{RunComparison, Shift, Trend, VariantComparison};
use crate::result::{RunResult, VariantResult, Verdict};
use crate::scenario::{Figure, Quantile, Timing};

/// With fewer on either side, the spread between repetitions is all but unknown.
pub const FEWEST_REPETITIONS: usize = 3;

const WAIT_P50: Figure = Figure::Timing(Timing::Wait, Quantile::P50);
const USUAL_FIGURES: [Figure; 4] = [
    Figure::Throughput,
    WAIT_P50,
    Figure::Timing(Timing::Wait, Quantile::P99),
    Figure::CommandsPerAcquire,
];

pub struct Rules {
    /// The change that is too small to matter, as a share: 0.1 is 10%.
    pub tolerance: f64,
    /// What to compare. Empty means the usual figures.
    pub figures: Vec<Figure>,
}

/// Changes are ratios, which counts that are normally zero do not have.
pub fn can_compare(figure: Figure) -> bool {
    use Figure::{CommandsPerAcquire, Fairness, StuckMax, Throughput, Timing};
    matches!(figure, Throughput | Timing(..) | StuckMax | Fairness | CommandsPerAcquire)
}

/// The repetitions whose figures can be trusted.
pub fn usable(variant: &VariantResult) -> Vec<&VariantResult> {
    repetitions(variant).iter().filter(|one| one.verdict != Verdict::Inconclusive).collect()
}

/// The results must be those of the outlines that were paired.
pub fn compare(
    pairing: &Pairing,
    baseline: &RunResult,
    candidate: &RunResult,
    rules: &Rules,
) -> RunComparison {
    let figures = if rules.figures.is_empty() { &USUAL_FIGURES[..] } else { &rules.figures };
    let sides = |pair: &Pair| [pair.baseline.of(baseline), pair.candidate.of(candidate)];
    let measure = |pair: &Pair| {
        let sides = sides(pair).map(usable);
        let shift = |&figure: &Figure| {
            let [before, after] = sides.each_ref().map(|side| samples(side, figure));
            Shift::measure(figure, &before, &after)
        };
        figures.iter().filter_map(shift).collect()
    };
    let mut shifts: Vec<Vec<Shift>> = pairing.pairs.iter().map(measure).collect();
    shift::classify(shifts.iter_mut().flatten().collect(), rules.tolerance);

    let (mut notes, mut variants) = (pairing.notes.clone(), Vec::new());
    for (pair, figures) in pairing.pairs.iter().zip(shifts) {
        let [before, after] = sides(pair);
        for note in software_changes(before, after) {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
        // An open loop's throughput is whatever its scenario asks for.
        let headline = [if pair.is_open_loop { WAIT_P50 } else { Figure::Throughput }];
        let required = if rules.figures.is_empty() { &headline[..] } else { &rules.figures };
        let (failures, doubts) =
            (failures(before, after, &figures), doubts(before, after, &figures, required));
        variants.push(VariantComparison {
            scenario: candidate.scenarios[pair.candidate.scenario].name.clone(),
            name: after.name.clone(),
            verdict: match (failures.is_empty(), doubts.is_empty()) {
                (false, _) => Verdict::Fail,
                (true, false) => Verdict::Inconclusive,
                (true, true) => Verdict::Pass,
            },
            reasons: [failures, doubts].concat(),
            figures,
        });
    }
    let verdict = Verdict::worst(variants.iter().map(|variant| variant.verdict));
    RunComparison { verdict, tolerance: rules.tolerance, notes, variants }
}

fn samples(repetitions: &[&VariantResult], figure: Figure) -> Vec<f64> {
    repetitions.iter().filter_map(|repetition| repetition.figures.get(figure)).collect()
}

fn failures(before: &VariantResult, after: &VariantResult, shifts: &[Shift]) -> Vec<String> {
    let regressed = shifts.iter().filter(|shift| shift.trend == Trend::Regressed);
    let mut failures: Vec<String> =
        regressed.map(|shift| format!("{} regressed: {}.", shift.figure, shift.change())).collect();
    if after.verdict == Verdict::Fail && before.verdict != Verdict::Fail {
        failures.push("It fails its gate, and the baseline does not.".into());
    }
    failures
}

fn doubts(
    before: &VariantResult,
    after: &VariantResult,
    shifts: &[Shift],
    required: &[Figure],
) -> Vec<String> {
    let planned = repetitions(after).len();
    let [before, after] = [before, after].map(|side| usable(side).len());
    if before.min(after) < FEWEST_REPETITIONS {
        return vec![format!(
            "Too few repetitions to tell a regression from noise: {before} in the baseline and \
             {after} in the candidate, inconclusive ones aside. Run each with --repeat \
             {FEWEST_REPETITIONS} or more."
        )];
    }
    let doubt = |figure: &Figure| match shifts.iter().find(|shift| shift.figure == figure.name()) {
        None => Some(format!("{figure} has too few samples above zero to compare.")),
        Some(shift) if shift.trend == Trend::Unclear => Some(format!(
            "{figure} varies too much to rule out a regression: {}. Raise --repeat or `duration`.",
            shift.change()
        )),
        Some(_) => None,
    };
    // What kept a repetition from its end may be the regression itself.
    let unfinished = (after < planned).then(|| {
        format!(
            "Only {after} of the candidate's {planned} repetitions have the evidence for a \
             verdict. Run it again."
        )
    });
    unfinished.into_iter().chain(required.iter().filter_map(doubt)).collect()
}

/// These are what people compare, so they are said and not refused.
fn software_changes(before: &VariantResult, after: &VariantResult) -> Vec<String> {
    let software = |variant: &VariantResult| {
        let setting = variant.setting.as_ref()?;
        let drivers =
            setting.drivers.iter().map(|driver| format!("{} {}", driver.name, driver.version));
        Some([setting.server.clone(), drivers.collect::<Vec<_>>().join(", ")])
    };
    let both = software(before).into_iter().flatten().zip(software(after).into_iter().flatten());
    both.filter(|(before, after)| before != after)
        .map(|(before, after)| format!("The baseline ran {before}, and the candidate {after}."))
        .collect()
}
