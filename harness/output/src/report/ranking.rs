//! Says which variant won, if the evidence shows one. Only those that passed their gate with no
//! violation compete, and a lead counts only if it is large and has enough samples behind it. One
//! whose exclusion was not tested may lead on speed, but is never safe and never wins.

use lockstorm_model::result::{Figures, Quantiles, VariantResult, Verdict};
use lockstorm_model::scenario::FaultKind;
use lockstorm_model::time::show_millis;
use maud::{Markup, html};

use super::words::{self, name, names, violations};
use crate::rows;

/// Counts must differ by this many standard deviations.
const DEVIATIONS: f64 = 3.0;
/// Two runs of one variant can differ by less than these.
const THROUGHPUT_FACTOR: f64 = 1.2;
const WAIT_FACTOR: f64 = 1.5;
const WAIT_GAP_MS: f64 = 1.0;
const UNSERVED_GAP: f64 = 0.05;
const MEDIAN_SAMPLES: u64 = 30;
/// Ten samples beyond the 99th percentile.
const TAIL_SAMPLES: u64 = 1_000;

pub struct Ranking<'a> {
    pub winner: Option<&'a VariantResult>,
    pub headline: Markup,
    pub sentences: Vec<Markup>,
}

struct Measure {
    /// Follows the leader's name.
    lead: &'static str,
    /// Its name among the intervals of repeated runs, if it has one.
    interval: Option<&'static str>,
    /// Lower is better.
    cost: fn(&Figures) -> f64,
    is_clear: fn(better: &Figures, worse: &Figures) -> bool,
    show: fn(&Figures) -> String,
}

const MEASURES: [Measure; 4] = [
    Measure {
        lead: "has the highest throughput",
        interval: Some("throughput"),
        cost: |figures| -figures.throughput,
        is_clear: |better, worse| {
            let variance = |side: &Figures| side.throughput.powi(2) / side.acquired.max(1) as f64;
            let noise = (variance(better) + variance(worse)).sqrt();
            better.throughput >= worse.throughput * THROUGHPUT_FACTOR
                && better.throughput - worse.throughput > DEVIATIONS * noise
        },
        show: |figures| format!("{}/s", rows::rate(figures.throughput)),
    },
    Measure {
        lead: "has the shortest median wait",
        interval: Some("wait_p50"),
        cost: |figures| wait(figures, |wait| wait.p50),
        is_clear: |better, worse| waits_less(better, worse, MEDIAN_SAMPLES, |wait| wait.p50),
        show: |figures| show_millis(wait(figures, |wait| wait.p50)),
    },
    Measure {
        lead: "has the shortest p99 wait",
        interval: Some("wait_p99"),
        cost: |figures| wait(figures, |wait| wait.p99),
        is_clear: |better, worse| waits_less(better, worse, TAIL_SAMPLES, |wait| wait.p99),
        show: |figures| show_millis(wait(figures, |wait| wait.p99)),
    },
    Measure {
        lead: "turns the fewest attempts away",
        interval: None,
        cost: unserved,
        is_clear: |better, worse| {
            let variance = |side| unserved(side) * (1.0 - unserved(side)) / offered(side);
            let gap = unserved(worse) - unserved(better);
            gap >= UNSERVED_GAP
                && offered(better).min(offered(worse)) >= MEDIAN_SAMPLES as f64
                && gap > DEVIATIONS * (variance(better) + variance(worse)).sqrt()
        },
        show: |figures| format!("{:.1}%", unserved(figures) * 100.0),
    },
];

impl Measure {
    /// With repetitions, their confidence intervals must be apart as well.
    fn beats(&self, better: &VariantResult, worse: &VariantResult) -> bool {
        let interval = |side: &VariantResult| {
            side.repeated
                .as_ref()?
                .intervals
                .get(self.interval?)
                .map(|range| (range.low, range.high))
        };
        let are_apart = |(one, other): ((f64, f64), (f64, f64))| one.1 < other.0 || other.1 < one.0;
        (self.is_clear)(&better.figures, &worse.figures)
            && interval(better).zip(interval(worse)).is_none_or(are_apart)
    }
}

fn wait(figures: &Figures, pick: fn(Quantiles) -> f64) -> f64 {
    figures.wait_ms.map_or(f64::INFINITY, pick)
}

fn waits_less(better: &Figures, worse: &Figures, samples: u64, pick: fn(Quantiles) -> f64) -> bool {
    let (short, long) = (wait(better, pick), wait(worse, pick));
    better.attempts.min(worse.attempts) >= samples
        && long >= short * WAIT_FACTOR
        && long - short >= WAIT_GAP_MS
}

fn offered(figures: &Figures) -> f64 {
    (figures.attempts - figures.cancelled + figures.dropped).max(1) as f64
}

/// The share of arrivals that were refused, failed or were dropped.
fn unserved(figures: &Figures) -> f64 {
    1.0 - figures.acquired as f64 / offered(figures)
}

pub fn rank(variants: &[VariantResult]) -> Ranking<'_> {
    let (unsafe_ones, clean): (Vec<_>, Vec<_>) =
        variants.iter().partition(|variant| violations(variant) > 0);
    let with = |verdict| -> Vec<&VariantResult> {
        clean.iter().copied().filter(|variant| variant.verdict == verdict).collect()
    };
    let (passed, failed, unknown) =
        (with(Verdict::Pass), with(Verdict::Fail), with(Verdict::Inconclusive));
    let (safe, doubted): (Vec<_>, Vec<_>) =
        passed.iter().partition(|variant| words::reservation(variant).is_none());
    let (starving, untested): (Vec<_>, Vec<_>) =
        doubted.into_iter().partition(|variant: &&VariantResult| variant.tested_exclusion());
    let plain = |headline| Ranking { winner: None, headline, sentences: Vec::new() };

    let mut ranking = match (variants, passed.as_slice()) {
        ([only], _) if violations(only) > 0 => {
            return plain(html! { "The lock did not stay safe" });
        }
        ([only], _) if unknown.is_empty() && words::reservation(only).is_some() => {
            return plain(html! { (words::reservation(only).unwrap_or_default()) });
        }
        ([_], [only]) => return plain(html! { "The lock stayed safe" (words::scope(only)) }),
        ([_], _) if unknown.is_empty() => return plain(html! { "Safe, but it missed its gate" }),
        _ if unknown.len() == variants.len() => {
            return plain(html! { "There is too little evidence to tell" });
        }
        _ if unsafe_ones.len() == variants.len() => {
            let exception = least_broken(variants).unwrap_or_default();
            return plain(html! { "No variant stayed safe" (exception) });
        }
        (_, [] | [_]) if safe.is_empty() => {
            plain(html! { "No winner: none passed its gate and stayed safe" })
        }
        (_, [only]) if !unknown.is_empty() => {
            plain(html! { (name(&only.name)) " stayed safe, but the comparison is incomplete" })
        }
        (_, &[only]) => {
            let feat = if failed.is_empty() { "stayed safe" } else { "passed and stayed safe" };
            let headline =
                html! { (name(&only.name)) " wins: it alone " (feat) (words::scope(only)) };
            Ranking { winner: Some(only), ..plain(headline) }
        }
        // libfaketime slows a server down, so a lead over it would be no merit of the lock's.
        _ if passed.iter().any(|variant| has_fake_clock(variant) != has_fake_clock(passed[0])) => {
            Ranking {
                sentences: vec![html! {
                    (names(&passed)) " passed. A " code { "clock_jump" } " needs a faked clock, "
                    "which slows a server down, so their speeds cannot be compared."
                }],
                ..plain(html! { "No winner: only some ran on a faked clock" })
            }
        }
        _ => race(&passed, &safe, unknown.is_empty()),
    };
    let mut leave_out = |variants: &[&VariantResult], reason: &str| {
        ranking
            .sentences
            .extend((!variants.is_empty()).then(|| html! { (names(variants)) (reason) }));
    };
    leave_out(&unsafe_ones, " broke an invariant, which no speed makes up for.");
    leave_out(&untested, " did not test exclusion.");
    leave_out(&starving, " starved clients.");
    leave_out(&failed, " missed the gate.");
    leave_out(&unknown, " left too little evidence to compare.");
    ranking
}

fn has_fake_clock(variant: &VariantResult) -> bool {
    variant.faults.iter().any(|fault| fault.kind == FaultKind::ClockJump { by_ms: 0 }.name())
}

fn race<'a>(
    passed: &[&'a VariantResult],
    safe: &[&VariantResult],
    is_complete: bool,
) -> Ranking<'a> {
    let (mut leaders, mut sentences) = (Vec::new(), Vec::new());
    for measure @ Measure { lead, cost, show, .. } in &MEASURES {
        let mut order = passed.to_vec();
        order.sort_by(|left, right| cost(&left.figures).total_cmp(&cost(&right.figures)));
        let (best, next) = (order[0], order[1]);
        if order[1..].iter().all(|other| measure.beats(best, other)) {
            leaders.push(best);
            sentences.push(html! {
                (name(&best.name)) " " (lead) ": " (show(&best.figures)) " against "
                (show(&next.figures)) " for " (name(&next.name)) "."
            });
        }
    }
    let is_beaten = |variant: &VariantResult| {
        let beats =
            |other: &&VariantResult| MEASURES.iter().any(|measure| measure.beats(other, variant));
        passed.iter().any(beats)
    };
    let unbeaten: Vec<_> = passed.iter().copied().filter(|variant| !is_beaten(variant)).collect();
    let winner = leaders.into_iter().find(|leader| !is_beaten(leader));
    let headline = match (winner, unbeaten.len()) {
        (Some(leader), _) if !leader.tested_exclusion() => {
            html! { (name(&leader.name)) " leads on speed, but its exclusion was not tested" }
        }
        (Some(leader), _) if leader.figures.starved > 0 => {
            html! { (name(&leader.name)) " leads on speed, but starved clients" }
        }
        (Some(winner), _) if is_complete => html! { (name(&winner.name)) " wins" },
        (Some(winner), _) => {
            html! { (name(&winner.name)) " leads, but the comparison is incomplete" }
        }
        (None, 0) => html! { "No outright winner: it is a trade-off" },
        (None, 1) => html! { "No clear winner" },
        (None, _) => html! { "Too close to call between " (names(&unbeaten)) },
    };
    if sentences.is_empty() {
        sentences.push(html! {
            "No variant leads all the others by more than these samples can tell from chance. "
            "A longer " code { "duration" } " or " code { "--repeat" } " may separate them."
        });
    }
    if let Some(scope) = safe.iter().map(|variant| words::scope(variant)).max() {
        sentences.insert(0, html! { (names(safe)) " stayed safe" (scope) "." });
    }
    let winner = winner.filter(|leader| is_complete && words::reservation(leader).is_none());
    Ranking { winner, headline, sentences }
}

/// Names a variant that kept an invariant which all the others broke.
fn least_broken(variants: &[VariantResult]) -> Option<Markup> {
    variants.iter().find_map(|variant| {
        let others = || variants.iter().filter(|other| other.name != variant.name);
        let (kept, _) = variant.violations.iter().find(|&(invariant, &count)| {
            count == 0
                && variant.verdict != Verdict::Inconclusive
                && others().all(|other| other.violations.get(invariant) > Some(&0))
        })?;
        Some(html! { ", but " (name(&variant.name)) " " (kept.kept()) })
    })
}
