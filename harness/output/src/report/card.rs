//! A variant at a glance: whether it stayed safe, what it cost, what struck and who held twice.

use lockstorm_model::gate::only_counts;
use lockstorm_model::invariant::Invariant;
use lockstorm_model::result::{Stance, VariantResult, Verdict};
use lockstorm_model::time::show_millis;
use maud::{Markup, html};

use super::app;
use super::words::{self, counted};
use crate::ranking::{self, Standing};
use crate::{advice, differences, periods, rows, terminal, terms};

const LISTED: usize = 2;
const FAULTS: usize = 4;
const SETTINGS: usize = 6;
/// A hand-off on a busy machine is shorter than this.
const OUTAGE_MS: f64 = 250.0;

/// `variants` are all of its scenario's. `panel` numbers its panel among theirs, if it has one.
pub fn render(
    variant: &VariantResult,
    variants: &[VariantResult],
    panel: Option<usize>,
    is_winner: bool,
) -> Markup {
    let figures = &variant.figures;
    let wait = figures.wait_ms;
    let settings = differences::assignments(variant, &differences::keys(variants));
    let faults = variant.faults.iter().enumerate();
    // An app's story tells of its faults.
    let struck: Vec<_> = faults
        .filter(|_| variant.app.is_none())
        .filter_map(|(index, fault)| Some((index, fault, fault.occurrences.first()?)))
        .collect();
    let first = variant.evidence.iter().find(|found| found.invariant == Invariant::MutualExclusion);
    html! {
        article.card.winner[is_winner] {
            header {
                h3 {
                    @if let Some(panel) = panel { span.swatch data-panel=(panel) {} }
                    (words::name(&variant.name))
                }
                @if is_winner { span.crown { "Winner" } }
                span.gate { "gate " (words::badge(variant.verdict, variant.violation_count())) }
                @if !settings.is_empty() {
                    p.settings {
                        @for setting in settings.iter().take(SETTINGS) { code { bdi { (words::clip_name(setting)) } } " " }
                        @if settings.len() > SETTINGS { "and " (settings.len() - SETTINGS) " more" }
                    }
                }
            }
            (safety(variant, ranking::standing(variant, variants)))
            dl {
                @if variant.setting.is_some() {
                    @for (label, value) in [
                        (if figures.jobs.is_some() { "jobs a second" } else { "locks a second" }, Some(rows::rate(figures.throughput))),
                        ("median wait", wait.map(|wait| show_millis(wait.p50))),
                        ("longest wait", wait.map(|wait| show_millis(wait.max))),
                        ("fairness (1\u{a0}is\u{a0}even)", figures.fairness.map(|fairness| format!("{fairness:.2}"))),
                    ].into_iter().filter(|(_, value)| value.is_some() || variant.app.is_none()) {
                        div { dt { (label) } dd { (value.as_deref().unwrap_or("-")) } }
                    }
                }
            }
            ul.story {
                @for &(index, fault, occurrence) in struck.iter().take(FAULTS) {
                    li.struck {
                        b { (periods::fault_name(variant, index)) } " struck " (words::strike(variant, occurrence))
                        @if fault.occurrences.len() > 1 {
                            ", and " (counted(fault.occurrences.len() as u64 - 1, "more time"))
                        }
                        "."
                        @if let Some(recovery) = fault.recovery_ms {
                            " Recovered in " (show_millis(recovery)) "."
                        }
                    }
                }
                @if struck.len() > FAULTS {
                    li.struck { (counted((struck.len() - FAULTS) as u64, "more fault")) " struck." }
                }
                @if let Some(stuck) = figures.stuck_max_ms.filter(|&stuck| stuck >= OUTAGE_MS) {
                    li.struck {
                        b { "Nobody got the lock for " (show_millis(stuck)) }
                        ", though it was wanted and had no holder."
                    }
                }
                @if let Some(app) = &variant.app {
                    (app::story(variant, app, panel))
                } @else if let Some(violation) = first.or(variant.evidence.first()) {
                    li.broke {
                        (violation.lines.join(" ")) " Why: " (violation.cause.explanation()) ". "
                        @if let Some(panel) = panel {
                            (words::timeline_link(panel, violation.invariant))
                        }
                    }
                }
                @for remedy in variant.remedies.iter().take(LISTED) {
                    li.remedy {
                        b { "What to change: " } (words::reason(&remedy.advice))
                        @if let Some(flags) = advice::flags(&remedy.set) { " Try " code { bdi { (flags) } } }
                    }
                }
                @for remark in remarks(variant) { li { (words::reason(&remark)) } }
            }
        }
    }
}

/// The sentences that end a card. What they have in backticks is shown as code.
fn remarks(variant: &VariantResult) -> Vec<String> {
    // The lines on safety already say how often each invariant was violated.
    let reasons = variant.reasons.iter().filter(|reason| !only_counts(reason));
    let mut remarks: Vec<String> = reasons.take(LISTED).cloned().collect();
    remarks.extend(terminal::caveats(variant));
    remarks
}

fn safety(variant: &VariantResult, standing: Standing) -> Markup {
    html! {
        ul.safety {
            @for broken in variant.invariants.iter().filter(|invariant| invariant.count > 0) {
                li {
                    span.bad { (terms::broken(broken.name, variant)) }
                    small {
                        " " (words::times(broken.count))
                        @match broken.stance {
                            Stance::Required => {}
                            Stance::ExpectViolated => ", as expected",
                            Stance::Tolerated => ", tolerated",
                        }
                    }
                }
            }
            @if standing == Standing::Fenced {
                li { span.good { "The fenced resource " (terms::kept(Invariant::NoLostUpdate, variant)) } }
            }
            @if standing == Standing::Safe && variant.app.is_some() {
                li { span.good { "The app " (variant.chief_invariant().kept()) } }
            } @else if variant.violation_count() == 0 {
                li {
                    @if variant.verdict == Verdict::Inconclusive {
                        span.notable { "Too little evidence" }
                    } @else if let Some(reservation) = ranking::reservation(variant) {
                        span.notable { (reservation) }
                    } @else if standing == Standing::LongerTtl {
                        span.notable { "No violation, but its ttl was not tested to its end" }
                    } @else {
                        span.good { "Stayed safe" (ranking::scope(variant)) }
                        small { " in " (counted(variant.figures.acquired, "hold")) }
                    }
                }
            }
        }
    }
}
