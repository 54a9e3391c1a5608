//! What to change for each cause: in words, and as the settings that try it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Cause;
use crate::fault::{Obstacle, Risk};
use crate::format::format_duration;
use crate::need::Need;
use crate::settings::{Driver, DriverName, Expiry, Lock, OnLoss, Topology};
use crate::setup::Setup;
use crate::time::round_up;

/// It leaves an overlap in place, so a gate that is to pass must tolerate that.
pub const FENCE: &str = "resource.fenced=true";
/// A suggested ttl is this much longer than the least that would do.
const HEADROOM: f64 = 1.5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remedy {
    pub cause: Cause,
    /// What to change, in sentences.
    pub advice: String,
    /// The arguments of `--set` that try it. Empty if no setting would help this variant.
    pub set: Vec<String>,
}

impl Remedy {
    pub(crate) fn in_words(cause: Cause) -> Self {
        Self { cause, advice: cause.advice().into(), set: Vec::new() }
    }
}

/// What a remedy's settings depend on.
pub struct Situation<'a> {
    pub setup: &'a Setup,
    pub longest_hold: Duration,
    /// The most of a lease that any holder used up.
    pub most_used: Duration,
    /// Whether the cause let two holds overlap, rather than only break something else.
    pub is_of_overlap: bool,
}

type Settings = Vec<String>;

impl Cause {
    /// What to change, in sentences that also suit a lock which lockstorm only watched.
    pub fn advice(self) -> &'static str {
        self.remedy().0
    }

    pub(crate) fn settings(self, situation: &Situation<'_>) -> Settings {
        self.remedy().1(situation)
    }

    fn remedy(self) -> (&'static str, fn(&Situation<'_>) -> Settings) {
        match self {
            Self::LeaseRanOut => (
                "Let a watchdog renew the lease, or make the ttl outlast the slowest job.",
                |now| now.watchdog().unwrap_or_else(|| now.longer_ttl(None)),
            ),
            Self::RenewalsBlocked => (
                "Stop the work at the loss signal, or make two thirds of the ttl outlast the outage. \
                 If the outage was brief, check that the watchdog goes on after an error.",
                |now| now.abort().unwrap_or_else(|| now.longer_ttl(now.longest_holdup())),
            ),
            Self::NotRenewed => (
                "Repair the lock's watchdog. Until then, use a lease that outlasts the slowest job.",
                |now| {
                    [vec!["lock.expiry=lease".into()], now.longer_ttl(now.longest_holdup())]
                        .concat()
                },
            ),
            Self::HolderPaused => (
                "Make the ttl outlast the pause. No ttl outlasts every pause, so also fence the resource.",
                |now| now.longer_ttl(None),
            ),
            Self::WorkerBlocked => (
                "Give the process more CPU and keep blocking calls off the lock's thread, or raise the ttl.",
                |now| if now.is_of_overlap { now.longer_ttl(None) } else { Vec::new() },
            ),
            Self::GrantCameLate => {
                ("Make the ttl outlast the slowest reply and the slowest job together.", |now| {
                    now.longer_ttl(now.longest_holdup())
                })
            }
            Self::ReleasedByAnother => {
                ("Release with a script that checks the owner and deletes in one step.", |now| {
                    now.sound_lock()
                })
            }
            Self::SharedOwner => (
                "Give each acquire an owner value of its own, and not one for the whole process.",
                |now| now.own_lock(),
            ),
            Self::WriteAfterRelease => {
                ("Commit the write before the release, or fence the resource.", |now| now.fence())
            }
            Self::ServerForgot => (
                "Keep locks on a server that syncs every write to disk and never evicts, or fence the resource.",
                |now| now.lasting_server(),
            ),
            Self::OldSnapshot => (
                "Have the server sync every write to disk, so that a restart goes back to no snapshot.",
                |now| now.lasting_server(),
            ),
            Self::Failover => {
                ("Have each grant wait for a replica, or fence the resource.", |now| {
                    now.waiting_for_replicas().unwrap_or_else(|| now.fence_overlap())
                })
            }
            Self::SplitBrain => (
                "Have each grant and renewal wait for a replica and stop the work at the loss signal, or fence the resource.",
                |now| match now.waiting_for_replicas() {
                    Some(waiting) => [waiting, Vec::from_iter(now.stop_at_loss())].concat(),
                    None => now.abort().unwrap_or_else(|| now.fence_overlap()),
                },
            ),
            Self::ClockJumped => {
                ("Slew the server's clock and never step it, or fence the resource.", |now| {
                    now.fence_overlap()
                })
            }
            Self::RedisUnreachable => (
                "Put a deadline on the whole acquire, its commands and reconnections included. A holder \
                 that cannot reach Redis must stop before its lease ends.",
                |now| now.own_lock(),
            ),
            Self::GaveUpEarly => (
                "Keep trying until the wait is over, or declare the limit as `lock.options.tries`.",
                |now| now.own_lock(),
            ),
            Self::NeverReleased => ("Release on every path, with a guard or a `finally`.", |now| {
                match now.setup.load.work.forget > 0.0 {
                    true => vec!["load.forget_ratio=0".into()],
                    false => now.sound_lock(),
                }
            }),
            Self::HolderKilled => {
                ("Set the key and its expiry in one command.", |now| now.sound_lock())
            }
            Self::ReleaseFailed => (
                "Send a release that failed again, until the server answers or the lease is over.",
                |now| now.own_lock(),
            ),
            Self::GrantUnclaimed => (
                "After an acquire whose outcome is not known, release under the same owner value.",
                |now| now.own_lock(),
            ),
            Self::NoLock => ("Take a lock around the work.", |now| now.own_lock()),
            Self::MachineStalled => ("Run it again on a quieter machine.", |_| Vec::new()),
            Self::Unknown => (
                "Read the overlap in the report. With `redis.proxy = true`, a run also sees releases that check no owner.",
                |_| Vec::new(),
            ),
        }
    }
}

impl Situation<'_> {
    fn has_own_lock(&self) -> bool {
        self.setup.lock.drivers.iter().all(Driver::is_own)
    }

    /// Changes to lockstorm's lock. Another driver's options would mean nothing to it.
    fn own_lock(&self) -> Settings {
        if self.has_own_lock() {
            return Vec::new();
        }
        let is_quorum = matches!(self.setup.redis.topology, Topology::Quorum { .. });
        let driver = if is_quorum { DriverName::Redlock } else { DriverName::Native };
        let options = (!self.setup.lock.options.is_empty()).then(|| "lock.options={}".into());
        [format!("lock.driver={driver}")].into_iter().chain(options).collect()
    }

    /// The smallest change to a lock with no known flaw.
    fn sound_lock(&self) -> Settings {
        let is_flawed_setnx = |driver: &Driver| {
            driver.abilities().limits_tries && *driver != DriverName::Setnx.into()
        };
        match self.setup.lock.drivers.iter().all(is_flawed_setnx) {
            true => vec![format!("lock.driver={}", DriverName::Setnx)],
            false => self.own_lock(),
        }
    }

    fn watchdog(&self) -> Option<Settings> {
        let Expiry::Lease(ttl) = self.setup.lock.expiry else { return None };
        let lock = Lock { expiry: Expiry::Watchdog(ttl), ..self.setup.lock.clone() };
        let need = Need::of(&Setup { lock, ..self.setup.clone() }, self.longest_hold);
        let longer = (need.ttl.mul_f64(HEADROOM) > ttl).then(|| ttl_over(need.ttl));
        self.has_own_lock()
            .then(|| ["lock.expiry=watchdog".into()].into_iter().chain(longer).collect())
    }

    /// With a `holdup`, it outlasts that and the longest hold together.
    fn longer_ttl(&self, holdup: Option<Duration>) -> Settings {
        let needed = Need::of(self.setup, self.longest_hold).ttl.max(self.most_used);
        let held_up = holdup.map_or(Duration::ZERO, |holdup| self.longest_hold + holdup);
        vec![ttl_over(needed.max(held_up).max(self.setup.lock.expiry.ttl()))]
    }

    /// The longest for which any fault keeps a command or a process waiting.
    fn longest_holdup(&self) -> Option<Duration> {
        let holdups = self.setup.faults.iter().filter_map(|fault| {
            let effect = fault.kind.effect();
            match (effect.command, effect.obstacle) {
                (Some(command), _) => command.action.delay(),
                (None, Obstacle::Latency(round_trip)) => Some(round_trip),
                (None, Obstacle::Hold | Obstacle::Outage | Obstacle::Slowdown) => {
                    Some(fault.longest_within(self.setup.duration))
                }
                _ => None,
            }
        });
        Some(holdups.max().unwrap_or_default())
    }

    fn stop_at_loss(&self) -> Option<String> {
        (self.setup.lock.on_loss == OnLoss::Continue).then(|| "lock.on_loss=abort".into())
    }

    fn abort(&self) -> Option<Settings> {
        Some(vec![self.stop_at_loss().filter(|_| self.has_own_lock())?])
    }

    /// Not every driver has tokens.
    fn fence(&self) -> Settings {
        match self.setup.resource.fenced {
            true => Vec::new(),
            false => [self.own_lock(), vec![FENCE.into()]].concat(),
        }
    }

    /// A fence is no help against a token that fell.
    fn fence_overlap(&self) -> Settings {
        if self.is_of_overlap { self.fence() } else { Vec::new() }
    }

    /// lockstorm's lock does that unless an option says otherwise.
    fn waiting_for_replicas(&self) -> Option<Settings> {
        if !self.has_own_lock() {
            return Some(self.own_lock());
        }
        self.setup.lock.options.contains_key("replicas").then(|| vec!["lock.options={}".into()])
    }

    /// Only for what the scenario does to its servers. What happened to a user's own cannot be run again.
    fn lasting_server(&self) -> Settings {
        let directives = [
            (Risk::Restart, "appendonly", "yes"),
            (Risk::Restart, "appendfsync", "always"),
            (Risk::Eviction, "maxmemory-policy", "noeviction"),
        ];
        let lacking = directives.into_iter().filter(|&(risk, name, value)| {
            self.setup.faults.iter().any(|fault| fault.kind.risk() == risk)
                && !self.setup.redis.has(name, value)
        });
        lacking.map(|(_, name, value)| format!("redis.config.{name}={value}")).collect()
    }
}

fn ttl_over(needed: Duration) -> String {
    format!("lock.ttl={}", format_duration(round_up(needed.mul_f64(HEADROOM))))
}
