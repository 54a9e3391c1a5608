//! Reads `[load]` and `[resource]`.

use std::time::Duration;

use super::error::Read;
use super::field::Field;
use super::table::Table;
use super::tree::{Layer, Value};
use super::usage::{Condition, Usage};
use crate::scenario::{
    Arrivals, KeyChoice, Load, Pace, Resource, ResourceKind, Spread, Work, keys, limits,
};

pub fn read(table: &Table<'_>, usage: &mut Usage) -> Read<Load> {
    let default = Load::default();
    let load = Load {
        workers: table.or("workers", default.workers, |field| field.whole(1..=limits::WORKERS))?,
        clients: table.or("clients", default.clients, |field| field.whole(1..=limits::CLIENTS))?,
        keys: table.or("keys", default.keys, |field| field.whole(1..=limits::KEYS))?,
        key_choice: key_choice(table, usage)?,
        hold: table.or("hold", default.hold, spread)?,
        pace: pace(table, usage)?,
        depth: table.or("depth", default.depth, |field| field.whole(1..=limits::DEPTH))?,
        work: work(table)?,
    };
    if load.total_clients() > limits::CLIENTS {
        let (total, limit) = (load.total_clients(), limits::CLIENTS);
        let problem = format!("{total} clients in all are more than the limit of {limit}");
        let fix = "`clients` is for each worker: lower it, or `workers`";
        return Err(table.mistake(&["clients", "workers"], problem, fix));
    }
    Ok(load)
}

pub fn resource(table: &Table<'_>) -> Read<Resource> {
    let default = Resource::default();
    Ok(Resource {
        kind: table.or("kind", default.kind, |field| {
            field.choice(ResourceKind::NAMES, &ResourceKind::ALL)
        })?,
        fenced: table.or("fenced", default.fenced, Field::flag)?,
    })
}

fn key_choice(table: &Table<'_>, usage: &mut Usage) -> Read<KeyChoice> {
    let decided_by = "key_distribution";
    let name = table.or(decided_by, "uniform", |field| field.word(keys::KEY_DISTRIBUTIONS))?;
    for (key, taker) in [("zipf_exponent", "zipf"), ("key_repeat", "sequential")] {
        let needs = &format!("{decided_by} = \"{taker}\"");
        usage.key(table, key, Condition { holds: name == taker, decided_by, needs });
    }
    let exponent =
        table.or("zipf_exponent", 1.0, |field| field.number(0.0..=limits::ZIPF_EXPONENT))?;
    let repeat = table.or("key_repeat", 1, |field| field.whole(1..=limits::KEY_REPEAT))?;
    Ok(match name {
        "zipf" => KeyChoice::Zipf { exponent },
        "sequential" => KeyChoice::Sequential { repeat },
        _ => KeyChoice::Uniform,
    })
}

/// Of `think` and `rate`, the one from the later layer decides, so a variant can switch either way.
fn pace(table: &Table<'_>, usage: &mut Usage) -> Read<Pace> {
    let layer_of = |key| table.place_of(key).map(|place| place.layer);
    if layer_of("rate").is_some() && layer_of("rate") == layer_of("think") {
        let problem = "`think` and `rate` contradict each other".to_owned();
        let fix = "keep `think` for a closed loop, or `rate` for an open one";
        return Err(table.mistake(&["think", "rate"], problem, fix));
    }
    let is_open = layer_of("rate") > layer_of("think");
    for key in ["rate", "arrivals", "queue"] {
        let decided_by = if layer_of("think").is_some() { "think" } else { "rate" };
        let needs = "an open loop, which has a `rate` and no `think`";
        usage.key(table, key, Condition { holds: is_open, decided_by, needs });
    }
    // The closed loop is the default, so the base may describe it even if every variant leaves it.
    let holds = !is_open || layer_of("think") == Some(Layer::Base);
    let needs = "a closed loop, which has no `rate`";
    usage.key(table, "think", Condition { holds, decided_by: "rate", needs });

    let think = table.or("think", Spread::Fixed(Duration::ZERO), spread)?;
    let rate =
        table.optional("rate", |field| field.number(limits::LOWEST_RATE..=limits::HIGHEST_RATE))?;
    let arrivals = table
        .or("arrivals", Arrivals::Poisson, |field| field.choice(Arrivals::NAMES, &Arrivals::ALL))?;
    let queue = table.or("queue", 1_000, |field| field.whole(0..=limits::QUEUE))?;
    Ok(match rate {
        Some(rate) if is_open => Pace::Open { rate, arrivals, queue },
        _ => Pace::Closed { think },
    })
}

fn work(table: &Table<'_>) -> Read<Work> {
    let keys = ["fail_ratio", "hang_ratio", "forget_ratio"];
    let [fail, hang, forget] = keys.map(|key| table.or(key, 0.0, Field::ratio));
    let work = Work { fail: fail?, hang: hang?, forget: forget? };
    // Shares that add up to 1 on paper may come to a hair more as floats.
    if work.fail + work.hang + work.forget > 1.0 + 1e-9 {
        let problem = "the shares of work that fails, hangs and forgets add up to more than 1";
        return Err(table.mistake(&keys, problem.to_owned(), "lower one of them"));
    }
    Ok(work)
}

fn spread(field: &Field<'_>) -> Read<Spread> {
    let range_fix = "write a range as \"10ms..50ms\"";
    let text = match field.node.value {
        Value::Table(_) => return distribution(&field.table(keys::SPREAD)?),
        Value::List(_) => return Err(field.must_be("a duration, a range or a table", range_fix)),
        _ => field.duration_text()?,
    };
    let Some((low, high)) = text.split_once("..") else {
        if text.trim_start().trim_start_matches('-').contains(['-', '–']) {
            return Err(field.mistake(format!("cannot be {text:?}"), range_fix));
        }
        return Ok(Spread::Fixed(field.duration()?));
    };
    let spread = (field.duration_in(low)?, field.duration_in(high)?);
    if spread.0 > spread.1 {
        let fix = format!("write \"{}..{}\"", high.trim(), low.trim());
        return Err(field.mistake("is a backwards range", fix));
    }
    Ok(Spread::Uniform { low: spread.0, high: spread.1 })
}

fn distribution(table: &Table<'_>) -> Read<Spread> {
    let name = table.required("distribution", "lognormal")?.word(keys::DISTRIBUTIONS)?;
    let is_exponential = name == "exponential";
    let foreign: &[&str] = if is_exponential { &["median", "p99", "max"] } else { &["mean"] };
    if let Some(field) = foreign.iter().find_map(|key| table.get(key)) {
        let fix = "exponential takes `mean`; lognormal takes `median`, `p99` and `max`";
        return Err(field.mistake(format!("is not a parameter of {name}"), fix));
    }
    let positive = |key| table.required(key, "10ms")?.duration_from(Duration::from_nanos(1));
    if is_exponential {
        return Ok(Spread::Exponential { mean: positive("mean")? });
    }
    let (median, p99) = (positive("median")?, positive("p99")?);
    let max = table.optional("max", Field::duration)?;
    for (key, value) in [("p99", Some(p99)), ("max", max)] {
        if value.is_some_and(|value| value < median) {
            let problem = format!("`{key}` is below the median");
            return Err(table.mistake(&[key, "median"], problem, format!("raise `{key}`")));
        }
    }
    Ok(Spread::LogNormal { median, p99, max })
}
