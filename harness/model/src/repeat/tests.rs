//! What repetitions come to together.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand_distr::{Distribution, Normal};

use super::*;
use crate::cause::Cause;

const NAME: Invariant = Invariant::MutualExclusion;

fn repetition(stance: Stance, count: u64) -> VariantResult {
    let status = if count > 0 { Status::Violated } else { Status::Held };
    let reasons = match (stance, status) {
        (Stance::Required, Status::Violated) => vec!["It was violated.".into()],
        (Stance::ExpectViolated, Status::Held) => vec![unmet_expectation(NAME)],
        _ => Vec::new(),
    };
    let causes = (count > 0).then_some((Cause::Unknown, count)).into_iter().collect();
    VariantResult {
        verdict: if reasons.is_empty() { Verdict::Pass } else { Verdict::Fail },
        reasons,
        violations: [(NAME, count)].into(),
        invariants: vec![InvariantResult { name: NAME, status, stance, count, causes }],
        ..VariantResult::unjudged("variant".into(), String::new())
    }
}

fn whole(stance: Stance, counts: &[u64]) -> VariantResult {
    combine(counts.iter().map(|&count| repetition(stance, count)).collect())
}

#[test]
fn a_violation_in_any_repetition_fails_and_is_the_one_shown() {
    let whole = whole(Stance::Required, &[0, 2, 0, 3]);
    assert_eq!((whole.verdict, whole.violations[&NAME]), (Verdict::Fail, 5));
    assert_eq!(whole.invariants[0].causes[&Cause::Unknown], 5);
    assert_eq!(whole.reasons, ["Repetitions 2, 4: It was violated."]);
    assert_eq!(whole.repeated.unwrap().shown_repetition, 2);
}

#[test]
fn an_expected_violation_must_show_in_at_least_one_repetition() {
    assert_eq!(whole(Stance::ExpectViolated, &[0, 1, 0]).verdict, Verdict::Pass);
    assert_eq!(whole(Stance::ExpectViolated, &[0, 0, 0]).verdict, Verdict::Fail);
}

#[test]
fn meeting_an_expectation_excuses_nothing_else() {
    let mut slow = repetition(Stance::ExpectViolated, 0);
    slow.reasons.push("A threshold was missed.".into());
    let whole = combine(vec![repetition(Stance::ExpectViolated, 1), slow]);
    assert_eq!(whole.verdict, Verdict::Fail);
    assert_eq!(whole.reasons, ["Repetition 2: A threshold was missed."]);
}

#[test]
fn a_missed_threshold_fails_once_another_repetition_has_shown_what_was_expected() {
    let mut slow = repetition(Stance::ExpectViolated, 0);
    slow.verdict = Verdict::Inconclusive;
    slow.reasons = vec![untested_expectation(NAME), "A threshold was missed.".into()];
    let missed =
        ThresholdResult { threshold: "errors < 1".into(), value: Some(1.0), met: Some(false) };
    slow.thresholds.push(missed);
    assert_eq!(combine(vec![repetition(Stance::ExpectViolated, 1), slow]).verdict, Verdict::Fail);
}

#[test]
fn a_repetition_that_did_not_run_is_no_pass_and_lowers_no_figure() {
    let mut ran = repetition(Stance::Required, 0);
    ran.figures.throughput = 50.0;
    let whole = combine(vec![VariantResult::unjudged("variant".into(), "No.".into()), ran]);
    assert_eq!((whole.verdict, whole.figures.throughput), (Verdict::Inconclusive, 50.0));
}

#[test]
fn a_result_reads_back_from_json_repeated_or_not() {
    for result in [whole(Stance::Required, &[0, 1]), whole(Stance::Required, &[1])] {
        let text = serde_json::to_string(&result).unwrap();
        assert_eq!(serde_json::from_str::<VariantResult>(&text).unwrap(), result);
    }
}

#[test]
fn a_damaged_repetition_is_refused_and_not_taken_for_a_single_run() {
    let mut saved = serde_json::to_value(whole(Stance::Required, &[0, 1])).unwrap();
    saved["repetitions"][1]["verdict"] = "Fail".into();
    let error = serde_json::from_value::<VariantResult>(saved).unwrap_err().to_string();
    assert!(error.contains("`Fail`"), "{error}");
}

#[test]
fn nineteen_intervals_in_twenty_hold_the_true_mean() {
    let (mut random, normal) = (StdRng::seed_from_u64(1), Normal::new(100.0, 5.0).unwrap());
    for count in [2, 3, 10] {
        let holds = |_: &usize| {
            let samples: Vec<f64> = normal.sample_iter(&mut random).take(count).collect();
            let interval = Estimate::of(&samples).unwrap().interval();
            (interval.low..interval.high).contains(&100.0)
        };
        let held = (0..2000).filter(holds).count();
        assert!((1865..1935).contains(&held), "{held} of 2000 with {count}");
    }
}
