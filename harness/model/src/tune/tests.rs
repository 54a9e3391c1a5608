use proptest::prelude::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::range::PRECISION;
use super::*;
use crate::result::Verdict::{self, Fail, Inconclusive, Pass};
use crate::scenario::{Scenario, Source, Spread};

const REPEATS: usize = 3;
/// Far above what any search needs, so that one which never ends is caught.
const TRIAL_LIMIT: usize = 2_000;

fn variant(text: &str) -> Variant {
    let source = Source { label: "test".into(), default_name: "test".into(), text: text.into() };
    Scenario::parse(&source, &[]).unwrap().variants.remove(0)
}

fn tuner(text: &str, range: &str, goal: Goal) -> Tuner {
    let range: Range = range.parse().unwrap();
    let ends =
        [range.low, range.high].map(|end| variant(text).with(&[range.setting(end)]).unwrap());
    Tuner::new(ends.each_ref(), &range, goal, REPEATS)
}

/// Searches with `gate` in the place of runs.
fn tuned(range: &str, goal: Goal, mut gate: impl FnMut(f64) -> Verdict) -> Tuning {
    let base = if range.starts_with("load.rate") { "load.rate = 1" } else { "seed = 1" };
    let mut tuner = tuner(base, range, goal);
    for _ in 0..TRIAL_LIMIT {
        let Some(plan) = tuner.plan().unwrap() else { return tuner.conclude(None) };
        let result = VariantResult::unjudged("any".into(), "A reason.".into());
        tuner.record(
            &plan,
            vec![VariantResult { verdict: gate(plan.value), ..result }],
            PathBuf::new(),
        );
    }
    panic!("the search does not end");
}

fn pass_if(holds: bool) -> Verdict {
    if holds { Pass } else { Fail }
}

fn verdicts_at(tuning: &Tuning, value: f64) -> Vec<Verdict> {
    let point = tuning.points.iter().find(|point| point.value == value).unwrap();
    point.trials.iter().map(|trial| trial.verdict).collect()
}

proptest! {
    #![proptest_config(crate::seeded(40))]

    #[test]
    fn a_sharp_edge_is_bracketed_within_a_tenth_and_repeated(share in 0.01..0.99_f64, is_ttl: bool) {
        let (edge, tuning) = if is_ttl {
            let edge = 100.0 * 300_f64.powf(share);
            (edge, tuned("lock.ttl=100ms..30s", Goal::Lowest, |ttl| pass_if(ttl > edge)))
        } else {
            let edge = 1000_f64.powf(share);
            (edge, tuned("load.rate=1..1000", Goal::Highest, |rate| pass_if(rate <= edge)))
        };
        let (passes, fails) = (tuning.passes.unwrap(), tuning.fails.unwrap());
        let (low, high) = if is_ttl { (fails, passes) } else { (passes, fails) };
        prop_assert!(low <= edge && edge < high && high <= low * PRECISION, "{low} {edge} {high}");
        prop_assert_eq!((tuning.verdict, tuning.monotonic, tuning.confirmed), (Pass, true, true));
        prop_assert_eq!(verdicts_at(&tuning, passes), [Pass; REPEATS]);
        prop_assert_eq!(verdicts_at(&tuning, fails), [Fail; REPEATS]);
        prop_assert!(tuning.points.iter().map(|point| point.trials.len()).sum::<usize>() <= 15);
    }

    #[test]
    fn whatever_the_verdicts_it_ends_and_answers_only_with_a_value_that_never_failed(seed: u64) {
        let mut random = StdRng::seed_from_u64(seed);
        let gate = |_| [Pass, Pass, Pass, Pass, Fail, Inconclusive][random.random_range(0..6)];
        let tuning = tuned("load.fail_ratio=0..100%", Goal::Highest, gate);
        if let Some(passes) = tuning.passes {
            let verdicts = verdicts_at(&tuning, passes);
            prop_assert!(!verdicts.contains(&Fail));
            prop_assert_eq!(verdicts.iter().filter(|&&one| one == Pass).count(), REPEATS);
        }
        prop_assert_eq!(tuning.verdict == Pass, tuning.passes.is_some() && tuning.inconclusive.is_none());
    }
}

#[test]
fn a_whole_key_gets_only_whole_values() {
    let tuning = tuned("load.clients=1..64", Goal::Highest, |clients| pass_if(clients <= 3.0));
    assert_eq!((tuning.passes, tuning.fails), (Some(3.0), Some(4.0)));
    let tuning = tuned("lock.ttl=1ms..20ms", Goal::Lowest, |ttl| pass_if(ttl > 2.0));
    assert_eq!(tuning.set.unwrap(), "lock.ttl=3ms");
    let tuning = tuned("load.hold=0..20ms", Goal::Highest, |hold| pass_if(hold < 2.5));
    assert!((2.27..2.5).contains(&tuning.passes.unwrap()));
}

#[test]
fn a_side_that_is_not_in_the_range_is_absent() {
    let sides = |verdict| {
        let tuning = tuned("load.rate=1..1000", Goal::Highest, |_| verdict);
        (tuning.verdict, tuning.passes, tuning.fails)
    };
    assert_eq!(sides(Pass), (Pass, Some(1000.0), None));
    assert_eq!(sides(Fail), (Fail, None, Some(1.0)));
    assert_eq!(sides(Inconclusive), (Inconclusive, None, None));
}

#[test]
fn an_inconclusive_neighbour_is_neither_side_of_an_edge() {
    let gate = |rate| {
        if rate <= 50.0 {
            Pass
        } else if rate < 200.0 {
            Inconclusive
        } else {
            Fail
        }
    };
    let tuning = tuned("load.rate=1..1000", Goal::Highest, gate);
    assert_eq!(tuning.verdict, Inconclusive);
    assert!(
        tuning.passes <= Some(50.0)
            && tuning.inconclusive > Some(50.0)
            && tuning.fails >= Some(200.0)
    );
}

#[test]
fn a_gate_that_is_not_monotonic_is_said_to_be_and_gets_the_cautious_edge() {
    let gates: [fn(f64) -> bool; 2] =
        [|rate| (10.0..50.0).contains(&rate), |rate| !(50.0..900.0).contains(&rate)];
    for gate in gates {
        let tuning = tuned("load.rate=1..1000", Goal::Highest, |rate| pass_if(gate(rate)));
        assert!((45.0..50.0).contains(&tuning.passes.unwrap()) && !tuning.monotonic);
        assert!(tuning.notes.iter().any(|note| note.contains("not monotonic")));
    }
}

#[test]
fn a_value_that_fails_when_it_is_repeated_moves_the_edge() {
    let mut seen = Vec::new();
    let tuning = tuned("load.rate=1..1000", Goal::Highest, |rate| {
        let is_first = !seen.contains(&rate);
        seen.push(rate);
        pass_if(rate < if is_first { 100.0 } else { 50.0 })
    });
    assert!((45.0..50.0).contains(&tuning.passes.unwrap()));
    assert!(tuning.notes.iter().any(|note| note.contains("chance decides")));
}

#[test]
fn a_range_that_cannot_be_searched_is_refused() {
    let cases = [
        ("lock.ttl", "no `=`"),
        ("lock.ttl=5s", "no `..`"),
        ("lock.ttl=5s..1s", "must be below"),
        ("lock.ttl=100..2s", "different units"),
        ("load.rate=-1..5", "zero or more"),
        ("lock.driver=a..b", "not a number"),
        ("=1..2", "not a key"),
    ];
    for (text, expected) in cases {
        assert!(text.parse::<Range>().unwrap_err().contains(expected), "{text}");
    }
}

#[test]
fn the_worst_case_pauses_the_longest_hold_at_its_end_or_just_before_a_renewal() {
    let aim = |expiry| {
        let text = format!(
            "duration = '1m'\nlock.expiry = '{expiry}'\nload = {{ keys = 99, hold = '1ms..800ms' }}
            fault = [{{ kind = 'pause', target = 'worker:1', at = '9s', for = '1s..2s', every = '5s' }}]"
        );
        let worst = tuner(&text, "lock.ttl=1200ms..9s", Goal::Lowest)
            .plan()
            .unwrap()
            .unwrap()
            .variants
            .remove(1);
        assert!(worst.load.keys == 1 && matches!(worst.load.hold, Spread::Fixed(_)));
        (worst.faults[0].at.as_millis(), worst.faults[0].to_string().ends_with("for 2s"))
    };
    assert_eq!(["lease", "watchdog"].map(aim), [(800, true), (380, true)]);
}
