//! One scenario: the comparison in words, a card for each variant, the charts, then every figure.

use lockstorm_model::result::{ScenarioResult, VariantResult};
use maud::{Markup, PreEscaped, html};

use super::detail::Detail;
use super::words::{self, SENTENCE_CHARACTERS, clip, counted};
use super::{card, table, urgency};
use crate::rows::{self, Cell, Row};
use crate::{differences, ranking, terms};

const CARDS: usize = 6;
/// The settings that the table has room for.
const SETTINGS: usize = 12;
const SETTING_CHARACTERS: usize = 40;

/// `details` has an entry for each variant.
pub fn render(number: usize, scenario: &ScenarioResult, details: &[Option<Detail>]) -> Markup {
    let variants = &scenario.variants;
    let ranking = ranking::rank(variants);
    let is_winner =
        |index: usize| ranking.winners.iter().any(|won| won.name == variants[index].name);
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
            h2 { (words::sentence(&ranking.headline)) }
            p.lead {
                @for sentence in &ranking.sentences { span { (words::sentence(sentence)) " " } }
            }
            @for footnote in rows::footnotes(scenario) { p.note { (footnote) } }
            .cards {
                @for &index in &cards {
                    (card::render(&variants[index], variants, panel_of(index), is_winner(index)))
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
                        h4.printed { (words::name(&variants[index].name)) }
                        (detail.panel)
                    }
                }
                .heading { h3 { "Percentiles" } .legend.variants {} }
                .curves {}
                @if variants.iter().all(|variant| variant.app.is_none()) {
                    .heading { h3 { "Each client’s share" } }
                    .shares {}
                }
            }
            @if without_charts > 0 {
                p.note {
                    "To keep this file small, the charts of " (counted(without_charts as u64, "variant"))
                    " are left out. Run one alone with " code { "--variant" } " to see its charts."
                }
            }
            .heading { h3 { "All figures" } }
            (figures(variants))
        }
    }
}

/// The settings that differ, then the figures. A column for each variant, or with many of them a row.
fn figures(variants: &[VariantResult]) -> Markup {
    let differing = differences::keys(variants);
    let setting = |key: &&str| {
        let cell = |variant| {
            Cell::plain(clip(differences::value(variant, key).unwrap_or("-"), SETTING_CHARACTERS))
        };
        Row { label: (*key).into(), cells: variants.iter().map(cell).collect() }
    };
    let rows: Vec<Row> =
        differing.iter().take(SETTINGS).map(setting).chain(rows::rows(variants)).collect();
    let meaning = |label: &str| terms::meaning(label, variants);
    if variants.len() <= CARDS {
        let names: Vec<&str> = variants.iter().map(|variant| variant.name.as_str()).collect();
        return table::render(&names, &rows, table::NAMES, &meaning);
    }
    let across = |(index, variant): (usize, &VariantResult)| Row {
        label: variant.name.clone(),
        cells: rows.iter().map(|row| row.cells[index].clone()).collect(),
    };
    let labels: Vec<&str> = rows.iter().map(|row| row.label.as_str()).collect();
    table::render(
        &labels,
        &Vec::from_iter(variants.iter().enumerate().map(across)),
        &meaning,
        table::NAMES,
    )
}
