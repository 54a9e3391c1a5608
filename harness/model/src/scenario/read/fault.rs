//! Reads the `[[fault]]` tables.

use std::time::Duration;

use super::error::Read;
use super::field::Field;
use super::table::Table;
use super::target::{self, Context};
use super::tree::Value;
use super::usage::{Condition, Usage};
use crate::scenario::names::SIZE_PREFIXES;
use crate::scenario::{
    CommandAction, Direction, Fault, FaultKind, Operation, Target, duration, format_duration, keys,
    limits,
};

const ON_COMMANDS: &[&str] = &["drop_reply", "delay_reply", "delay_request", "error_reply"];

/// The keys that only some kinds have, and those kinds.
const OWN_KEYS: [(&str, &[&str]); 8] = [
    ("delay", &["latency", "delay_reply", "delay_request"]),
    ("jitter", &["latency"]),
    ("direction", &["latency", "partition", "bandwidth"]),
    ("rate", &["bandwidth"]),
    ("op", ON_COMMANDS),
    ("count", ON_COMMANDS),
    ("close", &["drop_reply"]),
    ("by", &["clock_jump"]),
];

pub fn read_all(list: &Field<'_>, context: &Context<'_>, usage: &mut Usage) -> Read<Vec<Fault>> {
    if !matches!(list.node.value, Value::List(_)) {
        let fix = "write [[fault]], with double brackets, or change one by number: fault.0.delay";
        return Err(list.must_be("a list", fix));
    }
    list.items()?.iter().map(|item| read(&item.table(keys::FAULT)?, context, usage)).collect()
}

fn read(table: &Table<'_>, context: &Context<'_>, usage: &mut Usage) -> Read<Fault> {
    let kind = kind(table)?;
    for (key, takers) in OWN_KEYS {
        let (holds, needs) =
            (takers.contains(&kind.name()), &format!("kind {}", takers.join(" or ")));
        usage.key(table, key, Condition { holds, decided_by: "kind", needs });
    }
    let needs = &format!("a kind that lasts, unlike {}", kind.name());
    usage.key(table, "for", Condition { holds: !kind.is_instant(), decided_by: "kind", needs });
    let lasts = table.optional("for", |field| field.duration_from(Duration::from_micros(1)))?;
    let fault = Fault {
        kind,
        target: table.or("target", Target::All, |field| target::read(field, kind, context))?,
        at: table.or("at", Duration::ZERO, Field::duration)?,
        lasts: lasts.filter(|_| !kind.is_instant()),
        every: table.optional("every", |field| field.duration_from(Duration::from_millis(1)))?,
    };
    check_timing(&fault, table, context)?;
    Ok(fault)
}

fn check_timing(fault: &Fault, table: &Table<'_>, context: &Context<'_>) -> Read<()> {
    if fault.at >= context.variant.duration {
        let (at, end) = (format_duration(fault.at), format_duration(context.variant.duration));
        let problem = format!("a fault at {at} never starts: the run ends at {end}");
        let mistake = table.mistake(&["at"], problem, "lower `at`, or raise `duration`");
        return Err(mistake.against(context.top.place_of("duration"), "the end"));
    }
    // The others are used up, or can strike anew without having healed.
    let must_heal_first = matches!(
        fault.kind,
        FaultKind::Latency { .. }
            | FaultKind::Partition { .. }
            | FaultKind::Bandwidth { .. }
            | FaultKind::Refuse
            | FaultKind::Pause
    );
    let (problem, fix) = match (fault.every, fault.lasts) {
        (Some(every), Some(lasts)) if every < lasts => (
            "`every` is shorter than `for`",
            "raise `every`, so that the fault heals before it repeats",
        ),
        (Some(_), None) if must_heal_first => {
            ("a fault that lasts to the end cannot repeat", "add `for`, or remove `every`")
        }
        _ => return Ok(()),
    };
    Err(table.mistake(&["every", "for"], problem.to_owned(), fix))
}

fn kind(table: &Table<'_>) -> Read<FaultKind> {
    let delay = || table.required("delay", "10ms")?.duration();
    let direction = || {
        table.or("direction", Direction::Both, |field| {
            field.choice(Direction::NAMES, &Direction::ALL)
        })
    };
    Ok(match table.required("kind", "latency")?.word(keys::FAULT_KINDS)? {
        "latency" => FaultKind::Latency {
            delay: delay()?,
            jitter: table.or("jitter", Duration::ZERO, Field::duration)?,
            direction: direction()?,
        },
        "partition" => FaultKind::Partition { direction: direction()? },
        "bandwidth" => FaultKind::Bandwidth {
            bytes_per_second: bandwidth(&table.required("rate", "64kB/s")?)?,
            direction: direction()?,
        },
        "reset" => FaultKind::Reset,
        "refuse" => FaultKind::Refuse,
        "drop_reply" => command(
            table,
            CommandAction::DropReply { close: table.or("close", true, Field::flag)? },
        )?,
        "delay_reply" => command(table, CommandAction::DelayReply(delay()?))?,
        "delay_request" => command(table, CommandAction::DelayRequest(delay()?))?,
        "error_reply" => command(table, CommandAction::ErrorReply)?,
        "pause" => FaultKind::Pause,
        "crash" => FaultKind::Crash,
        "cancel" => FaultKind::Cancel,
        "evict" => FaultKind::Evict,
        "script_flush" => FaultKind::ScriptFlush,
        "client_kill" => FaultKind::ClientKill,
        "clock_jump" => FaultKind::ClockJump { by_ms: step(&table.required("by", "+5s")?)? },
        other => unreachable!("the fault kind {other} is listed, but has no reader"),
    })
}

fn command(table: &Table<'_>, action: CommandAction) -> Read<FaultKind> {
    let operation = table.required("op", "acquire")?.choice(Operation::NAMES, &Operation::ALL)?;
    let needs_request =
        matches!(action, CommandAction::DelayRequest(_) | CommandAction::ErrorReply);
    if operation == Operation::Notify && needs_request {
        let problem = "a notification comes from the server, and has no request to act on";
        return Err(table.mistake(
            &["op", "kind"],
            problem.to_owned(),
            "use drop_reply or delay_reply",
        ));
    }
    let count = table.or("count", 1, |field| field.whole(1..=limits::COUNT))?;
    Ok(FaultKind::Command { action, operation, count })
}

fn step(field: &Field<'_>) -> Read<i64> {
    let step = duration::signed(field.duration_text()?).map_err(|bad| field.bad_duration(bad))?;
    if step.is_zero() || step.subsec_nanos() % 1_000_000 != 0 {
        let fix = "write a step such as \"+5s\" or \"-500ms\"";
        return Err(field.mistake("must be whole milliseconds, and not zero", fix));
    }
    Ok(step.as_millis() as i64)
}

fn bandwidth(field: &Field<'_>) -> Read<u64> {
    let fix = "write bytes or bits a second, such as \"64kB/s\", \"1MiB/s\" or \"10Mbit/s\"";
    let text = field.text_or_digits().map_err(|_| field.must_be("a bandwidth", fix))?;
    let bytes = parse_bandwidth(text)
        .ok_or_else(|| field.mistake("needs a number and a clear unit", fix))?;
    if !(1.0..=limits::BYTES_PER_SECOND as f64).contains(&bytes) {
        let fix = format!("write from 1 to {} bytes a second", limits::BYTES_PER_SECOND);
        return Err(field.mistake("is out of range", fix));
    }
    Ok(bytes.round() as u64)
}

/// `kb/s` is refused: it is bytes to Redis's users and bits to a network's.
fn parse_bandwidth(text: &str) -> Option<f64> {
    let text = text.replace(char::is_whitespace, "");
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let units =
        [("B/s", 1.0), ("Bps", 1.0), ("B", 1.0), ("bit/s", 8.0), ("bps", 8.0), ("bit", 8.0)];
    let (prefix, per_byte) = units
        .into_iter()
        .find_map(|(name, per_byte)| Some((unit.strip_suffix(name)?, per_byte)))?;
    let (_, size) =
        SIZE_PREFIXES.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(prefix))?;
    Some(number.parse::<f64>().ok()? * size as f64 / per_byte)
}
