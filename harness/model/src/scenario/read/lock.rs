//! Reads `[lock]`.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Map, Value as Json};

use super::error::Read;
use super::field::Field;
use super::table::Table;
use super::tree::Value;
use super::usage::{Condition, Usage};
use crate::scenario::{Acquire, Driver, Expiry, Lock, OnLoss, keys, limits};

/// The drivers that wrap someone else's library, which therefore has releases to choose from.
const PEERS: [&str; 5] = ["redisson", "redis-py", "redsync", "redis-semaphore", "rslock"];

pub fn read(table: &Table<'_>, usage: &mut Usage) -> Read<Lock> {
    let default = Lock::default();
    let mut drivers = table.or("driver", default.drivers, drivers)?;
    apply_version(table, &mut drivers, usage)?;

    let tries = table.or("acquire", "lock", |field| field.word(keys::ACQUIRES))? == "try_lock";
    let wait = table.or("wait", Duration::ZERO, Field::duration)?;
    let needs = "acquire = \"try_lock\"";
    usage.key(table, "wait", Condition { holds: tries, decided_by: "acquire", needs });

    let ttl = table.or("ttl", default.expiry.ttl(), ttl)?;
    Ok(Lock {
        drivers,
        acquire: if tries { Acquire::TryLock { wait } } else { Acquire::Lock },
        expiry: match table.optional("expiry", |field| field.word(keys::EXPIRIES))? {
            Some("lease") => Expiry::Lease(ttl),
            _ => Expiry::Watchdog(ttl),
        },
        on_loss: table
            .or("on_loss", default.on_loss, |field| field.choice(OnLoss::NAMES, &OnLoss::ALL))?,
        options: table.or("options", default.options, options)?,
    })
}

fn ttl(field: &Field<'_>) -> Read<Duration> {
    let ttl = field.duration_from(Duration::from_millis(1))?;
    if !ttl.subsec_nanos().is_multiple_of(1_000_000) {
        let fix = format!("Redis counts no finer: write \"{}ms\"", ttl.as_millis());
        return Err(field.mistake("must be whole milliseconds", fix));
    }
    Ok(ttl)
}

fn drivers(field: &Field<'_>) -> Read<Vec<Driver>> {
    let drivers: Vec<_> = field.items()?.iter().map(driver).collect::<Read<_>>()?;
    if drivers.is_empty() {
        return Err(field.mistake("is empty", "name a driver, such as \"native\""));
    }
    Ok(drivers)
}

fn driver(field: &Field<'_>) -> Read<Driver> {
    if !matches!(field.node.value, Value::Table(_)) {
        let name = field.word(&Driver::NAMES).map_err(|mut mistake| {
            mistake.fix.push_str(", or your own as { command = [\"python3\", \"driver.py\"] }");
            mistake
        })?;
        return Ok(Driver::BuiltIn { name: name.into(), version: None });
    }
    let table = field.table(keys::DRIVER)?;
    if let Some(words) = table.get("command") {
        if table.get("name").or(table.get("version")).is_some() {
            let problem = "a driver with a `command` has no `name` or `version`".to_owned();
            return Err(table.mistake(
                &["name", "version", "command"],
                problem,
                "keep one or the other",
            ));
        }
        return command(&words);
    }
    let name = table.required("name", "redisson")?.word(&Driver::NAMES)?;
    let version = table.optional("version", version)?;
    if version.is_some() && !PEERS.contains(&name) {
        let problem = format!("`{name}` is part of lockstorm, and has no other versions");
        return Err(table.mistake(&["version"], problem, "remove `version`"));
    }
    Ok(Driver::BuiltIn { name: name.into(), version })
}

fn command(field: &Field<'_>) -> Read<Driver> {
    let fix = "list the program and each argument, such as [\"python3\", \"driver.py\"]";
    if !matches!(field.node.value, Value::List(_)) {
        return Err(field.must_be("a list", fix));
    }
    let words = field.items()?;
    let words: Vec<String> =
        words.iter().map(|word| Ok(word.text()?.into())).collect::<Read<_>>()?;
    if words.first().is_none_or(String::is_empty) || words.iter().any(|word| word.contains('\0')) {
        return Err(field.mistake("is not a command", fix));
    }
    Ok(Driver::Command(words))
}

/// It goes into build files, folder names and package managers' arguments, so it is kept plain.
fn version(field: &Field<'_>) -> Read<String> {
    let version = field.text_or_digits()?.trim();
    let is_plain = version.starts_with(|first: char| first.is_ascii_alphanumeric())
        && version.chars().all(|each| each.is_ascii_alphanumeric() || ".-+_".contains(each));
    if !is_plain {
        return Err(field.mistake("is not a version", "name one exact release, such as \"4.8.0\""));
    }
    Ok(version.to_owned())
}

/// Gives `lock.version` to the peers that have none of their own.
fn apply_version(table: &Table<'_>, drivers: &mut [Driver], usage: &mut Usage) -> Read<()> {
    let Some(chosen) = table.optional("version", version)? else { return Ok(()) };
    let mut libraries = BTreeSet::new();
    for driver in drivers {
        if let Driver::BuiltIn { name, version: version @ None } = driver
            && PEERS.contains(&name.as_str())
        {
            *version = Some(chosen.clone());
            libraries.insert(name.clone());
        }
    }
    if libraries.len() > 1 {
        let problem = "`lock.version` is ambiguous in a fleet of several libraries".to_owned();
        let fix = "give it in the list instead, as { name = \"redisson\", version = \"4.8.0\" }";
        return Err(table.mistake(&["version", "driver"], problem, fix));
    }
    let needs = &format!("a driver without a version of its own, out of {}", PEERS.join(", "));
    usage.key(
        table,
        "version",
        Condition { holds: !libraries.is_empty(), decided_by: "driver", needs },
    );
    Ok(())
}

fn options(field: &Field<'_>) -> Read<Map<String, Json>> {
    let mut budget = limits::ENTRIES;
    let Json::Object(options) = json(field, &mut budget)? else {
        return Err(field.must_be("a table", "write one such as { retry_delay = \"10ms\" }"));
    };
    // Drivers get durations as milliseconds, so they could not tell that a unit was missing.
    if let Some(node) = field.node.get("retry_delay") {
        field.child("retry_delay", node).duration()?;
    }
    Ok(options)
}

/// `budget` is how many more values the options may have, at any depth.
fn json(field: &Field<'_>, budget: &mut usize) -> Read<Json> {
    let mut inner = |field: Field<'_>| {
        *budget = budget.checked_sub(1).ok_or_else(|| {
            field.mistake(
                format!("is beyond the limit of {} options", limits::ENTRIES),
                "remove some",
            )
        })?;
        json(&field, budget)
    };
    Ok(match &field.node.value {
        Value::Text(text) => Json::from(&**text),
        Value::Integer(_) => field.whole(i64::MIN..=i64::MAX)?.into(),
        Value::Float(number) => (*number).into(),
        Value::Flag(flag) => (*flag).into(),
        Value::List(_) => field.items()?.into_iter().map(inner).collect::<Read<_>>()?,
        Value::Table(entries) => entries
            .iter()
            .map(|entry| Ok((entry.key.clone(), inner(field.child(&entry.key, &entry.node))?)))
            .collect::<Read<_>>()?,
    })
}
