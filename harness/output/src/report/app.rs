//! What a card and a panel have for the user's own service: its story, its answers and its locks.

use lockstorm_model::result::{AppResult, VariantResult};
use maud::{Markup, html};

use super::table;
use super::words::{self, SENTENCE_CHARACTERS, clip, first_few};
use crate::locks;
use crate::rows::count;

/// The items of a card's list. `panel` numbers the variant's panel, if it has one.
pub fn story(variant: &VariantResult, app: &AppResult, panel: Option<usize>) -> Markup {
    let (shown, output) =
        (variant.evidence.last(), app.verify_output.as_deref().unwrap_or_default());
    html! {
        @if !app.story.is_empty() {
            li.broke[shown.is_some()] {
                @for sentence in &app.story { span { (words::reason(sentence)) " " } }
                @if !output.is_empty() { pre.output tabindex="0" { (clip(output, SENTENCE_CHARACTERS)) } }
                @if let Some((panel, violation)) = panel.zip(shown) {
                    (words::timeline_link(panel, violation.invariant))
                }
            }
        }
    }
}

pub fn details(variant: &VariantResult) -> Markup {
    let (families, answers) =
        (variant.locks.as_deref().unwrap_or_default(), variant.figures.jobs.as_ref());
    let remarks = [locks::risks(families), locks::gaps(variant)].concat();
    html! {
        @if let Some(jobs) = answers {
            h4 { "How the jobs ended" }
            ul.causes { @for (answer, times) in &jobs.answers { li { b { (count(*times)) " × " } (answer) } } }
        }
        @if !families.is_empty() {
            h4 { "The app’s locks" }
            (table::render(&locks::FAMILY_COLUMNS, &locks::families(families), table::NAMES, table::NAMES))
        }
        (first_few(&remarks, |remark| html! { p { bdi { (clip(remark, SENTENCE_CHARACTERS)) } } }))
    }
}
