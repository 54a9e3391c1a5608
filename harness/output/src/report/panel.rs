//! One variant's panel: a place for its timeline, then its causes, faults, gate and settings.

use lockstorm_model::history::Header;
use lockstorm_model::invariant::Invariant;
use lockstorm_model::result::{FaultResult, VariantResult};
use lockstorm_model::time::show_millis;
use maud::{Markup, html};

use super::timeline::{OCCURRENCES, shown_violations};
use super::words::{self, SENTENCE_CHARACTERS, clip, counted, first_few};
use super::{app, table};
use crate::rows::count;
use crate::sentence::Sentence;
use crate::{periods, terms};

const SETTINGS_CHARACTERS: usize = 6_000;
const PERIODS: usize = 41;

pub fn render(result: &VariantResult, header: &Header) -> Markup {
    let (shown, all) = (shown_violations(result).count() as u64, result.violation_count());
    let occurrences: usize = result.faults.iter().map(|fault| fault.occurrences.len()).sum();
    let drivers = result.setting.iter().flat_map(|setting| &setting.drivers);
    let drivers: Vec<_> =
        drivers.map(|driver| format!("{} {}", driver.name, driver.version)).collect();
    html! {
        @if let Some(repeated) = &result.repeated {
            p.repetition {
                b { "Repetition " (repeated.shown_repetition) " of " (repeated.repetitions.len()) }
                ", the first with the worst outcome. Counts of violations are over all repetitions."
            }
        }
        .timeline {}
        @if shown > 0 { .violations {} }
        .caption {}
        @if occurrences > OCCURRENCES {
            p.note {
                "The first " (OCCURRENCES) " of " (counted(occurrences as u64, "strike")) " are shaded."
            }
        }
        @if all > 0 {
            h4 { (counted(all, "violation")) }
            (causes(result))
            @if shown < all {
                p.note {
                    (shown) " are listed: up to the first hundred on this timeline, and the first of "
                    "each invariant. A red strip marks where it has more."
                }
            }
        }
        @if !result.faults.is_empty() {
            h4 { "Before, during and after each fault" }
            (first_few(&result.faults, |fault| strikes(result, fault)))
            @if !result.periods.is_empty() { (period_table(result)) }
        }
        @if result.app.is_some() { (app::details(result)) }
        @if !result.server_changes.is_empty() {
            h4 { "What the servers did" }
            (first_few(&result.server_changes, |text| html! { p { (clip(text, SENTENCE_CHARACTERS)) } }))
        }
        @if !result.reasons.is_empty() || !result.thresholds.is_empty() {
            h4 { "Gate" }
            (first_few(&result.reasons, |reason| html! { p { (words::reason(reason)) } }))
            (first_few(&result.thresholds, |threshold| html! {
                p.threshold {
                    @match threshold.met {
                        Some(true) => span.good { "met" },
                        Some(false) => span.bad { "missed" },
                        None => span.notable { "too few samples" },
                    }
                    " " code { (clip(&threshold.threshold, SENTENCE_CHARACTERS)) }
                }
            }))
        }
        @if !result.messages.is_empty() {
            h4 { "Errors that clients met" }
            (first_few(&result.messages, |text| html! {
                p { code { (clip(text, SENTENCE_CHARACTERS)) } }
            }))
        }
        details {
            summary {
                "Settings · " (words::list(drivers.iter().map(|driver| Sentence::name(driver))))
                " on " (words::name(&header.server))
            }
            pre tabindex="0" { (clip(&header.variant, SETTINGS_CHARACTERS)) }
        }
    }
}

fn causes(result: &VariantResult) -> Markup {
    html! {
        ul.causes {
            @for invariant in &result.invariants {
                @for (cause, times) in &invariant.causes {
                    li {
                        b { (count(*times)) " × " } (terms::broken(invariant.name, result)) " (" code { (invariant.name) } ")"
                        @if invariant.name != Invariant::Verified { ": " (cause.explanation()) }
                    }
                }
            }
        }
    }
}

fn strikes(result: &VariantResult, fault: &FaultResult) -> Markup {
    html! {
        p {
            code { (fault.description) } " "
            @match fault.occurrences.as_slice() {
                [] => "never fired.",
                [only] => { "struck " (words::strike(result, only)) "." }
                all @ [first, ..] => {
                    "struck " (counted(all.len() as u64, "time")) ", first " (words::strike(result, first)) "."
                }
            }
            @if let Some(recovery) = fault.recovery_ms {
                " " b { "Recovered in " (show_millis(recovery)) ":" }
                " from its end until a client that it affected acquired again."
            } @else if fault.after.is_some() {
                " " b { "No recovery seen:" } " the run ended before a client that it affected acquired again."
            }
        }
    }
}

fn period_table(result: &VariantResult) -> Markup {
    let rows: Vec<_> =
        result.periods.iter().take(PERIODS).map(|one| periods::row(result, one)).collect();
    let meaning = |name: &str| match name {
        "refused" if result.figures.jobs.is_some() => {
            Some("Jobs that ended with a status of 3xx or 4xx".into())
        }
        _ => terms::meaning(name, std::slice::from_ref(result)),
    };
    let columns = periods::COLUMNS.map(|name| {
        if name == "acquired" && result.figures.jobs.is_some() { "succeeded" } else { name }
    });
    html! {
        .periods {
            (table::render(&columns, &rows, &meaning, table::NAMES))
        }
        p.note {
            "A period starts whenever a fault starts or ends. An attempt counts where it was answered."
            @if result.periods.len() > PERIODS { " " (result.periods.len() - PERIODS) " more are in result.json." }
        }
    }
}
