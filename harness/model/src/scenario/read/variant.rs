//! Converts one variant's merged tree.

use std::time::Duration;

use super::error::Read;
use super::field::Field;
use super::table::Table;
use super::target::Context;
use super::tree::{Node, Value};
use super::usage::Usage;
use super::{fault, gate, load, lock, redis};
use crate::scenario::{Variant, keys};

pub fn read(tree: &Node, name: Option<&str>, usage: &mut Usage) -> Read<Variant> {
    let top = Table::open("", tree, &[keys::SETTINGS])?;
    let (redis, load) = (top.table("redis", keys::REDIS)?, top.table("load", keys::LOAD)?);
    let default = Variant::default();
    let mut variant = Variant {
        name: name.map_or(default.name, str::to_owned),
        duration: top.or("duration", default.duration, |field| {
            field.duration_from(Duration::from_millis(1))
        })?,
        warmup: top.or("warmup", default.warmup, Field::duration)?,
        drain: top.or("drain", default.drain, Field::duration)?,
        seed: top.or("seed", default.seed, seed)?,
        redis: redis::read(&redis, usage)?,
        lock: lock::read(&top.table("lock", keys::LOCK)?, usage)?,
        load: load::read(&load, usage)?,
        resource: load::resource(&top.table("resource", keys::RESOURCE)?)?,
        faults: Vec::new(),
        gate: gate::read(&top.table("gate", keys::GATE)?)?,
    };
    let (drivers, workers) = (variant.lock.drivers.len(), variant.load.workers);
    if drivers > workers {
        let problem =
            format!("{drivers} drivers need a worker each, and `load.workers` is {workers}");
        let fix = format!("set load.workers to {drivers} or more");
        let mistake = top.table("lock", keys::LOCK)?.mistake(&["driver"], problem, fix);
        return Err(mistake.against(load.place_of("workers"), "too few"));
    }
    let context = Context { variant: &variant, top: &top, redis: &redis, load: &load };
    variant.faults = top.or("fault", Vec::new(), |list| fault::read_all(list, &context, usage))?;
    Ok(variant)
}

/// A seed beyond TOML's 63 bits may be in quotes.
fn seed(field: &Field<'_>) -> Read<u64> {
    match &field.node.value {
        Value::Text(digits) => digits.parse().or_else(|_| field.whole(0..=u64::MAX)),
        _ => field.whole(0..=u64::MAX),
    }
}
