//! Who wins, and what the lanes may claim of a thinned history.

use lockstorm_model::attempt::{Attempt, NOT_YET, Outcome};
use lockstorm_model::estimate::Interval;
use lockstorm_model::invariant::Invariant;
use lockstorm_model::result::{FaultResult, Figures, Quantiles, Repeated, VariantResult, Verdict};
use lockstorm_model::scenario::Load;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::lanes::Lanes;
use super::ranking::rank;

/// A variant that passed a run of one second.
fn safe(name: &str, acquired: u64, wait: f64) -> VariantResult {
    let waits = Quantiles {
        count: acquired,
        mean: wait,
        p50: wait,
        p90: wait,
        p99: wait,
        p999: wait,
        max: wait,
    };
    let figures = Figures {
        attempts: acquired,
        acquired,
        throughput: acquired as f64,
        wait_ms: Some(waits),
        ..Figures::default()
    };
    VariantResult {
        verdict: Verdict::Pass,
        figures,
        violations: [(Invariant::MutualExclusion, 0)].into(),
        ..VariantResult::unjudged(name.into(), String::new())
    }
}

#[track_caller]
fn assert_ranked(variants: &[VariantResult], winner: Option<&str>, headline: &str) {
    let ranking = rank(variants);
    assert_eq!(ranking.winner.map(|winner| winner.name.as_str()), winner);
    assert!(ranking.headline.0.contains(headline), "{}", ranking.headline.0);
}

#[test]
fn a_large_lead_with_many_samples_wins() {
    assert_ranked(&[safe("slow", 1_000, 5.0), safe("fast", 2_000, 5.0)], Some("fast"), "wins");
}

#[test]
fn a_variant_that_broke_safety_does_not_win_on_speed_even_if_its_gate_expected_that() {
    let violations = [(Invariant::MutualExclusion, 1)].into();
    let reckless = VariantResult { violations, ..safe("reckless", 9_000, 0.1) };
    assert_ranked(&[reckless, safe("slow", 10, 5.0)], Some("slow"), "alone stayed safe");
}

#[test]
fn a_variant_whose_exclusion_was_not_tested_is_never_safe_and_never_wins() {
    let untested =
        |name, acquired| VariantResult { violations: [].into(), ..safe(name, acquired, 5.0) };
    assert_ranked(&[untested("a", 1_000)], None, "Exclusion was not tested");
    assert_ranked(&[untested("a", 9_000), safe("b", 1_000, 5.0)], None, "leads on speed");
    assert_ranked(&[untested("a", 1_000), safe("b", 9_000, 5.0)], Some("b"), "wins");
    let both = [untested("a", 1_000), untested("b", 9_000)];
    assert!(rank(&both).sentences.iter().all(|sentence| !sentence.0.contains("safe")));
    let broken = VariantResult { violations: [(Invariant::NoLeak, 1)].into(), ..safe("b", 9, 5.0) };
    assert_ranked(&[untested("a", 1_000), broken], None, "No winner");
}

#[test]
fn a_variant_that_starved_clients_is_never_safe_and_never_wins() {
    let mut starving = safe("a", 9_000, 5.0);
    starving.figures.starved = 3;
    assert_ranked(std::slice::from_ref(&starving), None, "Clients were starved");
    assert_ranked(&[starving, safe("b", 1_000, 5.0)], None, "but starved clients");
}

#[test]
fn neither_a_handful_of_samples_nor_a_small_lead_wins() {
    assert_ranked(&[safe("a", 3, 900.0), safe("b", 9, 1.0)], None, "Too close");
    assert_ranked(&[safe("a", 100_000, 5.0), safe("b", 110_000, 4.0)], None, "Too close");
}

#[test]
fn short_waits_that_come_from_refusing_are_a_trade_off() {
    let mut refusing = safe("try_lock", 100, 0.1);
    refusing.figures.attempts = 1_000;
    assert_ranked(&[safe("lock", 100, 50.0), refusing], None, "trade-off");
}

#[test]
fn nothing_wins_against_a_variant_that_did_not_run() {
    let absent = VariantResult::unjudged("absent".into(), String::new());
    assert_ranked(&[safe("a", 1_000, 5.0), absent.clone()], None, "incomplete");
    assert_ranked(&[safe("a", 1_000, 5.0), safe("b", 9_000, 5.0), absent], None, "incomplete");
}

#[test]
fn a_server_on_the_real_clock_does_not_win_on_speed_against_one_on_a_faked_clock() {
    let jumping = |name, acquired| {
        let fault = serde_json::json!({"kind": "clock_jump", "description": "", "occurrences": []});
        let fault: FaultResult = serde_json::from_value(fault).unwrap();
        VariantResult { faults: vec![fault], ..safe(name, acquired, 5.0) }
    };
    assert_ranked(&[jumping("a", 1_000), safe("b", 9_000, 5.0)], None, "faked clock");
    assert_ranked(&[jumping("a", 1_000), jumping("b", 9_000)], Some("b"), "wins");
}

#[test]
fn repetitions_whose_intervals_overlap_give_no_winner() {
    let repeated = |name, acquired: u64, margin: f64| {
        let mean = acquired as f64;
        let interval = Interval { mean, low: mean - margin, high: mean + margin };
        let intervals = [("throughput".into(), interval)].into();
        let repeated = Repeated { intervals, shown_repetition: 1, repetitions: Vec::new() };
        VariantResult { repeated: Some(repeated), ..safe(name, acquired, 5.0) }
    };
    assert_ranked(&[repeated("a", 1_000, 600.0), repeated("b", 2_000, 600.0)], None, "Too close");
    assert_ranked(&[repeated("a", 1_000, 100.0), repeated("b", 2_000, 100.0)], Some("b"), "wins");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_stretch_that_is_called_whole_has_every_attempt_in_it(
        ends in prop::collection::vec((0..8_u32, prop::bool::weighted(0.03)), 0..300),
        allowance in 1..40_usize,
    ) {
        let mut lanes = Lanes::new(&Load::default(), 300, allowance, 10);
        let (mut free_since, mut attempts) = ([0; 8], Vec::new());
        for (exit, &(client, is_marked)) in (1..).zip(&ends) {
            let asked = std::mem::replace(&mut free_since[client as usize], exit);
            let attempt = Attempt { client, due: asked, asked, answered: asked, exit, lost: NOT_YET, ..Attempt::default() };
            if is_marked {
                lanes.mark();
            }
            lanes.add(0, &attempt, Outcome::Acquired);
            attempts.push((attempt, is_marked));
        }
        let data = serde_json::to_value(lanes.finish()).unwrap();
        let whole: Option<Vec<(u64, u64)>> = serde_json::from_value(data["whole"].clone()).unwrap();
        let (whole, bars) = (whole.unwrap_or(vec![(0, NOT_YET)]), data["bars"].as_array().unwrap());
        for (Attempt { client, asked, exit, .. }, is_marked) in &attempts {
            let drawn = bars.iter().filter(|bar| bar[0] == *client && bar[1] == *asked).count();
            let is_claimed = whole.iter().any(|(from, until)| exit > from && asked < until);
            prop_assert!(drawn == 1 || (drawn == 0 && !is_claimed && !is_marked));
        }
        let stretches = 2 + ends.iter().filter(|(_, is_marked)| *is_marked).count();
        prop_assert!(bars.len() <= allowance + stretches * (4 + 4 + 8));
    }
}
