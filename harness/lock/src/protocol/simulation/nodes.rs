//! The servers, the replication between them, and what the Sentinels know of them.

use std::fmt::Write;
use std::time::Duration;

use super::ms;
use super::rng::SeededRng;
use super::scenario::Topology;
use super::server::{Server, ServerTime};
use crate::protocol::Time;

/// For this long the Sentinels take a server that has gone silent to be alive.
const SILENCE_MAX: Duration = ms(2500);
/// The longest that the news of a failover takes.
pub(super) const NEWS_MAX: Duration = ms(1500);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// Not yet part of the service.
    Spare,
    Primary,
    Replica {
        of: usize,
        stream: Stream,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stream {
    Syncing,
    Flowing,
    Stalled,
}

pub(super) struct Node {
    pub server: Server,
    pub role: Role,
    pub offset: u64,
    pub is_down: bool,
    /// It is on the side of a partition that has no Sentinels.
    pub is_cut_off: bool,
    /// When it last went down or was cut off.
    pub left_at: Time,
    epoch: ServerTime,
}

impl Node {
    pub fn clock(&self, now: Time) -> ServerTime {
        self.epoch + now
    }

    /// The owner of the lock's key, and exactly how much longer the key lives.
    pub fn key(&self, now: Time) -> Option<(&str, Duration)> {
        let key = self.server.locks[0].live(self.clock(now))?;
        Some((&key.owner, key.expires? + ms(1) - self.clock(now)))
    }
}

/// What the Sentinels know of the other servers.
pub(super) struct View {
    pub listed: u32,
    pub alive: u32,
    pub promotable: u32,
}

pub(super) struct Nodes {
    pub all: Vec<Node>,
    /// The primary whose data will last, though it may be down. A quorum has none.
    pub primary: usize,
    pub promoted_at: Time,
    pub has_backup: bool,
    is_quorum: bool,
}

impl Nodes {
    pub fn new(topology: Topology, rng: &mut SeededRng) -> Self {
        let is_quorum = matches!(topology, Topology::Quorum { .. });
        let roles = match topology {
            Topology::Quorum { nodes } => vec![Role::Primary; nodes],
            Topology::Address { replicas, spares } | Topology::Sentinels { replicas, spares } => {
                let replica = Role::Replica { of: 0, stream: Stream::Flowing };
                [vec![Role::Primary], vec![replica; replicas], vec![Role::Spare; spares]].concat()
            }
        };
        let node = |role| Node {
            server: Server::default(),
            role,
            offset: 1,
            is_down: false,
            is_cut_off: false,
            left_at: Time::ZERO,
            // A quorum's tokens must rise although its clocks disagree.
            epoch: ms(1_000_000_000) + if is_quorum { rng.ms(0..60_000) } else { ms(0) },
        };
        Self {
            all: roles.into_iter().map(node).collect(),
            primary: 0,
            promoted_at: Time::ZERO,
            has_backup: false,
            is_quorum,
        }
    }

    /// Those whose keys count.
    pub fn deciders(&self) -> &[Node] {
        if self.is_quorum { &self.all } else { &self.all[self.primary..=self.primary] }
    }

    /// The owner that a majority of the deciders has, and for how long that will be so.
    pub fn key(&self, now: Time) -> Option<(&str, Duration)> {
        let keys = || self.deciders().iter().filter_map(|node| node.key(now));
        let lasts = |&(owner, left): &(&str, Duration)| {
            let votes = keys().filter(|other| other.0 == owner && other.1 >= left).count();
            votes * 2 > self.deciders().len()
        };
        keys().filter(lasts).max_by_key(|(_, left)| *left)
    }

    /// The replicas that `primary` lists.
    pub fn replicas(&self, primary: usize) -> impl Iterator<Item = (usize, Stream)> {
        self.all.iter().enumerate().filter_map(move |(number, node)| match node.role {
            Role::Replica { of, stream } if of == primary && !node.is_down => {
                Some((number, stream))
            }
            _ => None,
        })
    }

    /// The primary from which data reaches `replica` now.
    fn source(&self, replica: usize) -> Option<usize> {
        let node = &self.all[replica];
        let Role::Replica { of, stream: Stream::Flowing } = node.role else { return None };
        let is_linked = node.is_cut_off == self.all[of].is_cut_off;
        (is_linked && !node.is_down && !self.all[of].is_down).then_some(of)
    }

    pub fn replicate(&mut self, replica: usize) {
        if let Some(primary) = self.source(replica) {
            self.all[replica].server = self.all[primary].server.clone();
            self.all[replica].offset = self.all[primary].offset;
        }
    }

    /// What WAIT counts.
    pub fn acknowledgements(&self, primary: usize, offset: u64) -> u32 {
        let has_it = |&(replica, stream): &(usize, Stream)| {
            stream != Stream::Syncing && self.all[replica].offset >= offset
        };
        self.replicas(primary).filter(has_it).count() as u32
    }

    /// The reply to `INFO replication`.
    pub fn info(&self, primary: usize) -> String {
        let mut text = format!("role:master\nmaster_repl_offset:{}\n", self.all[primary].offset);
        for (replica, stream) in self.replicas(primary) {
            let (state, offset) = match stream {
                Stream::Syncing => ("wait_bgsave", 0),
                _ => ("online", self.all[replica].offset),
            };
            let lag = if self.source(replica).is_some() { 0 } else { 2 };
            writeln!(
                text,
                "slave{replica}:port=700{replica},state={state},offset={offset},lag={lag}"
            )
            .unwrap();
        }
        if self.has_backup {
            text += "slave9:port=0,state=online,offset=0,lag=0\n";
        }
        text
    }

    /// Whether a Sentinel, or the address, may still give `node` as the primary.
    pub fn may_be_named(&self, now: Time, node: usize) -> bool {
        let is_primary = self.is_quorum || node == self.primary;
        !self.all[node].is_cut_off && (is_primary || now < self.promoted_at + NEWS_MAX)
    }

    pub fn view(&self, now: Time, primary: usize) -> View {
        let others = || {
            let is_listed = move |&(number, node): &(usize, &Node)| {
                number != primary && node.role != Role::Spare
            };
            self.all.iter().enumerate().filter(is_listed).map(|(_, node)| node)
        };
        let is_alive =
            |node: &&Node| !node.is_down && !node.is_cut_off || now < node.left_at + SILENCE_MAX;
        let has_data = |node: &&Node| matches!(node.role, Role::Replica { stream, .. } if stream != Stream::Syncing);
        View {
            listed: others().count() as u32,
            alive: others().filter(is_alive).count() as u32,
            promotable: others().filter(is_alive).filter(has_data).count() as u32,
        }
    }

    /// Promotes the replica with the most data among those that the Sentinels reach.
    pub fn promote(&mut self, now: Time) {
        let candidates = self.replicas(self.primary).filter(|&(replica, stream)| {
            stream != Stream::Syncing && !self.all[replica].is_cut_off
        });
        let best = candidates.map(|(replica, _)| replica).max_by_key(|one| self.all[*one].offset);
        self.primary = best.expect("a failover is staged only where there is a replica");
        (self.all[self.primary].role, self.promoted_at) = (Role::Primary, now);
    }
}
