//! What was seen to go on around the clients, and when. Causes and `explore` both read it.
//!
//! It has stalls of the machine, pauses and silences of workers, the faults that were in force, and what
//! the `servers` did.

mod servers;
mod unmonitored;

pub use servers::{ServerEvent, ServerEventKind, Servers};

use crate::attempt::NOT_YET;
use crate::fault::{Fault, Obstacle, Operation, Risk, Scope, Target};
use crate::history::{Note, ServerChange};
use crate::settings::Topology;
use crate::setup::Setup;
use crate::time::{Nanos, Window, nanos};

/// How far a stamp may trail its event without the harness noting a stall.
pub const SLACK: Nanos = 100_000_000;

pub struct Timeline {
    pub setup: Setup,
    pub servers: Servers,
    is_monitored: bool,
    open: Vec<Span>,
    /// In the order of their ends.
    ended: Vec<Span>,
}

struct Span {
    subject: Subject,
    during: Window,
}

#[derive(Clone, PartialEq)]
enum Subject {
    Stall,
    Pause {
        worker: usize,
    },
    Silence {
        worker: usize,
    },
    /// A server that no fault has killed does not answer.
    Down {
        node: usize,
        is_in_the_way: bool,
    },
    /// A fault on commands is `is_armed` until it heals, and has a span of its own for each that it meets.
    Fault {
        fault: usize,
        workers: Vec<usize>,
        is_on_node: bool,
        is_armed: bool,
    },
}

/// Something that one worker's commands may have met.
pub struct Obstruction {
    pub obstacle: Obstacle,
    /// Present if it was aimed at one operation. Others may queue behind that.
    pub operation: Option<Operation>,
    pub during: Window,
    pub is_on_node: bool,
    /// False for a node that may not serve the key, such as a replica, which may or may not be waited for.
    is_in_the_way: bool,
}

/// What all obstructions did to one worker's commands of one operation.
#[derive(Clone, Copy, Default)]
pub struct Blockage {
    pub delay: Nanos,
    /// Whether they may have made one fail, or held it up for a time that is not known.
    pub may_fail: bool,
}

impl Timeline {
    pub fn new(setup: Setup, is_monitored: bool) -> Self {
        Self {
            servers: Servers::new(&setup),
            setup,
            is_monitored,
            open: Vec::new(),
            ended: Vec::new(),
        }
    }

    pub fn note(&mut self, at: Nanos, note: &Note) {
        self.servers.note(note);
        if !self.is_monitored {
            unmonitored::assumed(&self.setup, at, note)
                .iter()
                .for_each(|note| self.servers.note(note));
        }
        match *note {
            Note::Stalled { until } => self.file(Subject::Stall, at, until),
            Note::Silent { worker, until } => self.file(Subject::Silence { worker }, at, until),
            Note::Paused { worker } => self.begin(Subject::Pause { worker }, at),
            Note::Resumed { worker } | Note::Killed { worker } => {
                self.end(at, |subject| *subject == Subject::Pause { worker });
            }
            Note::FaultStarted { fault, ref workers, ref nodes } => {
                let is_armed = self.setup.faults[fault].kind.command().is_some();
                let (workers, is_on_node) = (workers.clone(), !nodes.is_empty());
                self.begin(Subject::Fault { fault, workers, is_on_node, is_armed }, at);
            }
            Note::FaultStruck { fault } => self.hit(at, fault),
            Note::FaultHealed { fault, .. } => self.end(at, |subject| subject.is_of(fault)),
            Note::Server { node, since, until, is_primary, change } => {
                self.follow_outages(node, Window { from: since, until }, is_primary, change);
            }
            _ => {}
        }
    }

    pub fn paused(&self, worker: usize, window: Window) -> Nanos {
        self.lengths_in(window, Subject::Pause { worker }).sum()
    }

    pub fn longest_pause(&self, worker: usize, window: Window) -> Nanos {
        self.lengths_in(window, Subject::Pause { worker }).max().unwrap_or(0)
    }

    /// For whatever reason, a pause or a stall included.
    pub fn silent(&self, worker: usize, window: Window) -> Nanos {
        self.lengths_in(window, Subject::Silence { worker }).sum()
    }

    pub fn stalled(&self, window: Window) -> Nanos {
        self.lengths_in(window, Subject::Stall).sum()
    }

    /// The times around `window` in which a worker did not run.
    pub fn freezes(&self, worker: usize, window: Window) -> impl Iterator<Item = Window> {
        let own = [Subject::Stall, Subject::Pause { worker }, Subject::Silence { worker }];
        self.spans_in(window)
            .filter(move |span| own.contains(&span.subject))
            .map(|span| span.during)
    }

    /// The faults that were in force on nodes, or on the links between them.
    pub fn on_nodes(&self, window: Window) -> impl Iterator<Item = (&Fault, Window)> {
        self.spans_in(window).filter_map(|span| match span.subject {
            Subject::Fault { fault, is_on_node: true, is_armed: false, .. } => {
                Some((&self.setup.faults[fault], span.during))
            }
            _ => None,
        })
    }

    pub fn obstructions(&self, worker: usize, window: Window) -> impl Iterator<Item = Obstruction> {
        self.spans_in(window).filter_map(move |&Span { ref subject, during }| match *subject {
            Subject::Down { is_in_the_way, .. } => Some(Obstruction {
                obstacle: Obstacle::Outage,
                operation: None,
                during,
                is_on_node: true,
                is_in_the_way,
            }),
            Subject::Fault { fault, ref workers, is_on_node, is_armed: false } => {
                let Fault { kind, target, .. } = self.setup.faults[fault];
                let is_met = match (is_on_node, kind.scope()) {
                    (true, _) => !target.is_one_link() || workers.contains(&worker),
                    (false, Scope::Processes) => false,
                    (false, _) => workers.contains(&worker),
                };
                let (effect, is_in_the_way) =
                    (kind.effect(), !is_on_node || self.surely_serves(target));
                let (obstacle, operation) =
                    (effect.obstacle, effect.command.map(|one| one.operation));
                is_met.then_some(Obstruction {
                    obstacle,
                    operation,
                    during,
                    is_on_node,
                    is_in_the_way,
                })
            }
            Subject::Fault { .. }
            | Subject::Stall
            | Subject::Pause { .. }
            | Subject::Silence { .. } => None,
        })
    }

    /// What kept a worker's commands of one operation from their server in `window`.
    pub fn blockage(&self, worker: usize, window: Window, operation: Operation) -> Blockage {
        let mut total = Blockage::default();
        for one in self.obstructions(worker, window) {
            let lasted = window.overlap(one.during.from, one.during.until);
            let is_aimed_at_it = one.operation.is_none_or(|aim| aim == operation);
            let (delay, may_fail) = match one.obstacle {
                Obstacle::None | Obstacle::Cancellation => (0, false),
                Obstacle::Latency(round_trip) => (lasted.min(nanos(round_trip)), false),
                Obstacle::Hold => (lasted, false),
                Obstacle::Outage => (lasted, true),
                Obstacle::Slowdown | Obstacle::Interruption => (0, true),
                Obstacle::Error => (0, is_aimed_at_it),
            };
            let is_sure = one.is_in_the_way && is_aimed_at_it;
            total.delay = total.delay.saturating_add(if is_sure { delay } else { 0 });
            total.may_fail |= may_fail || (delay > 0 && !is_sure);
        }
        total
    }

    /// Whether no replica can have seen what was written in `window`.
    pub fn was_unreplicated(&self, window: Window) -> bool {
        self.on_nodes(window).any(|(fault, during)| {
            fault.target == Target::Replication
                && matches!(fault.kind.effect().obstacle, Obstacle::Hold | Obstacle::Outage)
                && during.from <= window.from
                && during.until >= window.until
        })
    }

    /// Whether a partition in `window` left this worker on the primary's side.
    pub fn was_cut_off_with_primary(&self, worker: usize, window: Window) -> bool {
        self.on_nodes(window).any(|(fault, _)| {
            [Target::PrimaryWithHolder, Target::PrimaryWithWorker(worker)].contains(&fault.target)
                && matches!(fault.kind.effect().obstacle, Obstacle::Hold | Obstacle::Outage)
        })
    }

    /// Whether a target on nodes is the one that has every key.
    fn surely_serves(&self, target: Target) -> bool {
        match (self.setup.redis.topology, target) {
            (_, Target::All) => true,
            (Topology::Single | Topology::Replicated { .. }, _) if target.node() == Some(0) => true,
            (Topology::Cluster { .. }, _) if self.setup.load.keys > 1 => false,
            _ => target == Target::Primary,
        }
    }

    fn follow_outages(
        &mut self,
        node: usize,
        seen: Window,
        is_primary: bool,
        change: ServerChange,
    ) {
        let back = match change {
            // The fault that killed it stands for its outage.
            ServerChange::Down
                if self.setup.faults.iter().any(|one| one.kind.risk() == Risk::Restart) =>
            {
                return;
            }
            ServerChange::Down => {
                let is_in_the_way = is_primary && self.servers.has_every_key(node);
                return self.begin(Subject::Down { node, is_in_the_way }, seen.from);
            }
            ServerChange::Up
            | ServerChange::Restarted(_)
            | ServerChange::Promoted { beside: None } => node,
            ServerChange::Promoted { beside: Some(replaced) } => replaced,
            ServerChange::Demoted
            | ServerChange::Evicted
            | ServerChange::Flushed
            | ServerChange::ClockStepped { .. } => {
                return;
            }
        };
        self.end(
            seen.until,
            |subject| matches!(*subject, Subject::Down { node, .. } if node == back),
        );
    }

    fn hit(&mut self, at: Nanos, fault: usize) {
        let armed = self
            .open
            .iter()
            .find(|span| span.subject.is_of(fault))
            .map(|span| span.subject.clone());
        let (Some(Subject::Fault { workers, is_on_node, .. }), Some(command)) =
            (armed, self.setup.faults[fault].kind.command())
        else {
            return;
        };
        let subject = Subject::Fault { fault, workers, is_on_node, is_armed: false };
        if !command.silences() {
            self.file(subject, at, at.saturating_add(command.action.delay().map_or(0, nanos)));
        } else if self.open.iter().all(|span| span.subject != subject) {
            self.begin(subject, at);
        }
    }

    fn lengths_in(&self, window: Window, subject: Subject) -> impl Iterator<Item = Nanos> {
        let spans = self.spans_in(window).filter(move |span| span.subject == subject);
        spans.map(move |span| window.overlap(span.during.from, span.during.until))
    }

    fn spans_in(&self, window: Window) -> impl Iterator<Item = &Span> {
        let recent =
            self.ended.iter().rev().take_while(move |span| span.during.until >= window.from);
        self.open.iter().chain(recent).filter(move |span| span.during.from <= window.until)
    }

    fn begin(&mut self, subject: Subject, from: Nanos) {
        self.open.push(Span { subject, during: Window { from, until: NOT_YET } });
    }

    fn end(&mut self, at: Nanos, is_over: impl Fn(&Subject) -> bool) {
        let over: Vec<Span> = self.open.extract_if(.., |span| is_over(&span.subject)).collect();
        over.into_iter().for_each(|span| self.file(span.subject, span.during.from, at));
    }

    fn file(&mut self, subject: Subject, from: Nanos, until: Nanos) {
        let place = self.ended.partition_point(|span| span.during.until <= until);
        self.ended.insert(place, Span { subject, during: Window { from, until } });
    }
}

impl Subject {
    fn is_of(&self, wanted: usize) -> bool {
        matches!(*self, Self::Fault { fault, .. } if fault == wanted)
    }
}
