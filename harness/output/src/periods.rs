//! A run's periods between its faults as rows and a sentence, for every output that shows them.

use lockstorm_model::result::{Period, Phase, Quantiles, VariantResult};
use lockstorm_model::time::show_millis;

use crate::rows::{self, Cell, Row, per_second};

pub const COLUMNS: [&str; 8] =
    ["throughput", "lasted", "acquired", "refused", "errors", "wait p50", "wait p99", "wait max"];

pub fn row(variant: &VariantResult, period: &Period) -> Row {
    let wait =
        |pick: fn(Quantiles) -> f64| period.wait_ms.map(pick).map_or("-".into(), show_millis);
    let texts = [
        period.throughput.map_or("too short to tell".into(), per_second),
        show_millis(period.duration_s * 1e3),
        rows::count(period.acquired),
        rows::count(period.refused),
        rows::count(period.errors),
        wait(|wait| wait.p50),
        wait(|wait| wait.p99),
        wait(|wait| wait.max),
    ];
    Row { label: label(variant, period), cells: texts.map(Cell::plain).into() }
}

/// The throughput of each period that has one, if there are several to compare.
pub fn sentence(variant: &VariantResult) -> Option<String> {
    let shown = |period: &Period| {
        Some(format!("{} {}", per_second(period.throughput?), label(variant, period)))
    };
    let shown: Vec<String> = variant.periods.iter().filter_map(shown).collect();
    (shown.len() > 1).then(|| format!("Throughput: {}.", shown.join(", ")))
}

/// Its kind, with its number if the variant has several of that kind.
pub fn fault_name(variant: &VariantResult, index: usize) -> String {
    let kind = variant.faults.get(index).map_or("fault", |fault| &fault.kind);
    let is_shared = variant.faults.iter().filter(|fault| fault.kind == kind).count() > 1;
    if is_shared { format!("{kind} (fault.{index})") } else { kind.into() }
}

fn label(variant: &VariantResult, period: &Period) -> String {
    let Some(fault) = period.fault else { return "before any fault".into() };
    let others: Vec<String> =
        period.alongside.iter().map(|&one| fault_name(variant, one)).collect();
    let (fault, others) = (fault_name(variant, fault), others.join(" and "));
    match (period.phase, others.is_empty()) {
        (Phase::After, true) => format!("after {fault}"),
        (Phase::After, false) => format!("after {fault} but during {others}"),
        (_, true) => format!("during {fault}"),
        (_, false) => format!("during {others} and {fault}"),
    }
}
