//! Drawing, shrinking and searching, on a runner whose lock breaks by a known rule.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::shrink::shrink;
use super::trials::Trials;
use super::*;
use crate::diagnosis::Flaw;
use crate::invariant::Invariant;
use crate::scenario::{FaultKind, Scenario, Source, Spread, Target};
use crate::time::nanos;

const BASES: [&str; 6] = [
    "seed = 1",
    "lock = { driver = 'setnx', expiry = 'lease', acquire = 'try_lock', wait = '1m' }",
    "redis.topology = 'sentinel'\nlock.driver = ['native', 'redisson', 'native']\nload.workers = 3",
    "redis = { topology = 'cluster', replicas = 0 }\nload.depth = 3",
    "redis = { topology = 'quorum', nodes = 3 }\nlock.driver = 'redlock'\nload.rate = 50",
    "redis = { topology = 'replicated', config = { hz = 50 } }\nlock.driver = { command = ['a b'] }",
];

fn parse(text: &str) -> Variant {
    let source = Source { label: "test".into(), default_name: "test".into(), text: text.into() };
    Scenario::parse(&source, &[])
        .unwrap_or_else(|error| panic!("{error}\n{text}"))
        .variants
        .remove(0)
}

fn options(base: &str, seed: u64) -> Options {
    let kinds = KINDS.iter().copied().collect();
    let bounds =
        Bounds { kinds, spares_servers: false, ttl: Duration::from_millis(600), polls: false };
    Options { base: parse(base), bounds, seed, is_strict: false, stops_at_first: false }
}

fn draw(options: &Options, count: usize) -> Vec<Variant> {
    let mut trials = Trials::new(&options.base, &options.bounds, options.seed);
    (0..count).map(|_| trials.draw()).collect()
}

fn has(variant: &Variant, kind: &str) -> bool {
    variant.faults.iter().any(|fault| fault.kind.name() == kind)
}

/// Its rule says what a variant shows, given the number of the trial.
struct Scripted<Rule> {
    rule: Rule,
    trials: usize,
}

impl<Rule: Fn(&Variant, usize) -> Vec<Diagnosis>> TrialRunner for Scripted<Rule> {
    fn width(&self) -> usize {
        4
    }

    fn has_time(&self) -> bool {
        self.trials < 2000
    }

    fn run(&mut self, trials: &[Variant], _: Purpose) -> Vec<Outcome> {
        let run = |variant: &Variant| {
            self.trials += 1;
            let violation = |diagnosis| {
                let criterion = match diagnosis {
                    Diagnosis::Flaw(Flaw::Stuck) => Criterion::StuckMax,
                    _ => Criterion::Of(Invariant::MutualExclusion),
                };
                TrialViolation {
                    diagnosis,
                    criterion,
                    after: nanos(variant.duration),
                    lines: Vec::new(),
                }
            };
            let observation = Observation {
                violations: (self.rule)(variant, self.trials).into_iter().map(violation).collect(),
                applied: variant.faults.iter().map(|fault| fault.kind.name()).collect(),
                acquired: 1,
                may_be_stuck: has(variant, "crash"),
                ..Observation::default()
            };
            Outcome::Ran { trial: self.trials, observation }
        };
        trials.iter().map(run).collect()
    }

    fn say(&mut self, _: String) {}
}

fn search(options: &Options, rule: impl Fn(&Variant, usize) -> Vec<Diagnosis>) -> Exploration {
    explore(options, &mut Scripted { rule, trials: 0 })
}

fn when(shows: bool, diagnoses: &[Diagnosis]) -> Vec<Diagnosis> {
    if shows { diagnoses.to_vec() } else { Vec::new() }
}

#[test]
fn a_cluster_meets_what_operators_do_in_the_first_pass() {
    let trials = draw(&options("redis.topology = 'cluster'", 1), 64);
    for kind in ["backup", "failover", "reshard"] {
        assert!(trials.iter().any(|trial| has(trial, kind)), "{kind}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_trial_is_a_valid_scenario_and_a_seed_fixes_them(seed: u64, ttl_ms in 300..30_000_u64) {
        for base in BASES {
            let mut options = options(base, seed);
            options.bounds.ttl = Duration::from_millis(ttl_ms);
            let trials = draw(&options, 80);
            prop_assert_eq!(&trials, &draw(&options, 80));
            for trial in trials.iter().step_by(3) {
                prop_assert_eq!(&parse(&trial.to_toml()), trial);
            }
        }
    }

    #[test]
    fn trials_keep_to_their_bounds_and_soon_try_all_within_them(
        seed: u64,
        kinds in proptest::sample::subsequence(KINDS.clone(), 1..KINDS.len()),
    ) {
        let mut options = options(BASES[0], seed);
        options.bounds.kinds = kinds.iter().copied().collect();
        let trials = draw(&options, 200);
        for kind in FaultKind::names() {
            // One server can neither fail over nor reshard.
            let is_in_bounds = kinds.contains(&kind) && !["failover", "reshard"].contains(&kind);
            prop_assert_eq!(trials.iter().any(|trial| has(trial, kind)), is_in_bounds);
            prop_assert_eq!(trials[..48].iter().any(|trial| has(trial, kind)), is_in_bounds);
        }
        prop_assert_eq!(trials.iter().any(|trial| trial.load.work.fail > 0.0), kinds.contains(&"failing_work"));

        options.bounds.spares_servers = true;
        let mut targets = draw(&options, 200).into_iter().flat_map(|trial| trial.faults).map(|fault| fault.target);
        prop_assert!(targets.all(|target| matches!(target, Target::All | Target::Holder | Target::Waiter)));
    }

    #[test]
    fn shrinking_keeps_just_what_the_flaw_needs(seed: u64, needs_crowd: bool) {
        for start in draw(&options(BASES[0], seed), 70).into_iter().skip(50) {
            let Some(needed) = start.faults.last().map(|fault| fault.kind) else { continue };
            if needed == FaultKind::Cancel {
                continue;
            }
            let clients = if needs_crowd { start.load.clients[0] } else { 1 };
            let shows = |variant: &Variant| {
                let fault = variant.faults.iter().find(|fault| fault.kind == needed)?;
                (variant.load.clients[0] >= clients).then_some(fault.at.as_nanos() as u64)
            };
            let (after, workers) = (shows(&start).unwrap(), start.load.workers.min(2));
            let chain = shrink(start, after, |variants| variants.iter().map(shows).collect());
            prop_assert!(chain.iter().all(|variant| shows(variant).is_some()));
            let end = chain.last().unwrap();
            prop_assert_eq!(&parse(&end.to_toml()), end);
            prop_assert_eq!((end.faults.len(), end.load.workers, end.load.clients[0]), (1, workers, clients));
            prop_assert!(end.duration < Duration::from_millis(600), "{:?}", end);
        }
    }

    #[test]
    fn a_flaw_that_needs_two_faults_is_found_and_written_to_mean_the_same(seed: u64, base in 0..BASES.len()) {
        let needs_both = |variant: &Variant, _| when(has(variant, "pause") && has(variant, "drop_reply"), &[Flaw::TwoHolders.into()]);
        let exploration = search(&options(BASES[base], seed), needs_both);
        let [finding] = exploration.findings.as_slice() else { panic!("{exploration:?}") };
        prop_assert_eq!((finding.variant.faults.len(), finding.reproduced), (2, 10));
        let file = finding.to_toml();
        prop_assert_eq!(&parse(&file), &finding.variant);
        prop_assert!(file.lines().count() < 60 && !file.contains("warmup"), "{}", file);
    }
}

#[test]
fn symptoms_of_one_cause_are_one_finding_and_another_cause_is_another() {
    use Flaw::{LossUntold, NoExpiry, ReleasedByAnother, TwoHolders};
    let rule = |variant: &Variant, _| {
        let shown = [
            ("pause", LossUntold),
            ("reset", TwoHolders),
            ("latency", ReleasedByAnother),
            ("crash", NoExpiry),
        ];
        shown
            .into_iter()
            .filter(|(kind, _)| has(variant, kind))
            .map(|(_, flaw)| flaw.into())
            .collect()
    };
    let findings = search(&options(BASES[0], 1), rule).findings;
    assert_eq!(
        Vec::from_iter(findings.iter().map(|finding| finding.diagnosis)),
        [ReleasedByAnother, NoExpiry].map(Diagnosis::Flaw)
    );
    assert_eq!(findings[0].also, [TwoHolders, LossUntold].map(Diagnosis::Flaw).into());
}

#[test]
fn what_every_lease_lock_does_is_a_finding_only_when_strict() {
    let rule = |variant: &Variant, _| when(has(variant, "pause"), &[Cause::LeaseRanOut.into()]);
    let lenient = search(&options(BASES[0], 1), rule);
    assert_eq!(lenient.verdict(), Verdict::Pass);
    assert_eq!(
        lenient.coverage.excused[&Cause::LeaseRanOut.into()],
        lenient.coverage.applied["pause"]
    );
    let strict = search(&Options { is_strict: true, ..options(BASES[0], 1) }, rule);
    assert_eq!(strict.findings[0].variant.faults[0].kind, FaultKind::Pause);
}

#[test]
fn an_invariant_that_the_scenario_tolerates_gives_no_finding() {
    let options = options("gate.tolerate = ['mutual_exclusion']", 1);
    assert_eq!(search(&options, |_, _| vec![Flaw::TwoHolders.into()]).verdict(), Verdict::Pass);
}

#[test]
fn a_flaw_seen_once_is_no_finding_and_no_pass_unless_a_busy_machine_could_fake_it() {
    let once =
        |diagnosis| search(&options(BASES[0], 1), move |_, trial| when(trial == 5, &[diagnosis]));
    assert_eq!(once(Flaw::TwoHolders.into()).verdict(), Verdict::Inconclusive);
    let timing = once(Flaw::DeadlineMissed.into());
    assert_eq!((timing.verdict(), timing.unconfirmed.len()), (Verdict::Pass, 1));
}

#[test]
fn a_search_in_which_no_trouble_lands_is_no_pass() {
    let mut options = options(BASES[0], 1);
    (options.bounds.kinds, options.bounds.spares_servers) = (["evict"].into(), true);
    assert_eq!(search(&options, |_, _| Vec::new()).verdict(), Verdict::Inconclusive);
}

#[test]
fn a_schedule_that_works_by_coincidence_gives_way_to_a_sturdy_one() {
    let rule = |variant: &Variant, _| {
        let is_lucky = variant.load.hold == Spread::Fixed(Duration::from_millis(300));
        when(
            (is_lucky && has(variant, "delay_reply")) || has(variant, "evict"),
            &[Flaw::TwoHolders.into()],
        )
    };
    let mut options = Options { stops_at_first: true, ..options(BASES[0], 1) };
    options.bounds.kinds = ["delay_reply"].into();
    assert!(!search(&options, rule).findings[0].is_reliable);
    options.bounds.kinds.insert("evict");
    assert!(has(&search(&options, rule).findings[0].variant, "evict"));
}

#[test]
fn a_trial_that_may_be_stuck_is_prolonged_and_gated_by_a_threshold() {
    let rule = |variant: &Variant, _| {
        when(has(variant, "crash") && variant.duration.as_secs() > 12, &[Flaw::Stuck.into()])
    };
    let exploration = search(&Options { stops_at_first: true, ..options(BASES[0], 1) }, rule);
    let (finding, file) = (&exploration.findings[0], exploration.findings[0].to_toml());
    assert!(exploration.coverage.prolonged > 0 && file.contains("stuck_max < 11.8s"), "{file}");
    assert_eq!(parse(&file), finding.variant);
}

#[test]
fn many_trials_crowd_a_worker_and_a_fleet_keeps_every_driver() {
    let trials = draw(&options(BASES[2], 1), 300);
    let is_crowd = |trial: &&Variant| {
        trial.load.clients[0] > 2
            && matches!(trial.load.hold, Spread::Fixed(hold) if hold.as_millis() < 20)
    };
    assert!(trials.iter().filter(is_crowd).count() > 50);
    assert!(trials.iter().all(|trial| trial.load.workers >= 3 && trial.lock.drivers.len() == 3));
}

#[test]
fn a_driver_that_can_poll_loses_wake_ups_too() {
    let mut options = options(BASES[2], 1);
    options.bounds.polls = true;
    let mut faults = draw(&options, 60).into_iter().flat_map(|trial| trial.faults);
    assert!(faults.any(|fault| fault.to_string().contains("notify")));
}

#[test]
fn trials_have_very_short_holds_uneven_fleets_frozen_waiters_and_single_links() {
    let trials = draw(&options(BASES[4], 1), 300);
    let has_fault = |words: &str| {
        trials.iter().flat_map(|trial| &trial.faults).any(|fault| fault.to_string().contains(words))
    };
    assert!(has_fault("pause waiter") && has_fault("holder/node:") && has_fault("worker:0/node:"));
    assert!(trials.iter().any(|trial| trial.load.hold == Spread::Fixed(Duration::ZERO)));
    assert!(trials.iter().any(|trial| trial.load.clients.len() > 1));
}
