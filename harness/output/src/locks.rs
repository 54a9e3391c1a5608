//! A watch's families of locks as tables and sentences, for the terminal and the report alike.

use lockstorm_model::result::{Gap, LockFamily, VariantResult};
use lockstorm_model::time::{seconds, show, show_date, show_millis};

use crate::rows::{Cell, Row, Tone, count};

pub const FAMILY_COLUMNS: [&str; 9] = [
    "keys", "acquired", "refused", "expired", "outlived", "hold p50", "hold p99", "hold max", "ttl",
];
pub const KEY_COLUMNS: [&str; 2] = ["acquired", "refused"];
const HOTTEST: usize = 5;
const GAPS_SHOWN: usize = 5;

pub fn families(locks: &[LockFamily]) -> Vec<Row> {
    let row = |family: &LockFamily| {
        let outlived = (!family.violations.is_empty()).then(|| family.violations.values().sum());
        let holds = family.hold_ms.map(|hold| [hold.p50, hold.p99, hold.max]);
        let length = |millis: Option<f64>| cell(millis.map(show_millis), Tone::Plain);
        let mut cells = [family.keys, family.acquired, family.refused].map(number).to_vec();
        cells.push(cell(Some(count(family.expired)), tone(family.expired, Tone::Notable)));
        cells.push(cell(outlived.map(count), tone(outlived.unwrap_or(0), Tone::Bad)));
        cells.extend((0..3).map(|place| length(holds.map(|holds| holds[place]))));
        cells.push(length(family.ttl_ms));
        Row { label: family.pattern.clone(), cells }
    };
    locks.iter().map(row).collect()
}

/// The names that were asked for most, over all families.
pub fn hottest(locks: &[LockFamily]) -> Vec<Row> {
    let mut keys: Vec<_> = locks.iter().flat_map(|family| &family.hottest).collect();
    keys.sort_by_key(|hot| std::cmp::Reverse(hot.acquired + hot.refused));
    let rows = keys.into_iter().take(HOTTEST);
    rows.map(|hot| Row {
        label: hot.key.clone(),
        cells: [hot.acquired, hot.refused].map(number).into(),
    })
    .collect()
}

pub fn risks(locks: &[LockFamily]) -> Vec<String> {
    let mut lines = Vec::new();
    for LockFamily { pattern, risks, .. } in locks {
        for (risk, &holds) in risks {
            let times = if holds == 1 { "once".into() } else { format!("{} times", count(holds)) };
            lines.push(format!("Risk in {pattern}, {times}: {}.", risk.explanation()));
        }
    }
    lines
}

pub fn gaps(variant: &VariantResult) -> Vec<String> {
    let (started, zero) = variant
        .setting
        .as_ref()
        .map_or((0, 0), |setting| (setting.started_unix_ms, setting.measured_from_ns));
    let line = |Gap { from_ns, until_ns, reason }: &Gap| {
        let from = match variant.app {
            Some(_) => format!("{:.3} s", seconds(*from_ns) - seconds(zero)),
            None => show_date(started, *from_ns),
        };
        let length = show(until_ns.saturating_sub(*from_ns));
        format!("A gap of {length} from {from}, in which nothing is claimed: {reason}.")
    };
    let mut lines: Vec<_> = variant.gaps.iter().take(GAPS_SHOWN).map(line).collect();
    let more = variant.gaps.len() - lines.len();
    lines.extend((more > 0).then(|| format!("{more} more gaps are in result.json.")));
    lines
}

fn tone(count: u64, if_any: Tone) -> Tone {
    if count > 0 { if_any } else { Tone::Plain }
}

fn number(number: u64) -> Cell {
    Cell::plain(count(number))
}

fn cell(text: Option<String>, tone: Tone) -> Cell {
    Cell { text: text.unwrap_or_else(|| "-".into()), tone }
}
