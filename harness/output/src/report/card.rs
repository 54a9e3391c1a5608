//! A variant at a glance: whether it stayed safe, what it cost, what struck and who held twice.

use lockstorm_model::invariant::Invariant;
use lockstorm_model::result::{Stance, VariantResult, Verdict};
use lockstorm_model::time::show_millis;
use maud::{Markup, html};

use super::words::{self, counted};
use crate::{rows, terminal};

const LISTED: usize = 2;

/// `panel` numbers its panel within the scenario, if it has one.
pub fn render(variant: &VariantResult, panel: Option<usize>, is_winner: bool) -> Markup {
    let figures = &variant.figures;
    let wait = figures.wait_ms;
    let struck =
        variant.faults.iter().filter_map(|fault| Some((fault, fault.occurrences.first()?)));
    // The lines on safety already say how often each invariant was violated.
    let is_count = |reason: &str| reason.contains(" was violated ") && !reason.contains("stalled");
    let reasons = variant.reasons.iter().filter(|reason| !is_count(reason));
    let first = variant.evidence.iter().find(|found| found.invariant == Invariant::MutualExclusion);
    html! {
        article.card.winner[is_winner] {
            header {
                h3 {
                    @if let Some(panel) = panel { span.swatch data-panel=(panel) {} }
                    (words::name(&variant.name))
                }
                @if is_winner { span.crown { "Winner" } }
                span.gate { "gate " (words::badge(variant.verdict)) }
            }
            (safety(variant))
            dl {
                @if variant.setting.is_some() {
                    @for (label, value) in [
                        ("acquired/s", Some(rows::rate(figures.throughput))),
                        ("median wait", wait.map(|wait| show_millis(wait.p50))),
                        ("longest wait", wait.map(|wait| show_millis(wait.max))),
                        ("fairness", figures.fairness.map(|fairness| format!("{fairness:.2}"))),
                    ] {
                        div { dt { (label) } dd { (value.as_deref().unwrap_or("-")) } }
                    }
                }
            }
            ul.story {
                @for (fault, occurrence) in struck.take(LISTED) {
                    li.struck {
                        b { (fault.kind) } " struck " (words::strike(variant, occurrence))
                        @if fault.occurrences.len() > 1 {
                            ", and " (counted(fault.occurrences.len() as u64 - 1, "more time"))
                        }
                        "."
                        @if let Some(recovery) = fault.recovery_ms {
                            " Recovered in " (show_millis(recovery)) "."
                        }
                    }
                }
                @if let Some(violation) = first.or(variant.evidence.first()) {
                    li.broke {
                        (violation.lines.join(" ")) " Why: " (violation.cause.explanation()) ". "
                        @if let Some(panel) = panel {
                            button.link type="button" data-panel=(panel) data-invariant=(violation.invariant) {
                                "Show on the timeline"
                            }
                        }
                    }
                }
                @for reason in reasons.take(LISTED) {
                    li { (words::reason(reason)) }
                }
                @for caveat in terminal::caveats(variant) { li { (words::reason(&caveat)) } }
            }
        }
    }
}

fn safety(variant: &VariantResult) -> Markup {
    html! {
        ul.safety {
            @for broken in variant.invariants.iter().filter(|invariant| invariant.count > 0) {
                li {
                    span.bad { (broken.name.headline()) }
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
            @if words::violations(variant) == 0 {
                li {
                    @if variant.verdict == Verdict::Inconclusive {
                        span.notable { "Too little evidence" }
                    } @else if let Some(reservation) = words::reservation(variant) {
                        span.notable { (reservation) }
                    } @else {
                        span.good { "Stayed safe" (words::scope(variant)) }
                        small { " in " (counted(variant.figures.acquired, "hold")) }
                    }
                }
            }
        }
    }
}
