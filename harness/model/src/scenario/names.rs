//! What the resolved types are called in scenario files and in output.

use std::fmt;

use super::duration::format_step;
use super::{
    Arrivals, CommandAction, Direction, Driver, Fault, FaultKind, Figure, OnLoss, Operation,
    Quantile, ResourceKind, Target, Timing, format_duration,
};

/// Gives a type its `ALL`, `NAMES`, `name` and `Display` from one list.
macro_rules! named {
    ($type:ty { $($name:literal => $case:ident $(($($field:path),+))?,)+ }) => {
        impl $type {
            pub const ALL: [Self; Self::NAMES.len()] = [$(Self::$case $(($($field),+))?),+];
            /// The names of [`Self::ALL`], in the same order.
            pub const NAMES: &'static [&'static str] = &[$($name),+];

            /// Its name in a scenario.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$case $(($($field),+))? => $name,)+
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(self.name())
            }
        }
    };
}

named!(Arrivals { "poisson" => Poisson, "even" => Even, });
named!(Direction { "both" => Both, "requests" => Requests, "replies" => Replies, });
named!(OnLoss { "continue" => Continue, "abort" => Abort, });
named!(ResourceKind { "counter" => Counter, "once" => Once, });
named!(Operation {
    "acquire" => Acquire,
    "renew" => Renew,
    "release" => Release,
    "notify" => Notify,
});
named!(Figure {
    "acquired" => Acquired,
    "throughput" => Throughput,
    "refused_ratio" => RefusedRatio,
    "error_ratio" => ErrorRatio,
    "dropped" => Dropped,
    "wait_p50" => Timing(Timing::Wait, Quantile::P50),
    "wait_p90" => Timing(Timing::Wait, Quantile::P90),
    "wait_p99" => Timing(Timing::Wait, Quantile::P99),
    "wait_p999" => Timing(Timing::Wait, Quantile::P999),
    "wait_max" => Timing(Timing::Wait, Quantile::Max),
    "hold_p50" => Timing(Timing::Hold, Quantile::P50),
    "hold_p90" => Timing(Timing::Hold, Quantile::P90),
    "hold_p99" => Timing(Timing::Hold, Quantile::P99),
    "hold_p999" => Timing(Timing::Hold, Quantile::P999),
    "hold_max" => Timing(Timing::Hold, Quantile::Max),
    "handoff_p50" => Timing(Timing::Handoff, Quantile::P50),
    "handoff_p90" => Timing(Timing::Handoff, Quantile::P90),
    "handoff_p99" => Timing(Timing::Handoff, Quantile::P99),
    "handoff_p999" => Timing(Timing::Handoff, Quantile::P999),
    "handoff_max" => Timing(Timing::Handoff, Quantile::Max),
    "stuck_max" => StuckMax,
    "fairness" => Fairness,
    "commands_per_acquire" => CommandsPerAcquire,
    "duplicates" => Duplicates,
    "keys_left" => KeysLeft,
    "channels_left" => ChannelsLeft,
});

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => formatter.write_str("all"),
            Self::Holder => formatter.write_str("holder"),
            Self::Waiter => formatter.write_str("waiter"),
            Self::Worker(number) => write!(formatter, "worker:{number}"),
            Self::Primary => formatter.write_str("primary"),
            Self::Replica => formatter.write_str("replica"),
            Self::Replication => formatter.write_str("replication"),
            Self::Node(number) => write!(formatter, "node:{number}"),
            Self::PrimaryWithHolder => formatter.write_str("primary+holder"),
            Self::PrimaryWithWorker(number) => write!(formatter, "primary+worker:{number}"),
        }
    }
}

/// `native`, `redisson 4.8.0`, or a command line.
impl fmt::Display for Driver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn { name, version: None } => formatter.write_str(name),
            Self::BuiltIn { name, version: Some(version) } => write!(formatter, "{name} {version}"),
            Self::Command(words) => formatter.write_str(&words.join(" ")),
        }
    }
}

/// `pause holder at 200ms for 1.5s`, or `latency (10ms, replies) worker:0 at 0s`.
impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.kind.name())?;
        let details = details(self.kind);
        if !details.is_empty() {
            write!(formatter, " ({})", details.join(", "))?;
        }
        write!(formatter, " {} at {}", self.target, format_duration(self.at))?;
        if let Some(lasts) = self.lasts {
            write!(formatter, " for {}", format_duration(lasts))?;
        }
        if let Some(every) = self.every {
            write!(formatter, " every {}", format_duration(every))?;
        }
        Ok(())
    }
}

/// A fault's own settings, without those that are at their defaults.
fn details(kind: FaultKind) -> Vec<String> {
    let one_way =
        |direction: Direction| (direction != Direction::Both).then(|| direction.to_string());
    let details = match kind {
        FaultKind::Latency { delay, jitter, direction } => vec![
            Some(format_duration(delay)),
            (!jitter.is_zero()).then(|| format!("jitter {}", format_duration(jitter))),
            one_way(direction),
        ],
        FaultKind::Partition { direction } => vec![one_way(direction)],
        FaultKind::Bandwidth { bytes_per_second, direction } => {
            vec![Some(format_bandwidth(bytes_per_second)), one_way(direction)]
        }
        FaultKind::Command { action, operation, count } => vec![
            Some(operation.to_string()),
            (count > 1).then(|| format!("{count} times")),
            action.delay().map(format_duration),
            (action == CommandAction::DropReply { close: false }).then(|| "silent".into()),
        ],
        FaultKind::ClockJump { by_ms } => vec![Some(format_step(by_ms))],
        _ => Vec::new(),
    };
    details.into_iter().flatten().collect()
}

/// The multiples of a byte or a bit that a bandwidth may be written in, smallest first.
pub(super) const SIZE_PREFIXES: [(&str, u64); 7] = [
    ("", 1),
    ("k", 1_000),
    ("Ki", 1 << 10),
    ("M", 1_000_000),
    ("Mi", 1 << 20),
    ("G", 1_000_000_000),
    ("Gi", 1 << 30),
];

/// In the largest unit that keeps it exact.
pub(super) fn format_bandwidth(bytes_per_second: u64) -> String {
    let exact = SIZE_PREFIXES.into_iter().rfind(|(_, size)| bytes_per_second.is_multiple_of(*size));
    let (prefix, size) = exact.unwrap_or(SIZE_PREFIXES[0]);
    format!("{}{prefix}B/s", bytes_per_second / size)
}
