//! What the faults of a trial may have done to each worker, and when.
//!
//! Wherever the history leaves room, it assumes the worst, so that the lock gets the benefit.

use super::Diagnosis;
use super::trouble::may_fail_over;
use crate::attempt::{Attempt, NOT_YET};
use crate::history::Note;
use crate::scenario::{CommandAction, Fault, FaultKind, Redis, Target, Topology, Variant};
use crate::time::{Nanos, Window, nanos};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Nature {
    /// The worker does not run.
    Frozen,
    /// The replies that it holds up all arrive at its end.
    Blocked,
    /// Any reply in it may be old. A lost connection counts as this to the end of the trial, since a
    /// library's pauses before it reconnects do not shrink with the ttl.
    Slowed,
    /// One command fails at once.
    Hiccup,
}

struct Spell {
    nature: Nature,
    /// Empty means all of them.
    workers: Vec<usize>,
    during: Window,
    /// The fault whose healing ends it.
    fault: Option<usize>,
}

/// A time in which the servers may have lost a lock that was within its lease.
struct Upheaval {
    excuse: Diagnosis,
    during: Window,
    /// The fault whose healing ends it.
    fault: Option<usize>,
}

pub struct Weather {
    faults: Vec<Fault>,
    redis: Redis,
    ttl: Nanos,
    spells: Vec<Spell>,
    /// By fault, the workers whose links it acts on.
    victims: Vec<Vec<usize>>,
    upheavals: Vec<Upheaval>,
    pub clock_jumped: bool,
}

impl Weather {
    pub fn new(variant: &Variant) -> Self {
        Self {
            faults: variant.faults.clone(),
            redis: variant.redis.clone(),
            ttl: nanos(variant.lock.expiry.ttl()),
            spells: Vec::new(),
            victims: vec![Vec::new(); variant.faults.len()],
            upheavals: Vec::new(),
            clock_jumped: false,
        }
    }

    pub fn note(&mut self, at: Nanos, note: &Note) {
        match *note {
            Note::FaultStarted { fault, ref workers, ref nodes } => {
                self.victims[fault] = if nodes.is_empty() { workers.clone() } else { Vec::new() };
                self.start(at, fault, !nodes.is_empty());
            }
            Note::FaultStruck { fault } => self.strike(at, fault),
            Note::FaultHealed { fault, .. } => {
                for spell in self.spells.iter_mut().filter(|spell| spell.fault == Some(fault)) {
                    spell.during.until = spell.during.until.min(at);
                }
                for upheaval in self.upheavals.iter_mut().filter(|one| one.fault == Some(fault)) {
                    upheaval.during.until = at + self.ttl / 3;
                }
            }
            Note::Stalled { until } => self.spells.push(Spell {
                nature: Nature::Frozen,
                workers: Vec::new(),
                during: Window { from: at, until },
                fault: None,
            }),
            _ => {}
        }
    }

    /// Whether every command and reply got through, if only slowly.
    pub fn was_calm(&self) -> bool {
        let is_latency =
            |fault: usize| matches!(self.faults[fault].kind, FaultKind::Latency { .. });
        let loses_nothing =
            |spell: &Spell| spell.nature == Nature::Frozen || spell.fault.is_some_and(is_latency);
        self.upheavals.is_empty() && self.spells.iter().all(loses_nothing)
    }

    /// Why the servers may have lost a lock in that time, if they may.
    pub fn upheaval(&self, from: Nanos, until: Nanos) -> Option<Diagnosis> {
        let meets = |one: &&Upheaval| one.during.from <= until && from <= one.during.until;
        self.upheavals.iter().filter(meets).map(|one| one.excuse).min()
    }

    /// The earliest that this hold's lease can have begun.
    pub fn granted_after(&self, hold: &Attempt) -> Nanos {
        // Room for a busy machine between a grant and its stamp.
        let slack = self.ttl / 3;
        let mut earliest = hold.answered.saturating_sub(slack);
        // Latest end first, since one spell can hand a reply on to the next.
        let mut spells: Vec<&Spell> = self.of_worker(hold.worker).collect();
        spells.sort_by_key(|spell| std::cmp::Reverse(spell.during.until));
        for Spell { nature, during, .. } in spells {
            // The end of a spell is stamped a moment after what it held has been let go.
            let was_over = during.until <= hold.answered.saturating_add(slack / 2);
            let may_have_delayed = during.from <= hold.answered
                && during.until >= earliest
                && (was_over || *nature != Nature::Blocked);
            if may_have_delayed {
                earliest = earliest.min(during.from.saturating_sub(slack));
            }
        }
        earliest.max(hold.asked)
    }

    /// Whether this hold's first lease certainly still ran at `at`.
    pub fn is_within_lease(&self, hold: &Attempt, at: Nanos) -> bool {
        at < self.granted_after(hold) + self.ttl - self.ttl / 10
    }

    pub fn was_troubled(&self, hold: &Attempt, until: Nanos) -> bool {
        self.since_grant(hold, until).next().is_some()
    }

    pub fn was_frozen(&self, hold: &Attempt, until: Nanos) -> bool {
        self.since_grant(hold, until).any(|nature| nature == Nature::Frozen)
    }

    /// Whether nothing stood in a renewal's way but one prompt error. However short anything else is,
    /// it may have met the only renewal of a library that renews late in the lease.
    pub fn let_renewals_through(&self, hold: &Attempt, until: Nanos) -> bool {
        matches!(Vec::from_iter(self.since_grant(hold, until))[..], [] | [Nature::Hiccup])
    }

    fn since_grant(&self, hold: &Attempt, until: Nanos) -> impl Iterator<Item = Nature> {
        let window = Window { from: self.granted_after(hold), until };
        self.of_worker(hold.worker)
            .filter(move |spell| window.overlap(spell.during.from, spell.during.until) > 0)
            .map(|spell| spell.nature)
    }

    fn of_worker(&self, worker: usize) -> impl Iterator<Item = &Spell> {
        self.spells
            .iter()
            .filter(move |spell| spell.workers.is_empty() || spell.workers.contains(&worker))
    }

    fn start(&mut self, at: Nanos, fault: usize, on_server: bool) {
        let Fault { kind, target, .. } = self.faults[fault];
        self.clock_jumped |= matches!(kind, FaultKind::ClockJump { .. });
        let fails_over = may_fail_over(self.redis.topology, kind, target);
        let forgets = on_server && self.makes_forget(kind, target);
        if forgets || fails_over {
            self.upheavals.push(Upheaval {
                excuse: if forgets { Diagnosis::ServerForgot } else { Diagnosis::FailedOver },
                during: Window { from: at, until: NOT_YET },
                // An election can come long after its cause has healed.
                fault: (!fails_over).then_some(fault),
            });
        }
        match kind {
            FaultKind::Pause if !on_server => self.until_healed(Nature::Frozen, fault, at, NOT_YET),
            FaultKind::Partition { .. } if !on_server => {
                self.until_healed(Nature::Blocked, fault, at, NOT_YET)
            }
            // A client of several servers can get its answer while one of them is silent.
            FaultKind::Pause
            | FaultKind::Partition { .. }
            | FaultKind::Latency { .. }
            | FaultKind::Bandwidth { .. } => self.until_healed(Nature::Slowed, fault, at, NOT_YET),
            FaultKind::Reset | FaultKind::Refuse | FaultKind::ClientKill => {
                self.add(Nature::Slowed, fault, at, NOT_YET)
            }
            FaultKind::Crash | FaultKind::Evict if on_server => {
                self.add(Nature::Slowed, fault, at, NOT_YET)
            }
            FaultKind::ScriptFlush => self.add(Nature::Hiccup, fault, at, at + 1),
            _ => {}
        }
    }

    fn makes_forget(&self, kind: FaultKind, target: Target) -> bool {
        let is = |directive: &str, value: &str| {
            self.redis.config.get(directive).map(|set| set.eq_ignore_ascii_case(value))
        };
        let is_durable = [is("appendonly", "yes"), is("appendfsync", "always")] == [Some(true); 2];
        let is_bystander =
            target == Target::Replica && matches!(self.redis.topology, Topology::Replicated { .. });
        match kind {
            FaultKind::ClockJump { .. } => true,
            FaultKind::Crash => !is_durable && !is_bystander,
            FaultKind::Evict => is("maxmemory-policy", "noeviction") == Some(false),
            _ => false,
        }
    }

    fn strike(&mut self, at: Nanos, fault: usize) {
        let FaultKind::Command { action, .. } = self.faults[fault].kind else { return };
        match action {
            CommandAction::DelayReply(delay) | CommandAction::DelayRequest(delay) => {
                self.until_healed(Nature::Blocked, fault, at, at + nanos(delay))
            }
            CommandAction::DropReply { .. } => self.add(Nature::Slowed, fault, at, NOT_YET),
            CommandAction::ErrorReply => self.add(Nature::Hiccup, fault, at, at + 1),
        }
    }

    fn add(&mut self, nature: Nature, fault: usize, from: Nanos, until: Nanos) {
        let workers = self.victims[fault].clone();
        self.spells.push(Spell { nature, workers, during: Window { from, until }, fault: None });
    }

    fn until_healed(&mut self, nature: Nature, fault: usize, from: Nanos, until: Nanos) {
        let workers = self.victims[fault].clone();
        self.spells.push(Spell {
            nature,
            workers,
            during: Window { from, until },
            fault: Some(fault),
        });
    }
}
