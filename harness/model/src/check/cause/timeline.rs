//! What was wrong when: stalls of the machine, pauses of workers, and faults.

use crate::attempt::NOT_YET;
use crate::history::Note;
use crate::scenario::{Direction, Fault, FaultKind, Operation, Variant};
use crate::time::{Nanos, Window, nanos};

/// How far a stamp may trail its event without the harness noting a stall.
pub const SLACK: Nanos = 100_000_000;

struct Span {
    trouble: Trouble,
    during: Window,
}

#[derive(Clone, PartialEq)]
enum Trouble {
    Stall,
    Pause {
        worker: usize,
    },
    Fault {
        fault: usize,
        workers: Vec<usize>,
    },
    /// A fault on commands has met one.
    Struck {
        fault: usize,
        workers: Vec<usize>,
    },
}

/// One occurrence of a fault.
pub struct Strike<'a> {
    pub fault: &'a Fault,
    /// None, if it struck nodes or the links between them.
    pub workers: &'a [usize],
    pub during: Window,
}

/// What faults did to one worker's commands.
#[derive(Clone, Copy, Default)]
pub struct Obstruction {
    /// How long they held the commands up.
    pub delay: Nanos,
    /// Whether they may have made one fail, or held it up for a time that is not known.
    pub may_fail: bool,
}

pub struct Timeline {
    pub variant: Variant,
    open: Vec<Span>,
    /// In the order of their ends.
    ended: Vec<Span>,
}

impl Timeline {
    pub fn of(variant: &Variant) -> Self {
        Self { variant: variant.clone(), open: Vec::new(), ended: Vec::new() }
    }

    pub fn ttl(&self) -> Nanos {
        nanos(self.variant.lock.expiry.ttl())
    }

    pub fn note(&mut self, at: Nanos, note: &Note) {
        let during = Window { from: at, until: NOT_YET };
        match *note {
            Note::Stalled { until } => self.file(Trouble::Stall, at, until),
            Note::Paused { worker } => {
                self.open.push(Span { trouble: Trouble::Pause { worker }, during });
            }
            Note::Resumed { worker } | Note::Killed { worker } => {
                self.end(at, |trouble| *trouble == Trouble::Pause { worker });
            }
            Note::FaultStarted { fault, ref workers, .. } => {
                let trouble = Trouble::Fault { fault, workers: workers.clone() };
                self.open.push(Span { trouble, during });
            }
            Note::FaultStruck { fault } => self.struck(at, fault),
            Note::FaultHealed { fault, .. } => {
                self.end(at, |trouble| trouble.workers_of(fault).is_some());
            }
            _ => {}
        }
    }

    pub fn paused(&self, worker: usize, window: Window) -> Nanos {
        self.time_in(window, &Trouble::Pause { worker })
    }

    pub fn longest_pause(&self, worker: usize, window: Window) -> Nanos {
        self.lengths_in(window, &Trouble::Pause { worker }).max().unwrap_or(0)
    }

    pub fn stalled(&self, window: Window) -> Nanos {
        self.time_in(window, &Trouble::Stall)
    }

    /// The faults that were in force in `window`. One on commands is so only once it meets one.
    pub fn strikes(&self, window: Window) -> impl Iterator<Item = Strike<'_>> {
        self.spans_in(window).filter_map(|Span { trouble, during }| {
            let (Trouble::Fault { fault, workers } | Trouble::Struck { fault, workers }) = trouble
            else {
                return None;
            };
            let fault = self.variant.faults.get(*fault)?;
            let is_waiting = matches!(fault.kind, FaultKind::Command { .. })
                && matches!(trouble, Trouble::Fault { .. });
            (!is_waiting).then_some(Strike { fault, workers, during: *during })
        })
    }

    /// What kept a worker's commands of one operation from their server in `window`.
    pub fn obstruction(&self, worker: usize, window: Window, operation: Operation) -> Obstruction {
        let mut found = Obstruction::default();
        for strike in self.strikes(window) {
            let on_nodes = strike.workers.is_empty() || strike.fault.target.is_split_brain();
            if !on_nodes && !strike.workers.contains(&worker) {
                continue;
            }
            let lasted = window.overlap(strike.during.from, strike.during.until);
            let Obstruction { delay, may_fail } =
                effect(strike.fault.kind, on_nodes, operation, lasted);
            // A node that may not serve the key, such as a replica, may or may not be waited for.
            let is_in_the_way = !on_nodes || self.surely_serves(strike.fault);
            found.delay = found.delay.saturating_add(if is_in_the_way { delay } else { 0 });
            found.may_fail |= may_fail || (delay > 0 && !is_in_the_way);
        }
        found
    }

    fn struck(&mut self, at: Nanos, fault: usize) {
        let Some(workers) = self.open.iter().find_map(|span| span.trouble.workers_of(fault)) else {
            return;
        };
        let delay = match self.variant.faults.get(fault).map(|fault| fault.kind) {
            Some(FaultKind::Command { action, .. }) => action.delay().map_or(0, nanos),
            _ => 0,
        };
        let trouble = Trouble::Struck { fault, workers: workers.to_vec() };
        self.file(trouble, at, at.saturating_add(delay));
    }

    fn time_in(&self, window: Window, trouble: &Trouble) -> Nanos {
        self.lengths_in(window, trouble).sum()
    }

    fn lengths_in(&self, window: Window, trouble: &Trouble) -> impl Iterator<Item = Nanos> {
        let spans = self.spans_in(window).filter(move |span| span.trouble == *trouble);
        spans.map(move |span| window.overlap(span.during.from, span.during.until))
    }

    fn spans_in(&self, window: Window) -> impl Iterator<Item = &Span> {
        let recent =
            self.ended.iter().rev().take_while(move |span| span.during.until >= window.from);
        self.open.iter().chain(recent).filter(move |span| span.during.from <= window.until)
    }

    fn end(&mut self, at: Nanos, is_over: impl Fn(&Trouble) -> bool) {
        let over: Vec<Span> = self.open.extract_if(.., |span| is_over(&span.trouble)).collect();
        over.into_iter().for_each(|span| self.file(span.trouble, span.during.from, at));
    }

    fn file(&mut self, trouble: Trouble, from: Nanos, until: Nanos) {
        let place = self.ended.partition_point(|span| span.during.until <= until);
        self.ended.insert(place, Span { trouble, during: Window { from, until } });
    }
}

impl Trouble {
    fn workers_of(&self, wanted: usize) -> Option<&[usize]> {
        match self {
            Self::Fault { fault, workers } if *fault == wanted => Some(workers),
            _ => None,
        }
    }
}

/// What a fault that was in force for `lasted` does to an operation that it stands in the way of.
fn effect(kind: FaultKind, on_nodes: bool, operation: Operation, lasted: Nanos) -> Obstruction {
    let (delay, may_fail) = match kind {
        FaultKind::Latency { delay, jitter, direction } => {
            let ways = if direction == Direction::Both { 2 } else { 1 };
            (lasted.min(nanos((delay + jitter) * ways)), false)
        }
        FaultKind::Partition { .. } => (lasted, false),
        FaultKind::Pause if on_nodes => (lasted, false),
        FaultKind::Crash if on_nodes => (lasted, true),
        FaultKind::Refuse => (lasted, true),
        FaultKind::Bandwidth { .. } | FaultKind::Reset | FaultKind::ClientKill => (0, true),
        FaultKind::Command { action, operation: struck, .. } if struck == operation => {
            action.delay().map_or((0, true), |_| (lasted, false))
        }
        _ => (0, false),
    };
    Obstruction { delay, may_fail }
}
