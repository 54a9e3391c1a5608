//! Tells a lock that is stuck for good from one that is slow to recover.
//!
//! A library's timeouts and pauses do not shrink with the ttl, so a trial is too short to tell. One
//! that ends with nobody served is run again, for longer than any of those last.

use std::time::Duration;

use crate::attempt::{Change, Outcome};
use crate::history::Note;
use crate::scenario::{
    Comparison, Fault, FaultKind, Figure, Risk, Target, Threshold, Variant, format_duration,
};
use crate::time::{Nanos, nanos};

const RECOVERY: Duration = Duration::from_secs(10);
/// An election may have to be repeated, and then the old primary must rejoin as a replica.
const RECOVERY_FROM_FAILOVER: Duration = Duration::from_secs(30);
/// For faults that fall later in the second run than in the first.
const MARGIN: Duration = Duration::from_secs(2);
/// Between shorter stalls a lock has time to recover, and on a busy machine they would eat the margin.
const LONG_STALL_NS: Nanos = 1_000_000_000;

/// How long a sound lock may serve nobody once the last fault is over.
pub fn patience(variant: &Variant) -> Duration {
    // A fault on any server shortens the timers, so a busy machine may do the rest.
    let is_on_servers = |fault: &Fault| {
        fault.may_isolate_node()
            || fault.kind.risk() == Risk::PlannedTakeover
            || fault.target == Target::Replication
    };
    let fails_over =
        variant.redis.topology.fails_over() && variant.faults.iter().any(is_on_servers);
    variant.lock.expiry.ttl() * 3 + if fails_over { RECOVERY_FROM_FAILOVER } else { RECOVERY }
}

pub fn prolonged(variant: &Variant) -> Variant {
    Variant { duration: variant.duration + patience(variant) + MARGIN, ..variant.clone() }
}

/// What makes `run` fail for it.
pub fn threshold(variant: &Variant) -> Threshold {
    let limit = patience(variant);
    Threshold {
        figure: Figure::StuckMax,
        comparison: Comparison::Below,
        limit: limit.as_millis() as f64,
        text: format!("stuck_max < {}", format_duration(limit)),
    }
}

/// The stretch at the end of the load in which nobody held a lock and no fault was at work.
#[derive(Default)]
pub struct IdleTail {
    pub since: Nanos,
    /// Less the machine's long stalls. Zero until the load stops.
    pub length: Nanos,
    stalled: Nanos,
    holders: usize,
    is_settled: bool,
}

impl IdleTail {
    pub fn change(&mut self, at: Nanos, change: Change) {
        match change {
            Change::Answered(Outcome::Acquired) => self.holders += 1,
            Change::Exited(_) => {
                self.holders -= 1;
                self.restart(at);
            }
            _ => {}
        }
    }

    pub fn note(&mut self, at: Nanos, note: &Note, variant: &Variant) {
        match *note {
            Note::Started | Note::FaultStarted { .. } | Note::FaultHealed { .. } => {
                self.restart(at)
            }
            Note::Stalled { until } if until >= at + LONG_STALL_NS => {
                self.stalled += until.saturating_sub(at.max(self.since))
            }
            Note::FaultStruck { fault } => self.strike(at, variant.faults[fault].kind),
            Note::Stopped if !self.is_settled && self.holders == 0 => {
                self.length = at.saturating_sub(self.since + self.stalled);
                self.is_settled = true;
            }
            _ => {}
        }
    }

    fn strike(&mut self, at: Nanos, kind: FaultKind) {
        let Some(command) = kind.command() else { return };
        if command.silences() {
            // That silence never heals, and a client with no timeout is right to wait on.
            self.is_settled = true;
        } else {
            self.restart(at + command.action.delay().map_or(0, nanos));
        }
    }

    fn restart(&mut self, at: Nanos) {
        if !self.is_settled && at > self.since {
            (self.since, self.stalled) = (at, 0);
        }
    }
}
