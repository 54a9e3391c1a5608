//! The plain words that several parts of the report share.

use lockstorm_model::result::{Occurrence, Untested, VariantResult, Verdict};
use lockstorm_model::time::seconds;
use maud::{Markup, html};

use crate::rows::{self, Cell, Row, Tone};

const NAME_CHARACTERS: usize = 160;
pub const SENTENCE_CHARACTERS: usize = 600;
const LISTED: usize = 3;
const FIRST_FEW: usize = 20;

/// Why a variant that broke no invariant is not called safe all the same.
pub fn reservation(variant: &VariantResult) -> Option<&'static str> {
    if !variant.tested_exclusion() {
        return Some("Exclusion was not tested");
    }
    (variant.figures.starved > 0).then_some("Clients were starved")
}

/// What must follow "stayed safe", if anything.
pub fn scope(variant: &VariantResult) -> &'static str {
    if variant.left_untested(Untested::BETWEEN_PROCESSES) { " within one process" } else { "" }
}

pub fn times(count: u64) -> String {
    if count == 1 { "once".into() } else { counted(count, "time") }
}

pub fn violations(variant: &VariantResult) -> u64 {
    variant.violations.values().sum()
}

pub fn clip(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// One of the gate's sentences, with what it has in backticks as code.
pub fn reason(text: &str) -> Markup {
    html! {
        @for (index, part) in clip(text, SENTENCE_CHARACTERS).split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

/// Isolated, so that right-to-left text in a name cannot reorder the sentence around it.
pub fn name(name: &str) -> Markup {
    html! { bdi.name { (clip(name, NAME_CHARACTERS)) } }
}

/// Such as "a, b, c and 4 more".
pub fn list(items: impl ExactSizeIterator<Item = Markup>) -> Markup {
    let more = items.len().saturating_sub(LISTED);
    let mut items: Vec<Markup> = items.take(LISTED).collect();
    items.extend((more > 0).then(|| html! { (rows::count(more as u64)) " more" }));
    html! {
        @for (index, item) in items.iter().enumerate() {
            @if index > 0 { (if index + 1 == items.len() { " and " } else { ", " }) }
            (item)
        }
    }
}

pub fn first_few<T>(items: &[T], render: impl Fn(&T) -> Markup) -> Markup {
    html! {
        @for item in items.iter().take(FIRST_FEW) { (render(item)) }
        @if items.len() > FIRST_FEW { p.note { (items.len() - FIRST_FEW) " more are in result.json." } }
    }
}

pub fn names(variants: &[&VariantResult]) -> Markup {
    list(variants.iter().map(|variant| name(&variant.name)))
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", rows::count(count), if count == 1 { "" } else { "s" })
}

/// Such as "worker 1 from 0.200 s to 1.700 s".
pub fn strike(variant: &VariantResult, occurrence: &Occurrence) -> Markup {
    let zero = variant.setting.as_ref().map_or(0, |setting| setting.measured_from_ns);
    let moment =
        |at| format!("{:.3}\u{a0}s", seconds(at) - seconds(zero)).replace("-0.000", "0.000");
    let (noun, struck) = match occurrence.workers.as_slice() {
        [] => ("node", occurrence.nodes.as_slice()),
        workers => ("worker", workers),
    };
    let from = moment(occurrence.from_ns);
    html! {
        @if !struck.is_empty() {
            (noun) @if struck.len() > 1 { "s" } " "
            (list(struck.iter().map(|number| html! { (number) }))) " "
        }
        @match occurrence.until_ns.map(moment).filter(|until| *until != from) {
            Some(until) => { "from " (from) " to " (until) }
            None => { "at " (from) }
        }
    }
}

pub fn class(tone: Tone) -> Option<&'static str> {
    match tone {
        Tone::Plain => None,
        Tone::Good => Some("good"),
        Tone::Notable => Some("notable"),
        Tone::Bad => Some("bad"),
    }
}

pub fn cell(cell: &Cell) -> Markup {
    html! { td class=[class(cell.tone)] { (cell.text) } }
}

pub fn row(row: &Row) -> Markup {
    html! { tr { th scope="row" { (row.label) } @for each in &row.cells { (cell(each)) } } }
}

pub fn badge(verdict: Verdict) -> Markup {
    let cell = rows::verdict(verdict);
    html! { span.badge.(class(cell.tone).unwrap_or_default()) { (cell.text) } }
}
