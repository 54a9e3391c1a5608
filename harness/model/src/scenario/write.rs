//! Writes resolved scenarios as TOML, with every default spelt out, so that a saved run still
//! means the same when a default changes.

use std::collections::BTreeSet;
use std::time::Duration;

use toml::{Table, Value};

use super::duration::format_step;
use super::names::format_bandwidth;
use super::{
    Acquire, CommandAction, Driver, Expiry, Fault, FaultKind, Gate, KeyChoice, Load, Lock, Pace,
    Redis, Scenario, Spread, Topology, Variant, format_duration,
};
use crate::invariant::Invariant;

macro_rules! table {
    ($($key:literal => $value:expr),* $(,)?) => {
        Table::from_iter([$(($key.to_owned(), Value::from($value))),*])
    };
}

impl Scenario {
    /// A file that parses back to an equal scenario.
    pub fn to_toml(&self) -> String {
        let complete = |variant: &Variant| {
            let mut table = table!("name" => variant.name.as_str());
            table.extend(settings(variant));
            table
        };
        let file = table!(
            "name" => self.name.as_str(),
            "description" => self.description.as_str(),
            "variant" => self.variants.iter().map(complete).collect::<Vec<_>>(),
        );
        file.to_string()
    }
}

impl Variant {
    /// A file that parses back to a scenario of this variant alone.
    pub fn to_toml(&self) -> String {
        let mut file = settings(self);
        file.extend(table!("variant" => vec![table!("name" => self.name.as_str())]));
        file.to_string()
    }
}

fn settings(variant: &Variant) -> Table {
    table!(
        "duration" => format_duration(variant.duration),
        "warmup" => format_duration(variant.warmup),
        "drain" => format_duration(variant.drain),
        "seed" => whole(variant.seed),
        "redis" => redis(&variant.redis),
        "lock" => lock(&variant.lock),
        "load" => load(&variant.load),
        "resource" => table!(
            "kind" => variant.resource.kind.name(),
            "fenced" => variant.resource.fenced,
        ),
        "fault" => variant.faults.iter().map(fault).collect::<Vec<_>>(),
        "gate" => gate(&variant.gate),
    )
}

/// TOML's integers stop at 63 bits, so a larger seed goes in quotes.
fn whole(number: impl TryInto<i64> + ToString + Copy) -> Value {
    number.try_into().map_or_else(|_| Value::String(number.to_string()), Value::Integer)
}

fn redis(redis: &Redis) -> Table {
    let mut table = table!("topology" => redis.topology.name());
    table.extend(match redis.topology {
        Topology::Single => table!(),
        Topology::Replicated { replicas } | Topology::Sentinel { replicas } => {
            table!("replicas" => whole(replicas))
        }
        Topology::Cluster { primaries, replicas } => {
            table!("primaries" => whole(primaries), "replicas" => whole(replicas))
        }
        Topology::Quorum { nodes } => table!("nodes" => whole(nodes)),
    });
    table.extend(table!("config" => redis.config.clone(), "proxy" => redis.proxy));
    table
}

fn lock(lock: &Lock) -> Table {
    let mut table = match lock.drivers.as_slice() {
        [only] => table!("driver" => driver(only)),
        fleet => table!("driver" => fleet.iter().map(driver).collect::<Vec<_>>()),
    };
    table.extend(match lock.acquire {
        Acquire::Lock => table!("acquire" => "lock"),
        Acquire::TryLock { wait } => {
            table!("acquire" => "try_lock", "wait" => format_duration(wait))
        }
    });
    // Options are read from TOML, so each has a TOML form.
    let options = lock.options.iter();
    let options =
        options.filter_map(|(key, value)| Some((key.clone(), Value::try_from(value).ok()?)));
    table.extend(table!(
        "expiry" => match lock.expiry {
            Expiry::Lease(_) => "lease",
            Expiry::Watchdog(_) => "watchdog",
        },
        "ttl" => format_duration(lock.expiry.ttl()),
        "on_loss" => lock.on_loss.name(),
        "options" => options.collect::<Table>(),
    ));
    table
}

fn driver(driver: &Driver) -> Value {
    match driver {
        Driver::BuiltIn { name, version: None } => name.as_str().into(),
        Driver::BuiltIn { name, version: Some(version) } => {
            table!("name" => name.as_str(), "version" => version.as_str()).into()
        }
        Driver::Command(words) => table!("command" => words.clone()).into(),
    }
}

fn load(load: &Load) -> Table {
    let mut table = table!(
        "workers" => whole(load.workers),
        "clients" => whole(load.clients),
        "keys" => whole(load.keys),
    );
    table.extend(match load.key_choice {
        KeyChoice::Uniform => table!("key_distribution" => "uniform"),
        KeyChoice::Zipf { exponent } => {
            table!("key_distribution" => "zipf", "zipf_exponent" => exponent)
        }
        KeyChoice::Sequential { repeat } => {
            table!("key_distribution" => "sequential", "key_repeat" => whole(repeat))
        }
    });
    table.extend(match load.pace {
        Pace::Closed { think } => table!("think" => spread(think)),
        Pace::Open { rate, arrivals, queue } => {
            table!("rate" => rate, "arrivals" => arrivals.name(), "queue" => whole(queue))
        }
    });
    table.extend(table!(
        "hold" => spread(load.hold),
        "depth" => load.depth,
        "fail_ratio" => load.work.fail,
        "hang_ratio" => load.work.hang,
        "forget_ratio" => load.work.forget,
    ));
    table
}

fn spread(spread: Spread) -> Value {
    match spread {
        Spread::Fixed(duration) => format_duration(duration).into(),
        Spread::Uniform { low, high } => {
            format!("{}..{}", format_duration(low), format_duration(high)).into()
        }
        Spread::Exponential { mean } => {
            table!("distribution" => "exponential", "mean" => format_duration(mean)).into()
        }
        Spread::LogNormal { median, p99, max } => {
            let mut table = table!(
                "distribution" => "lognormal",
                "median" => format_duration(median),
                "p99" => format_duration(p99),
            );
            table.extend(optional("max", max));
            table.into()
        }
    }
}

fn optional(key: &str, duration: Option<Duration>) -> Option<(String, Value)> {
    Some((key.to_owned(), format_duration(duration?).into()))
}

fn fault(fault: &Fault) -> Table {
    let mut table = table!(
        "kind" => fault.kind.name(),
        "target" => fault.target.to_string(),
        "at" => format_duration(fault.at),
    );
    table.extend(optional("for", fault.lasts));
    table.extend(optional("every", fault.every));
    table.extend(match fault.kind {
        FaultKind::Latency { delay, jitter, direction } => table!(
            "delay" => format_duration(delay),
            "jitter" => format_duration(jitter),
            "direction" => direction.name(),
        ),
        FaultKind::Partition { direction } => table!("direction" => direction.name()),
        FaultKind::Bandwidth { bytes_per_second, direction } => {
            table!("rate" => format_bandwidth(bytes_per_second), "direction" => direction.name())
        }
        FaultKind::Command { action, operation, count } => {
            let mut own = table!("op" => operation.name(), "count" => count);
            own.extend(optional("delay", action.delay()));
            if let CommandAction::DropReply { close } = action {
                own.extend(table!("close" => close));
            }
            own
        }
        FaultKind::ClockJump { by_ms } => table!("by" => format_step(by_ms)),
        FaultKind::Reset
        | FaultKind::Refuse
        | FaultKind::Pause
        | FaultKind::Crash
        | FaultKind::Cancel
        | FaultKind::Evict
        | FaultKind::ScriptFlush
        | FaultKind::ClientKill => table!(),
    });
    table
}

fn gate(gate: &Gate) -> Table {
    let names = |set: &BTreeSet<Invariant>| set.iter().map(|each| each.name()).collect::<Vec<_>>();
    table!(
        "expect_violated" => names(&gate.expect_violated),
        "tolerate" => names(&gate.tolerate),
        "thresholds" => gate.thresholds.iter().map(|each| each.text.as_str()).collect::<Vec<_>>(),
        "wait_tolerance" => format_duration(gate.wait_tolerance),
        "speed_only" => gate.speed_only,
    )
}
