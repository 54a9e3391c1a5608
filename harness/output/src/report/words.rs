//! The plain words that several parts of the report share.

use lockstorm_model::invariant::Invariant;
use lockstorm_model::result::{Occurrence, VariantResult, Verdict};
use lockstorm_model::time::seconds;
use maud::{Markup, html};

use crate::rows::{self, Tone};
use crate::sentence::{Piece, Sentence};

const NAME_CHARACTERS: usize = 160;
pub const SENTENCE_CHARACTERS: usize = 600;
const FIRST_FEW: usize = 20;

pub fn times(count: u64) -> String {
    if count == 1 { "once".into() } else { counted(count, "time") }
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
    html! { bdi.name { (clip_name(name)) } }
}

pub fn clip_name(name: &str) -> String {
    clip(name, NAME_CHARACTERS)
}

pub fn sentence(sentence: &Sentence) -> Markup {
    html! {
        @for piece in &sentence.0 {
            @match piece {
                Piece::Words(words) => (words),
                Piece::Name(text) => {
                    @let [open, close] = Piece::quotes(text);
                    (open) (name(text)) (close)
                }
                Piece::Code(text) => code { bdi { (clip_name(text)) } },
            }
        }
    }
}

pub fn list(items: impl IntoIterator<Item = Sentence>) -> Markup {
    sentence(&Sentence::list(items))
}

pub fn first_few<T>(items: &[T], render: impl Fn(&T) -> Markup) -> Markup {
    html! {
        @for item in items.iter().take(FIRST_FEW) { (render(item)) }
        @if items.len() > FIRST_FEW { p.note { (items.len() - FIRST_FEW) " more are in result.json." } }
    }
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
            (list(struck.iter().map(|number| number.to_string().into()))) " "
        }
        @match occurrence.until_ns.map(moment).filter(|until| *until != from) {
            Some(until) => { "from " (from) " to " (until) }
            None => { "at " (from) }
        }
    }
}

/// The script has it open that panel at the first violation of `invariant`.
pub fn timeline_link(panel: usize, invariant: Invariant) -> Markup {
    html! {
        button.link type="button" data-panel=(panel) data-invariant=(invariant) { "Show on the timeline" }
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

/// `violations` are those that the verdict covers.
pub fn badge(verdict: Verdict, violations: u64) -> Markup {
    let cell = rows::gate(verdict, violations);
    html! {
        span.badge.(class(cell.tone).unwrap_or_default()) {
            (cell.text[..1].to_uppercase()) (cell.text[1..])
            @if verdict == Verdict::Pass && violations > 0 { ", with violations" }
        }
    }
}
