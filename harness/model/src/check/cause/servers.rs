//! How servers lose a lock before its time: a restart, an eviction, a failover, a clock that steps.

use super::timeline::{Strike, Timeline};
use super::{Cause, Suspect};
use crate::scenario::{Fault, FaultKind, Target, Topology};
use crate::time::{Nanos, Window, nanos};

impl Timeline {
    /// Whether a fault on nodes struck the one that has every key.
    pub(super) fn surely_serves(&self, fault: &Fault) -> bool {
        match (self.variant.redis.topology, fault.target) {
            (_, Target::All) => true,
            (Topology::Single | Topology::Replicated { .. }, Target::Node(0)) => true,
            (Topology::Cluster { .. }, _) if self.variant.load.keys > 1 => false,
            (_, target) => target == Target::Primary,
        }
    }

    /// The restarts and evictions in `window`, each of which can lose a key.
    pub(super) fn forgetting(&self, window: Window) -> impl Iterator<Item = Suspect> {
        self.on_primaries(window).filter_map(move |strike| {
            // A kill comes as its fault starts, and an eviction at some moment before it heals.
            let began_within = strike.during.from >= window.from;
            let is_sure = match strike.fault.kind {
                FaultKind::Evict => match self.setting("maxmemory-policy").as_str() {
                    "" | "noeviction" => return None,
                    // A `volatile-*` policy spares a key with no expiry.
                    policy => policy.starts_with("allkeys") || self.locks_expire(),
                },
                FaultKind::Crash if began_within && is_back(&strike, window.until) => {
                    // SIGKILL spares the page cache, so the log survives however it is synced.
                    if self.setting("appendonly") == "yes" {
                        return None;
                    }
                    // A snapshot may have had the key, and so may a replica that took over.
                    self.setting("save").trim_matches('"').is_empty()
                        && !self.variant.redis.topology.fails_over()
                }
                _ => return None,
            };
            Some(if is_sure && began_within && self.surely_serves(strike.fault) {
                Suspect::Sure(Cause::ServerForgot)
            } else {
                Suspect::Possible(Cause::ServerForgot)
            })
        })
    }

    /// How a replica may have taken over in `window`, if one may have.
    pub(super) fn takeover(&self, window: Window) -> Option<Cause> {
        let cause = |strike: Strike<'_>| match strike.fault.kind {
            FaultKind::Crash if !is_back(&strike, window.until) => Some(Cause::Failover),
            FaultKind::Partition { .. } | FaultKind::Refuse | FaultKind::Pause => {
                Some(Cause::SplitBrain)
            }
            _ => None,
        };
        self.on_primaries(window)
            .filter(|_| self.variant.redis.topology.fails_over())
            .filter_map(cause)
            .min()
    }

    /// Whether no replica can have seen what was written in `window`.
    pub(super) fn was_unreplicated(&self, window: Window) -> bool {
        self.strikes(window).any(|Strike { fault, during, .. }| {
            fault.target == Target::Replication
                && matches!(fault.kind, FaultKind::Partition { .. } | FaultKind::Refuse)
                && during.from <= window.from
                && during.until >= window.until
        })
    }

    /// The furthest that a server's clock got ahead and behind in `window`, from where it began.
    pub(super) fn clock_swing(&self, window: Window) -> (Nanos, Nanos) {
        let mut steps = Vec::new();
        for Strike { fault, during, .. } in self.on_primaries(window) {
            if let FaultKind::ClockJump { by_ms } = fault.kind {
                steps.push((during.from, by_ms));
                steps.extend(fault.lasts.map(|_| (during.until, -by_ms)));
            }
        }
        steps.retain(|(at, _)| (window.from..=window.until).contains(at));
        steps.sort_unstable();
        let (mut offset_ms, mut ahead_ms, mut behind_ms) = (0_i64, 0, 0);
        for (_, by_ms) in steps {
            offset_ms = offset_ms.saturating_add(by_ms);
            (ahead_ms, behind_ms) = (offset_ms.max(ahead_ms), offset_ms.min(behind_ms));
        }
        let length = |millis: i64| millis.unsigned_abs().saturating_mul(1_000_000);
        (length(ahead_ms), length(behind_ms))
    }

    /// The faults on nodes that may be primaries.
    fn on_primaries(&self, window: Window) -> impl Iterator<Item = Strike<'_>> {
        let is_fixed = matches!(self.variant.redis.topology, Topology::Replicated { .. });
        self.strikes(window).filter(move |strike| {
            (strike.workers.is_empty() || strike.fault.target.is_split_brain())
                && match strike.fault.target {
                    Target::Replica | Target::Replication => false,
                    Target::Node(node) => node == 0 || !is_fixed,
                    _ => true,
                }
        })
    }

    fn locks_expire(&self) -> bool {
        !self.variant.lock.drivers.iter().any(|driver| driver.is_named("broken-no-ttl"))
    }

    /// A directive of the servers, in lower case, or nothing if they have its default.
    fn setting(&self, name: &str) -> String {
        let value = self.variant.redis.config.get(name);
        value.map(|value| value.to_ascii_lowercase()).unwrap_or_default()
    }
}

/// Whether a crashed server had been started again by `at`.
fn is_back(crash: &Strike<'_>, at: Nanos) -> bool {
    crash.fault.lasts.is_some_and(|lasts| crash.during.from.saturating_add(nanos(lasts)) <= at)
}
