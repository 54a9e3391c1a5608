//! The section of a watch: what was found, the families of locks, and each violation.

use lockstorm_model::result::{LockFamily, ScenarioResult, Status, VariantResult};
use lockstorm_model::time::show_millis;
use maud::{Markup, html};

use super::table;
use super::words::{self, SENTENCE_CHARACTERS, clip, counted, first_few};
use crate::rows::{self, Row};
use crate::{locks, terminal};

pub fn render(
    number: usize,
    scenario: &ScenarioResult,
    variant: &VariantResult,
    families: &[LockFamily],
) -> Markup {
    let sentence =
        |text: &String| html! { p.finding { bdi { (clip(text, SENTENCE_CHARACTERS)) } } };
    let (figures, risks, gaps) = (&variant.figures, locks::risks(families), locks::gaps(variant));
    html! {
        section.scenario id={ "scenario-" (number) } {
            p.eyebrow { (words::name(&scenario.name)) }
            h2 { (headline(variant)) }
            p.lead {
                (counted(figures.acquired, "grant")) " and " (counted(figures.refused, "refusal"))
                " in " (show_millis(figures.duration_s * 1e3)) ". "
                "A server's traffic cannot show whether work overlapped."
            }
            @for reason in variant.reasons.iter().chain(&terminal::caveats(variant)) {
                p.note { (words::reason(reason)) }
            }
            @if !families.is_empty() {
                (table("Families of locks", &locks::FAMILY_COLUMNS, &locks::families(families)))
                (leases(families))
                (table("Hottest names", &locks::KEY_COLUMNS, &locks::hottest(families)))
            }
            @if !variant.evidence.is_empty() {
                .heading { h3 { (counted(variant.violation_count(), "violation")) } }
                (first_few(&variant.evidence, |found| sentence(&found.lines.join(" "))))
            }
            @for (title, lines) in [("Risks", &risks), ("Gaps", &gaps)] {
                @if !lines.is_empty() { .heading { h3 { (title) } } (first_few(lines, sentence)) }
            }
        }
    }
}

fn headline(variant: &VariantResult) -> String {
    let with = |status| variant.invariants.iter().find(|one| one.status == status);
    match (with(Status::Violated), with(Status::Held)) {
        (Some(broken), _) => format!("{} {}", broken.name.headline(), words::times(broken.count)),
        (_, Some(held)) => format!("The holders that were seen {}", held.name.kept()),
        _ if variant.figures.attempts == 0 => "No lock was seen".into(),
        _ => "A late holder could not have been seen".into(),
    }
}

/// How much of its ttl each family's longest holds take.
fn leases(families: &[LockFamily]) -> Markup {
    let share = |family: &LockFamily| Some(family.hold_ms?.p99 / family.ttl_ms? * 100.0);
    let unrenewed = families.iter().filter(|family| family.renewals == 0);
    let shares: Vec<_> = unrenewed.filter_map(|family| Some((family, share(family)?))).collect();
    html! {
        @if !shares.is_empty() {
            .heading { h3 { "Hold p99 against the ttl, where leases are not renewed" } }
            table.leases { tbody { @for (family, share) in shares { tr {
                th scope="row" { (words::name(&family.pattern)) }
                td {
                    (rows::rate(share)) "%"
                    span.meter { span style={ "width:" (share.min(100.0).round()) "%" } {} }
                }
            } } } }
        }
    }
}

fn table(title: &str, columns: &[&str], rows: &[Row]) -> Markup {
    html! {
        .heading { h3 { (title) } }
        (table::render(columns, rows, table::NAMES, table::NAMES))
    }
}
