//! The comparison with a baseline, which can fail a run whose variants all met their gate.

use std::cmp::Reverse;

use lockstorm_model::compare::{RunComparison, VariantComparison};
use lockstorm_model::result::Verdict;
use maud::{Markup, html};

use super::table;
use super::words::{self, counted};
use crate::{comparison, terms};

/// What it adds to the headline, after the gate's own account.
pub fn account(compared: &RunComparison) -> String {
    let alike = compared.variants.iter().filter(|variant| variant.verdict == compared.verdict);
    let variants = counted(alike.count() as u64, "variant");
    match compared.verdict {
        Verdict::Pass => "Nothing regressed from the baseline".into(),
        Verdict::Inconclusive => format!("{variants} may have regressed from the baseline"),
        Verdict::Fail => format!("{variants} regressed from the baseline"),
    }
}

pub fn render(compared: &RunComparison) -> Markup {
    let mut variants = Vec::from_iter(&compared.variants);
    variants.sort_by_key(|variant| Reverse(variant.verdict));
    let notes = comparison::footnotes(compared);
    html! {
        section.baseline {
            h2 { "Against the baseline" }
            (words::first_few(&variants, |compared| variant(compared)))
            (words::first_few(&notes, |note| html! { p.note { (words::reason(note)) } }))
        }
    }
}

fn variant(compared: &VariantComparison) -> Markup {
    html! {
        h4 {
            (words::badge(compared.verdict, 0)) " "
            (words::name(&compared.scenario)) " · " (words::name(&compared.name))
        }
        @for reason in &compared.reasons { p { (words::reason(reason)) } }
        @if !compared.figures.is_empty() {
            @let rows = Vec::from_iter(compared.figures.iter().map(comparison::row));
            (table::render(&comparison::COLUMNS, &rows, table::NAMES, &|name| terms::meaning(name, &[])))
        }
    }
}
