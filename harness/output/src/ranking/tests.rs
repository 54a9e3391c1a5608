//! Who wins.

use lockstorm_model::estimate::Interval;
use lockstorm_model::invariant::Invariant;
use lockstorm_model::result::{Figures, Quantiles, Repeated, VariantResult, Verdict};

use super::{lines, rank};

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
        reasons: Vec::new(),
        figures,
        violations: [(Invariant::MutualExclusion, 0)].into(),
        ..VariantResult::unjudged(name.into(), String::new())
    }
}

#[track_caller]
fn assert_ranked(variants: &[VariantResult], winner: Option<&str>, headline: &str) {
    let ranking = rank(variants);
    assert_eq!(
        Vec::from_iter(ranking.winners.iter().map(|one| one.name.as_str())),
        Vec::from_iter(winner)
    );
    assert!(ranking.headline.to_string().contains(headline), "{}", ranking.headline);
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
    assert!(rank(&both).sentences.iter().all(|sentence| !sentence.to_string().contains("safe")));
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
    let jumping = |name, acquired| with("fault.0.kind=clock_jump", safe(name, acquired, 5.0));
    assert_ranked(
        &[jumping("a", 1_000), with("", safe("b", 9_000, 5.0))],
        None,
        "different faults",
    );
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

/// `settings` are such as `lock.ttl=1s load.rate=5`.
fn with(settings: &str, variant: VariantResult) -> VariantResult {
    let pairs = settings.split(' ').filter_map(|pair| pair.split_once('='));
    let settings = pairs.map(|(key, value)| (key.into(), value.into()));
    VariantResult { settings: settings.chain([("seed".into(), "1".into())]).collect(), ..variant }
}

fn overlapping(name: &str, lost_updates: u64) -> VariantResult {
    let violations = [
        (Invariant::MutualExclusion, 1),
        (Invariant::NoLostUpdate, lost_updates),
        (Invariant::RisingTokens, 0),
    ];
    VariantResult { violations: violations.into(), ..safe(name, 1_000, 5.0) }
}

fn fenced() -> VariantResult {
    with("lock.ttl=1s resource.fenced=true", overlapping("fenced", 0))
}

#[track_caller]
fn assert_says(variants: &[VariantResult], words: &str) {
    let text = lines(variants).join(" ");
    assert!(text.contains(words), "{text}");
}

#[test]
fn a_milder_fault_or_load_does_not_win() {
    let mild = with("fault.0.delay=25ms", safe("mild", 9_000, 1.0));
    let harsh = |variant| with("fault.0.delay=2s", variant);
    let pair = [mild.clone(), harsh(overlapping("harsh", 1))];
    assert_ranked(&pair, None, "No winner: the variants met different faults");
    assert_says(
        &pair,
        "differences in `fault.0.delay`. mild stayed safe. An update was lost with harsh.",
    );
    let three = [mild, harsh(overlapping("a", 1)), harsh(safe("b", 10, 5.0))];
    assert_ranked(&three, Some("b"), "b wins among the 2 variants that met the same");
    assert_says(&three, "mild cannot be compared");
    let loads =
        [with("load.keys=1", safe("a", 100, 5.0)), with("load.keys=9", safe("b", 900, 1.0))];
    assert_ranked(&loads, None, "different loads");
}

#[test]
fn a_matrix_has_a_winner_for_each_load_and_names_the_setting_that_won_them_all() {
    let matrix = |counts: [u64; 4]| {
        let cells = [(1, "a"), (1, "b"), (2, "a"), (2, "b")].into_iter().zip(counts);
        Vec::from_iter(cells.map(|((rate, driver), acquired)| {
            let variant = safe(&format!("rate={rate}, driver={driver}"), acquired, 5.0);
            with(&format!("load.rate={rate} lock.driver={driver}"), variant)
        }))
    };
    let same = matrix([1_000, 2_000, 5_000, 9_000]);
    assert_says(
        &same,
        "`lock.driver=b` wins under each of 2 loads. With `load.rate=1`: “rate=1, driver=b” wins.",
    );
    let mixed = matrix([1_000, 2_000, 9_000, 5_000]);
    assert_says(&mixed, "No overall winner");
    assert_eq!(rank(&mixed).winners.len(), 2);
    assert_says(&matrix([1_000; 4]), "“rate=2, driver=a” and “rate=2, driver=b” stayed safe.");
}

#[test]
fn a_tie_of_a_matrix_has_a_count_for_its_headline() {
    let tied = ["a=1, b=1", "a=1, b=2"].map(|name| safe(name, 1_000, 5.0));
    assert_eq!(lines(&tied)[0], "Too close to call between 2 variants.");
    assert_says(&tied, "“a=1, b=1” and “a=1, b=2” stayed safe.");
}

#[test]
fn a_fence_that_lost_no_data_beats_a_longer_lease_that_was_not_tested_to_its_end() {
    let long = with("lock.ttl=30s lock.expiry=lease", safe("long", 9_000, 1.0));
    let both = [long.clone(), fenced()];
    assert_ranked(&both, Some("fenced"), "fenced wins: it lost no update");
    assert_says(&both, "long had no violation, but the longer ttl was not tested");
    assert_says(&both, "fenced has `lock.ttl=1s` and `resource.fenced=true`.");

    let mut outlived = long.clone();
    outlived.figures.losses = 1;
    assert_ranked(&[outlived, fenced()], Some("long"), "wins");
    let renewed = with("lock.ttl=30s lock.expiry=watchdog", safe("renewed", 10, 5.0));
    assert_ranked(&[renewed, fenced()], Some("renewed"), "wins");
    let equal = with("lock.ttl=1s lock.expiry=lease", safe("equal", 10, 5.0));
    assert_ranked(&[long, equal, fenced()], Some("equal"), "without a longer ttl");
}

#[test]
fn a_fence_counts_only_if_it_had_tokens_lost_nothing_and_missed_no_threshold() {
    let against = |variant| [variant, with("lock.ttl=30s lock.expiry=lease", safe("long", 9, 1.0))];
    let failing = |reason: &str| {
        against(VariantResult { verdict: Verdict::Fail, reasons: vec![reason.into()], ..fenced() })
    };
    assert_ranked(&failing("mutual_exclusion was violated once."), Some("fenced"), "wins");
    assert_says(&failing("mutual_exclusion was violated once."), "`gate.tolerate`");
    assert_ranked(&failing("The threshold `acquired > 5` was missed."), Some("long"), "wins");
    let (mut tokenless, mut lossy) = (fenced(), fenced());
    tokenless.violations.remove(&Invariant::RisingTokens);
    lossy.violations.insert(Invariant::NoLostUpdate, 1);
    assert_ranked(&against(tokenless), Some("long"), "wins");
    assert_ranked(&against(lossy), Some("long"), "wins");
}

#[test]
fn work_that_must_happen_once_is_done_twice_and_not_lost() {
    let mut variants = [overlapping("bare", 1), fenced()];
    variants.iter_mut().for_each(|variant| variant.figures.duplicates = Some(0));
    assert_says(&variants, "fenced wins: it did no work twice.");
    assert_says(&variants, "Work was done twice with bare.");
}
