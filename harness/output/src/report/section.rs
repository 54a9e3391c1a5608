//! One scenario: the comparison in words, a card for each variant, the charts, then every figure.

use lockstorm_model::result::{ScenarioResult, VariantResult};
use maud::{Markup, PreEscaped, html};

use super::detail::Detail;
use super::words::{self, SENTENCE_CHARACTERS, cell, clip, counted};
use super::{card, ranking, urgency};
use crate::rows;

const CARDS: usize = 6;

/// `details` has an entry for each variant.
pub fn render(number: usize, scenario: &ScenarioResult, details: &[Option<Detail>]) -> Markup {
    let variants = &scenario.variants;
    let ranking = ranking::rank(variants);
    let is_winner =
        |index: usize| ranking.winner.is_some_and(|won| won.name == variants[index].name);
    let panels: Vec<(usize, &Detail)> = details
        .iter()
        .enumerate()
        .filter_map(|(index, detail)| Some((index, detail.as_ref()?)))
        .collect();
    let panel_of = |index: usize| panels.iter().position(|&(variant, _)| variant == index);
    let opened =
        panels.iter().map(|&(index, _)| index).min_by_key(|&index| urgency(&variants[index]));
    let without_charts =
        variants.iter().filter(|variant| variant.setting.is_some()).count() - panels.len();

    let mut cards: Vec<usize> = (0..variants.len()).collect();
    cards.sort_by_key(|&index| (!is_winner(index), urgency(&variants[index])));
    cards.truncate(CARDS);
    cards.sort_unstable();
    html! {
        section.scenario id={ "scenario-" (number) } {
            p.eyebrow {
                (words::name(&scenario.name))
                @if !scenario.description.is_empty() {
                    " · " (clip(&scenario.description, SENTENCE_CHARACTERS))
                }
            }
            h2 { (ranking.headline) }
            p.lead {
                @for sentence in &ranking.sentences { span { (sentence) " " } }
            }
            @for footnote in rows::footnotes(scenario) { p.note { (footnote) } }
            .cards {
                @for &index in &cards {
                    (card::render(&variants[index], panel_of(index), is_winner(index)))
                }
            }
            @if variants.len() > CARDS {
                p.note {
                    (CARDS) " of " (variants.len()) " variants have a card. The table below has them all."
                }
            }
            @if !panels.is_empty() {
                .heading {
                    h3 { "Timeline" }
                    .tabs role="group" aria-label="Variant" {
                        @for (panel, &(index, _)) in panels.iter().enumerate() {
                            button type="button" aria-pressed=(opened == Some(index)) {
                                span.swatch data-panel=(panel) {} (words::name(&variants[index].name))
                            }
                        }
                    }
                }
                @for &(index, detail) in &panels {
                    .panel hidden[opened != Some(index)] {
                        script type="application/json" { (PreEscaped(&detail.data)) }
                        (detail.panel)
                    }
                }
                .heading { h3 { "Percentiles" } .legend.variants {} }
                .curves {}
                .heading { h3 { "Each client’s share" } }
                .shares {}
            }
            @if without_charts > 0 {
                p.note {
                    "To keep this file small, the charts of " (counted(without_charts as u64, "variant"))
                    " are left out. Run one alone with " code { "--variant" } " to see its charts."
                }
            }
            .heading { h3 { "All figures" } }
            .scroll tabindex="0" { (table(variants)) }
        }
    }
}

/// A column for each variant, or with many of them a row.
fn table(variants: &[VariantResult]) -> Markup {
    let rows = rows::rows(variants);
    html! {
        table.figures {
            @if variants.len() <= CARDS {
                thead {
                    tr {
                        td {} @for variant in variants {
                            th scope="col" { (words::name(&variant.name)) }
                        }
                    }
                }
                tbody { @for row in &rows { (words::row(row)) } }
            } @else {
                thead { tr { td {} @for row in &rows { th scope="col" { (row.label) } } } }
                tbody { @for (index, variant) in variants.iter().enumerate() {
                    tr {
                        th scope="row" { (words::name(&variant.name)) } @for row in &rows { (cell(&row.cells[index])) }
                    }
                } }
            }
        }
    }
}
