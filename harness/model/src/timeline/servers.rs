//! The times at which the servers may have lost a lock before its end, or brought an old one back.

use std::collections::{BTreeMap, BTreeSet};

use crate::attempt::NOT_YET;
use crate::history::{Note, Restored, ServerChange};
use crate::settings::Topology;
use crate::setup::Setup;
use crate::time::{Nanos, Window};

#[derive(Clone, Copy)]
pub struct ServerEvent {
    pub kind: ServerEventKind,
    pub during: Window,
    /// A lock that was held before this stamp surely met it. Zero, if its server may not have had the lock.
    pub certain_before: Nanos,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ServerEventKind {
    Restart(Restored),
    /// Or a flush.
    Eviction,
    ClockStep {
        by_ms: i64,
    },
    /// A replica took over from a primary that was down, or had stepped down.
    Failover,
    /// It lasts for as long as the old primary runs beside the new one.
    SplitBrain,
}

pub struct Servers {
    topology: Topology,
    has_one_key: bool,
    is_durable: bool,
    unused: Vec<usize>,
    /// For each node that does not answer, when it stopped.
    down: BTreeMap<usize, Window>,
    /// The old primaries that have not become replicas.
    deposed: BTreeSet<usize>,
    /// The split brains that go on, by their old primary.
    open: BTreeMap<usize, ServerEvent>,
    /// In the order of their ends.
    ended: Vec<ServerEvent>,
    /// The latest that can have undone a release.
    rollback: Option<ServerEvent>,
}

impl Servers {
    pub(super) fn new(Setup { redis, load, .. }: &Setup) -> Self {
        Self {
            topology: redis.topology,
            has_one_key: load.keys == 1,
            is_durable: redis.has("appendfsync", "always"),
            unused: Vec::new(),
            down: BTreeMap::new(),
            deposed: BTreeSet::new(),
            open: BTreeMap::new(),
            ended: Vec::new(),
            rollback: None,
        }
    }

    pub(super) fn note(&mut self, note: &Note) {
        match *note {
            Note::Unused { ref nodes, .. } => self.unused.clone_from(nodes),
            Note::Server { node, since, until, is_primary, change }
                if !self.unused.contains(&node) =>
            {
                self.change(node, Window { from: since, until }, is_primary, change);
            }
            _ => {}
        }
    }

    /// The latest first.
    pub fn events_in(&self, window: Window) -> impl Iterator<Item = &ServerEvent> {
        let recent = self.ended.iter().rev().take_while(move |one| one.during.until >= window.from);
        self.open.values().chain(recent).filter(move |one| one.during.from <= window.until)
    }

    /// The latest restart from a snapshot, or takeover.
    pub fn rollback(&self) -> Option<&ServerEvent> {
        self.open.values().next().or(self.rollback.as_ref())
    }

    /// The furthest that a primary's clock got ahead and behind in `window`, from where it began.
    pub fn clock_swing(&self, window: Window) -> (Nanos, Nanos) {
        let steps = self.events_in(window).filter_map(|event| match event.kind {
            ServerEventKind::ClockStep { by_ms } => Some(by_ms),
            _ => None,
        });
        let (mut offset_ms, mut ahead_ms, mut behind_ms) = (0_i64, 0, 0);
        for by_ms in Vec::from_iter(steps).into_iter().rev() {
            offset_ms = offset_ms.saturating_add(by_ms);
            (ahead_ms, behind_ms) = (offset_ms.max(ahead_ms), offset_ms.min(behind_ms));
        }
        let length = |millis: i64| millis.unsigned_abs().saturating_mul(1_000_000);
        (length(ahead_ms), length(behind_ms))
    }

    /// Whether a primary on this node surely decides on every key.
    pub(super) fn has_every_key(&self, node: usize) -> bool {
        match self.topology {
            Topology::Single | Topology::Replicated { .. } | Topology::Sentinel { .. } => true,
            Topology::Cluster { primaries, .. } => {
                primaries == 1
                    || (self.has_one_key && !self.unused.is_empty() && !self.unused.contains(&node))
            }
            Topology::Quorum { nodes } => nodes == 1,
        }
    }

    fn change(&mut self, node: usize, seen: Window, is_primary: bool, change: ServerChange) {
        let has_every_key = self.has_every_key(node);
        let event = |kind, during, before| ServerEvent {
            kind,
            during,
            certain_before: if has_every_key { before } else { 0 },
        };
        let possible = |kind| event(kind, seen, 0);
        let split_brain =
            event(ServerEventKind::SplitBrain, Window { until: NOT_YET, ..seen }, NOT_YET);
        match change {
            ServerChange::Down => {
                self.down.insert(node, seen);
                self.end_split_brain(node, seen.until);
            }
            ServerChange::Demoted => {
                self.deposed.remove(&node);
                self.end_split_brain(node, seen.until);
            }
            ServerChange::Up | ServerChange::Restarted(_)
                if self.deposed.contains(&node) && is_primary =>
            {
                self.down.remove(&node);
                self.open.entry(node).or_insert(split_brain);
            }
            ServerChange::Up => _ = self.down.remove(&node),
            ServerChange::Restarted(restored) => {
                let down = self.down.remove(&node);
                let during = Window { from: down.unwrap_or(seen).from, ..seen };
                let before = down.map_or(seen.from, |down| down.until);
                match restored {
                    _ if !is_primary => {}
                    Restored::AppendOnlyFile if self.is_durable => {}
                    // SIGKILL spares the page cache, but a write can wait for a slow sync.
                    Restored::AppendOnlyFile => {
                        self.file(event(ServerEventKind::Restart(restored), during, 0))
                    }
                    // A snapshot may have had the lock.
                    Restored::Snapshot => {
                        self.file(event(ServerEventKind::Restart(restored), during, 0))
                    }
                    Restored::Nothing => {
                        self.file(event(ServerEventKind::Restart(restored), during, before))
                    }
                }
            }
            ServerChange::Promoted { beside } => {
                self.deposed.extend(beside);
                match beside.filter(|old| !self.down.contains_key(old)) {
                    Some(old) => _ = self.open.entry(old).or_insert(split_brain),
                    None => self.file(event(ServerEventKind::Failover, seen, seen.until)),
                }
            }
            ServerChange::Evicted | ServerChange::Flushed if is_primary => {
                self.file(possible(ServerEventKind::Eviction))
            }
            ServerChange::ClockStepped { by_ms } if is_primary => {
                self.file(possible(ServerEventKind::ClockStep { by_ms }))
            }
            ServerChange::Evicted | ServerChange::Flushed | ServerChange::ClockStepped { .. } => {}
        }
    }

    fn end_split_brain(&mut self, node: usize, until: Nanos) {
        if let Some(event) = self.open.remove(&node) {
            self.file(ServerEvent { during: Window { until, ..event.during }, ..event });
        }
    }

    fn file(&mut self, event: ServerEvent) {
        if event.is_takeover() || event.kind == ServerEventKind::Restart(Restored::Snapshot) {
            self.rollback = Some(event);
        }
        let place = self.ended.partition_point(|other| other.during.until <= event.during.until);
        self.ended.insert(place, event);
    }
}

impl ServerEvent {
    pub fn is_takeover(&self) -> bool {
        matches!(self.kind, ServerEventKind::Failover | ServerEventKind::SplitBrain)
    }
}
