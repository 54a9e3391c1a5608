//! One variant's panel: a place for its timeline, then its causes, faults, gate and settings.

use lockstorm_model::history::Header;
use lockstorm_model::result::{FaultResult, PhaseFigures, VariantResult};
use lockstorm_model::time::show_millis;
use maud::{Markup, html};

use super::timeline::{OCCURRENCES, shown_violations};
use super::words::{self, SENTENCE_CHARACTERS, clip, counted, first_few};
use crate::rows::{count, rate};

const SETTINGS_CHARACTERS: usize = 6_000;

pub fn render(result: &VariantResult, header: &Header) -> Markup {
    let (shown, all) = (shown_violations(result).count() as u64, words::violations(result));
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
        @if occurrences > OCCURRENCES {
            p.note {
                "The first " (OCCURRENCES) " of " (counted(occurrences as u64, "strike")) " are shaded."
            }
        }
        @if all > 0 {
            h4 { (counted(all, "violation")) }
            (causes(result))
            @if shown > 0 { .violations {} }
            @if shown < all {
                p.note {
                    (shown) " are listed: up to the first hundred on this timeline, and the first of "
                    "each invariant. A red strip marks where it has more."
                }
            }
        }
        @if !result.faults.is_empty() {
            h4 { "Before, during and after each fault" }
            (first_few(&result.faults, |fault| course(result, fault)))
        }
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
                        None => span.notable { "no samples" },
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
                "Settings · " (words::list(drivers.iter().map(|driver| words::name(driver))))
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
                        b { (count(*times)) " × " } code { (invariant.name) } ": " (cause.explanation())
                    }
                }
            }
        }
    }
}

fn course(result: &VariantResult, fault: &FaultResult) -> Markup {
    let phases = [("Before", &fault.before), ("During", &fault.during), ("After", &fault.after)];
    let phases: Vec<(&str, &PhaseFigures)> =
        phases.iter().filter_map(|(name, phase)| Some((*name, phase.as_ref()?))).collect();
    let highest =
        phases.iter().map(|(_, phase)| phase.throughput).fold(f64::MIN_POSITIVE, f64::max);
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
                " " b { "Recovered in " (show_millis(recovery)) "." }
            } @else if fault.after.is_some() {
                " " b { "No recovery seen:" } " the run ended before a client that it affected acquired again."
            }
        }
        .scroll tabindex="0" {
            table.phases {
                thead { tr {
                    td {}
                    @for label in ["throughput", "lasted", "acquired", "refused", "errors", "wait p50", "wait p99", "wait max"] {
                        th scope="col" { (label) }
                    }
                } }
                tbody { @for (name, phase) in phases { tr {
                    th scope="row" { (name) }
                    td {
                        (rate(phase.throughput)) "/s"
                        span.meter {
                            span style={ "width:" ((phase.throughput / highest * 100.0).round()) "%" } {}
                        }
                    }
                    td { (show_millis(phase.duration_s * 1e3)) }
                    @for number in [phase.acquired, phase.refused, phase.errors] {
                        td { (count(number)) }
                    }
                    @match phase.wait_ms {
                        Some(wait) => @for value in [wait.p50, wait.p99, wait.max] { td { (show_millis(value)) } },
                        None => @for _ in 0..3 { td { "-" } },
                    }
                } } }
            }
        }
    }
}
