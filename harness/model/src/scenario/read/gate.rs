//! Reads `[gate]`.

use std::collections::BTreeMap;

use super::error::Read;
use super::field::{Field, parse_ratio};
use super::table::Table;
use super::tree::Place;
use super::words;
use crate::invariant::Invariant;
use crate::scenario::{Comparison, Figure, Gate, Threshold};

/// Longer signs come first, so that `<=` is not taken for `<`.
const SIGNS: [(&str, Comparison); 6] = [
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("≤", Comparison::AtMost),
    ("≥", Comparison::AtLeast),
    ("<", Comparison::Below),
    (">", Comparison::Above),
];

pub fn read(table: &Table<'_>) -> Read<Gate> {
    let expected = table.or("expect_violated", BTreeMap::new(), invariants)?;
    let tolerated = table.or("tolerate", BTreeMap::new(), invariants)?;
    if let Some((invariant, place)) = tolerated.iter().find(|(each, _)| expected.contains_key(each))
    {
        let problem = format!("`{invariant}` is both expected to be violated and tolerated");
        let fix = "keep it in `expect_violated` if it must break, or in `tolerate` if it may";
        return Err(place
            .mistake(problem, fix)
            .against(expected.get(invariant).copied(), "expected here"));
    }
    Ok(Gate {
        expect_violated: expected.into_keys().collect(),
        tolerate: tolerated.into_keys().collect(),
        thresholds: table
            .or("thresholds", Vec::new(), |list| list.items()?.iter().map(threshold).collect())?,
        wait_tolerance: table.or(
            "wait_tolerance",
            Gate::default().wait_tolerance,
            Field::duration,
        )?,
        speed_only: table.or("speed_only", false, Field::flag)?,
    })
}

fn invariants<'a>(list: &Field<'a>) -> Read<BTreeMap<Invariant, &'a Place>> {
    let names = Invariant::ALL.map(Invariant::name);
    list.items()?
        .iter()
        .map(|item| Ok((item.choice(&names, &Invariant::ALL)?, item.place())))
        .collect()
}

fn threshold(field: &Field<'_>) -> Read<Threshold> {
    let fix = "write a figure, one of <, <=, > or >=, and a limit, such as \"wait_p99 < 50ms\"";
    let text = field.text().map_err(|_| field.must_be("a string", fix))?.trim();
    let parts =
        SIGNS.iter().find_map(|(sign, comparison)| Some((text.split_once(sign)?, *comparison)));
    let Some(((name, limit), comparison)) = parts.filter(|_| !text.contains(char::is_control))
    else {
        return Err(field.mistake("is not a threshold", fix));
    };
    let name = name.trim();
    let figure = words::position(&name.replace("99.9", "999"), Figure::NAMES).ok_or_else(|| {
        field
            .place()
            .mistake(format!("unknown figure `{name}`"), words::suggestion(name, Figure::NAMES))
    })?;
    let figure = Figure::ALL[figure];
    let limit = self::limit(field, figure, limit.trim())?;
    let is_impossible = match comparison {
        Comparison::Below => limit == 0.0,
        Comparison::Above => limit == 1.0 && is_ratio(figure),
        Comparison::AtMost | Comparison::AtLeast => false,
    };
    if is_impossible {
        let fix = "to allow the limit itself, write <= or >=";
        return Err(field.place().mistake(format!("`{text}` can never hold"), fix));
    }
    Ok(Threshold { figure, comparison, limit, text: text.to_owned() })
}

fn is_ratio(figure: Figure) -> bool {
    matches!(figure, Figure::RefusedRatio | Figure::ErrorRatio | Figure::Fairness)
}

fn limit(field: &Field<'_>, figure: Figure, text: &str) -> Read<f64> {
    if figure.is_duration() {
        return Ok(field.duration_in(text)?.as_nanos() as f64 / 1e6);
    }
    let (limit, fix) = if is_ratio(figure) {
        (parse_ratio(text), "write a share from 0 to 1, such as 0.05 or 5%")
    } else {
        let digits =
            text.strip_suffix("/s").filter(|_| figure == Figure::Throughput).unwrap_or(text);
        let number = digits.trim().replace('_', "").parse().ok();
        let number = number.filter(|number: &f64| number.is_finite() && *number >= 0.0);
        (number, "write a plain number of zero or more, such as 100")
    };
    limit.ok_or_else(|| {
        field.place().mistake(format!("{text:?} is not a limit for `{figure}`"), fix)
    })
}
