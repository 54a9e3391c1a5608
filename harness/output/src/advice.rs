//! How much lease was left, and what to change, for every output.

use lockstorm_model::cause::Remedy;
use lockstorm_model::result::{Margin, VariantResult};
use lockstorm_model::time::show_millis;

use crate::rows::{Cell, Row, Tone};

/// The row that follows those of the figures. Nothing, if no variant held a lock that expires.
pub fn margin_row(variants: &[VariantResult]) -> Option<Row> {
    let cell = |variant: &VariantResult| match &variant.margin {
        None => Cell { text: "-".into(), tone: Tone::Plain },
        Some(margin) => {
            let is_short = margin.least_lease_left_ms <= 0.0 || margin.luck.is_some();
            Cell {
                text: lease_left(margin),
                tone: if is_short { Tone::Notable } else { Tone::Plain },
            }
        }
    };
    let is_shown = variants.iter().any(|variant| variant.margin.is_some());
    is_shown.then(|| Row {
        label: "least lease left".into(),
        cells: variants.iter().map(cell).collect(),
    })
}

/// Such as `1.20 s`, or `none (300 ms over)`.
pub fn lease_left(margin: &Margin) -> String {
    let about = if margin.estimated { "about " } else { "" };
    match margin.least_lease_left_ms {
        left if left >= 0.0 => format!("{about}{}", show_millis(left)),
        left => format!("none ({about}{} over)", show_millis(-left)),
    }
}

/// Each remedy in words, then the flags that try it.
pub fn remedies(variant: &VariantResult) -> Vec<String> {
    let lines = |remedy: &Remedy| {
        let words = format!("What to change for {}: {}", remedy.cause.name(), remedy.advice);
        [words].into_iter().chain(flags(&remedy.set).map(|flags| format!("  Try: {flags}")))
    };
    variant.remedies.iter().flat_map(lines).collect()
}

/// These settings as a shell takes them. Nothing, if there are none.
pub fn flags(set: &[String]) -> Option<String> {
    let flag = |setting: &String| {
        let is_plain = |next: char| next.is_ascii_alphanumeric() || "._-=%/+".contains(next);
        match setting.chars().all(is_plain) {
            true => format!("--set {setting}"),
            false => format!("--set '{}'", setting.replace('\'', r"'\''")),
        }
    };
    (!set.is_empty()).then(|| Vec::from_iter(set.iter().map(flag)).join(" "))
}
