//! The comparison's error rates on seeded synthetic runs, and what it refuses.

use proptest::prelude::*;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand_distr::{Distribution, LogNormal};

use super::*;
use crate::repeat::combine;
use crate::result::{Figures, Quantiles, ScenarioResult};
use crate::scenario::{Scenario, Source};

const RULES: Rules = Rules { tolerance: 0.1, figures: Vec::new() };
const TRIALS: usize = 200;

#[derive(Clone, Copy)]
struct Shape {
    variants: usize,
    repetitions: usize,
    /// The standard deviation between repetitions, as a share.
    noise: f64,
}

fn scenario(text: &str) -> Scenario {
    let source = Source {
        label: "test".into(),
        default_name: "test".into(),
        text: format!("seed = 1\n{text}"),
    };
    Scenario::parse(&source, &[]).unwrap()
}

fn pairing(before: &str, after: &str, allowed: &[&str]) -> Result<Pairing, String> {
    let sides = [before, after].map(|text| [scenario(text)]);
    let [before, after] = sides.each_ref().map(|scenarios| Outline { scenarios, jobs: 1 });
    Pairing::new(before, after, &allowed.iter().map(|key| key.to_string()).collect::<Vec<_>>())
}

/// Only the first variant has the slowdown.
fn run(shape: Shape, slowdown: f64, random: &mut StdRng) -> RunResult {
    let noise = LogNormal::new(0.0, shape.noise).unwrap();
    let mut repetition = |slowdown: f64| {
        let [cycle, p50, p99, commands] = [(); 4].map(|()| noise.sample(random));
        let (p50, p99) = (p50 * slowdown, p99 * slowdown * 5.0);
        let wait = Quantiles { count: 1, mean: p50, p50, p90: p99, p99, p999: p99, max: p99 };
        VariantResult {
            verdict: Verdict::Pass,
            reasons: Vec::new(),
            figures: Figures {
                throughput: 1000.0 / (cycle * slowdown),
                wait_ms: Some(wait),
                commands_per_acquire: Some(2.0 * commands),
                ..Figures::default()
            },
            ..VariantResult::unjudged("default".into(), String::new())
        }
    };
    let variant = |index| {
        let slowdown = if index == 0 { slowdown } else { 1.0 };
        combine((0..shape.repetitions).map(|_| repetition(slowdown)).collect())
    };
    let variants = (0..shape.variants).map(variant).collect();
    RunResult::new(vec![ScenarioResult::new("test".into(), String::new(), variants)])
}

/// How many of the trials end in this verdict.
fn times(verdict: Verdict, shape: Shape, slowdown: f64, seed: u64) -> usize {
    let text: String =
        (0..shape.variants).map(|name| format!("[[variant]]\nname = 'v{name}'\n")).collect();
    let (pairing, mut random) = (pairing(&text, &text, &[]).unwrap(), StdRng::seed_from_u64(seed));
    let trial = |_: &usize| {
        let (baseline, candidate) =
            (run(shape, 1.0, &mut random), run(shape, slowdown, &mut random));
        compare(&pairing, &baseline, &candidate, &RULES).verdict == verdict
    };
    (0..TRIALS).filter(trial).count()
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..crate::seeded(8) })]

    /// A true rate of 1% gives more than 7 in 200 once in a thousand times.
    #[test]
    fn the_same_build_seldom_fails_however_noisy_and_however_many_variants(
        variants in 1..8_usize, repetitions in 3..9_usize, noise in 0.01..0.6, seed: u64,
    ) {
        let alarms = times(Verdict::Fail, Shape { variants, repetitions, noise }, 1.0, seed);
        prop_assert!(alarms <= 7, "{alarms}");
    }

    #[test]
    fn the_same_build_passes_on_a_steady_machine(
        variants in 1..5_usize, repetitions in 5..9_usize, noise in 0.0..0.05, seed: u64,
    ) {
        let passes = times(Verdict::Pass, Shape { variants, repetitions, noise }, 1.0, seed);
        prop_assert!(passes >= 196, "{passes}");
    }

    #[test]
    fn a_slowdown_of_thirty_percent_in_one_variant_is_caught(
        variants in 1..5_usize, repetitions in 5..9_usize, noise in 0.0..0.05, seed: u64,
    ) {
        let caught = times(Verdict::Fail, Shape { variants, repetitions, noise }, 1.3, seed);
        prop_assert!(caught >= 196, "{caught}");
    }

    /// The interval misses the truth on that side 2.5% of the time.
    #[test]
    fn noise_that_hides_such_a_slowdown_gives_no_pass(
        repetitions in 3..9_usize, noise in 0.1..0.6, seed: u64,
    ) {
        let passes = times(Verdict::Pass, Shape { variants: 1, repetitions, noise }, 1.3, seed);
        prop_assert!(passes <= 13, "{passes}");
    }
}

#[test]
fn a_significant_change_that_is_small_or_for_the_better_passes() {
    let shape = Shape { variants: 1, repetitions: 8, noise: 0.005 };
    assert_eq!([1.05, 0.5].map(|slowdown| times(Verdict::Pass, shape, slowdown, 1)), [TRIALS; 2]);
}

#[test]
fn repetitions_that_are_all_equal_are_compared() {
    let shape = Shape { variants: 1, repetitions: 3, noise: 0.0 };
    assert_eq!(times(Verdict::Pass, shape, 1.0, 1), TRIALS);
    assert_eq!(times(Verdict::Fail, shape, 1.3, 1), TRIALS);
}

#[test]
fn too_few_repetitions_are_no_pass() {
    for repetitions in [1, 2] {
        let shape = Shape { variants: 1, repetitions, noise: 0.0 };
        assert_eq!(times(Verdict::Inconclusive, shape, 1.0, 1), TRIALS);
    }
}

#[test]
fn a_candidate_that_newly_fails_its_gate_fails_however_fast() {
    let shape = Shape { variants: 1, repetitions: 3, noise: 0.0 };
    let baseline = run(shape, 1.0, &mut StdRng::seed_from_u64(1));
    let mut candidate = baseline.clone();
    candidate.scenarios[0].variants[0].verdict = Verdict::Fail;
    let pairing = pairing("", "", &[]).unwrap();
    assert_eq!(compare(&pairing, &baseline, &candidate, &RULES).verdict, Verdict::Fail);
}

/// By hand: the logarithms have means 2 and 5 and variances 1, so t is 3.674 on 4 degrees.
#[test]
fn the_test_is_welchs() {
    let [before, after] = [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]].map(|side| side.map(f64::exp));
    let shift = Shift::measure(WAIT_P50, &before, &after).unwrap();
    assert!((shift.p_value - 0.010_656).abs() < 1e-5, "{shift:?}");
    assert!((shift.ratio_low.ln() - 0.733).abs() < 1e-3, "{shift:?}");
}

#[test]
fn different_settings_are_refused_by_key_until_they_are_allowed() {
    let (before, after) = ("lock.ttl = '5s'", "lock.ttl = '9s'\nload.keys = 2");
    let refusal = pairing(before, after, &[]).unwrap_err();
    assert!(refusal.contains("`lock.ttl` is \"5s\" in the baseline and \"9s\""), "{refusal}");
    assert!(refusal.ends_with("--allow-different load.keys,lock.ttl"), "{refusal}");
    assert!(pairing(before, after, &["lock.ttl", "lo"]).is_err());
    assert_eq!(pairing(before, after, &["lock.ttl", "load"]).unwrap().notes.len(), 2);
}

#[test]
fn another_scenario_fault_or_variant_is_refused_and_another_gate_is_not() {
    let two = "variant = [{ name = 'default' }, { name = 'new' }]";
    for after in ["name = 'other'", "fault = [{ kind = 'reset', at = '1s' }]", two] {
        assert!(pairing("", after, &[]).is_err(), "{after}");
    }
    assert!(pairing("", "gate.thresholds = ['acquired > 1']", &[]).is_ok());
    assert!(pairing(two, "", &[]).unwrap().notes[0].contains("only 1 of the baseline's 2"));
}

#[test]
fn a_parallel_run_is_not_compared_with_a_serial_one() {
    let scenarios = &[scenario("")];
    let [serial, parallel] = [1, 4].map(|jobs| Outline { scenarios, jobs });
    assert!(Pairing::new(serial, parallel, &[]).unwrap_err().contains("`jobs` is 1"));
}
