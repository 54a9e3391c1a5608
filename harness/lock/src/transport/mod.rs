//! Gets requests to the right server and answers back. It holds no lock state, and leaves
//! retrying to the protocol.
//!
//! The `redis` crate supplies sockets, TLS and parsing. Its reconnecting, Sentinel and Cluster
//! clients are not used: they stay on silent sockets and demoted primaries, and they resend
//! without saying so, while the protocol must know which requests may have run.

mod address;
mod authority;
mod batch;
mod cluster;
mod cluster_nodes;
#[cfg(test)]
pub(crate) mod codec;
mod connection;
mod dial;
mod info;
mod keys;
mod link;
mod listener;
mod node;
mod probe;
mod query;
mod quorum;
mod replication;
mod route;
mod script;
mod sentinel;
mod sentinel_view;
mod session;
mod slots;
mod wire;

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::{mpsc, watch};

use crate::observer::Observers;
use crate::protocol::{Grant, Operation, Reply, Request, Time};
use crate::{Error, Servers};
use cluster::Cluster;
pub(crate) use dial::Dialer;
pub(crate) use keys::check_cluster_name;
use link::Link;
use quorum::Quorum;
use route::Route;
use slots::Shard;
use wire::Answer;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Single,
    Cluster,
    Sharded,
    Quorum,
}

impl Mode {
    /// Whether the keys of one script call must share a hash slot.
    pub fn has_slots(self) -> bool {
        matches!(self, Self::Cluster | Self::Sharded)
    }
}

/// What all the links of one client share.
pub(crate) struct Settings {
    /// The first part of every owner: `lockstorm.`, by which scripts know our own, and 32 digits.
    pub client: String,
    /// Ends the names of the keys that locks share.
    pub scope: String,
    pub mode: Mode,
    pub replicas: Option<u32>,
    pub shared_counter: bool,
    pub dialer: Dialer,
    /// The moment from which every [`Time`] is counted.
    pub epoch: Instant,
    pub observers: Arc<Observers>,
    pub events: mpsc::UnboundedSender<Event>,
    /// Each link deletes the pages of receipts before this one.
    pub first_needed_page: watch::Sender<u64>,
}

impl Settings {
    fn now(&self) -> Time {
        self.epoch.elapsed()
    }

    fn emit(&self, event: Event) {
        // The engine is gone only when nobody is left to care.
        let _ = self.events.send(event);
    }
}

/// A request with its lock's name and what routing has learned about it.
#[derive(Clone, Debug)]
pub(crate) struct Envelope {
    pub name: Arc<str>,
    pub request: Request,
    /// The sender's own mark, which comes back with the reply.
    pub place: usize,
    slot: u16,
    ballot: u64,
    hops: u16,
    /// It follows an ASK redirect.
    asking: bool,
    /// It was in a script call that Redis turned down whole, perhaps for another name's sake.
    alone: bool,
    /// The server did not know its script.
    sends_source: bool,
    /// A release whose slot is being moved, so that it can name no key but the lock.
    is_moving: bool,
    /// On a cluster, the slot that has the receipts for all those of the lock's node.
    home: Option<u16>,
    /// It shares a script call with locks of other slots.
    is_spread: bool,
    /// A resend that has found no receipt in its lock's slot, and now looks in its `home`. It says
    /// whether the replicas had vouched for the resend.
    recall: Option<bool>,
}

impl Envelope {
    pub fn new(name: Arc<str>, request: Request, place: usize) -> Self {
        Self {
            name,
            request,
            place,
            slot: 0,
            ballot: 0,
            hops: 0,
            asking: false,
            alone: false,
            sends_source: false,
            is_moving: false,
            home: None,
            is_spread: false,
            recall: None,
        }
    }

    /// Only a request that has met no trouble may be spread.
    fn may_spread(&self) -> bool {
        let is_plain = matches!(
            self.request.operation,
            Operation::Acquire { .. } | Operation::Release { resent: false, .. }
        );
        is_plain && self.hops == 0 && !self.alone
    }

    /// The slot that it has in common with the others in its script call.
    fn call_slot(&self) -> u16 {
        self.home.filter(|_| self.is_spread).unwrap_or(self.slot)
    }
}

/// What links and their helpers report. [`Transport::absorb`] turns it into a [`Notice`].
#[derive(Debug)]
pub(crate) enum Event {
    Answers { node: usize, answers: Vec<(Envelope, Answer)> },
    Shards(Vec<Shard>),
    Notice(Notice),
}

#[derive(Debug)]
pub(crate) enum Notice {
    Replies(Vec<(Envelope, Reply)>),
    Handed { name: String, claim: u64, grant: Grant },
    Wake(String),
    Disconnected,
}

pub(crate) enum Transport {
    /// One server, or whichever the Sentinels name.
    Primary(Link),
    Cluster(Box<Cluster>),
    Quorum(Quorum),
}

impl Transport {
    pub async fn connect(servers: Servers, settings: Arc<Settings>) -> Result<Self, Error> {
        if settings.mode.has_slots() {
            // The first call makes a table, which must not use up the time for connecting.
            keys::tag_of_slot(0);
        }
        match servers {
            Servers::Single(server) | Servers::Sharded(server) => {
                Link::connect(Route::fixed(server), settings).await.map(Self::Primary)
            }
            Servers::Sentinel { sentinels, service, primary } => {
                sentinel::connect(sentinels, service, primary, settings).await.map(Self::Primary)
            }
            Servers::Cluster(seeds) => {
                Cluster::connect(seeds, settings).await.map(Box::new).map(Self::Cluster)
            }
            Servers::Quorum(nodes) => Quorum::connect(nodes, settings).await.map(Self::Quorum),
        }
    }

    pub fn send(&mut self, mut envelopes: Vec<Envelope>) {
        match self {
            Self::Primary(link) => {
                if link.node.settings.mode.has_slots() {
                    envelopes
                        .iter_mut()
                        .for_each(|envelope| envelope.slot = keys::slot(&envelope.name));
                }
                link.send(envelopes);
            }
            Self::Cluster(cluster) => cluster.send(envelopes),
            Self::Quorum(quorum) => quorum.send(envelopes),
        }
    }

    /// Starts or stops listening for the releases of `name` on Redisson's channel.
    pub fn listen(&self, name: &Arc<str>, wanted: bool) {
        let links = match self {
            Self::Primary(link) => std::slice::from_ref(link),
            Self::Cluster(cluster) if wanted => std::slice::from_ref(cluster.link_for(name)),
            Self::Cluster(cluster) => cluster.links(),
            Self::Quorum(quorum) => quorum.links(),
        };
        links.iter().for_each(|link| link.listen(name, wanted));
    }

    pub fn absorb(&mut self, event: Event) -> Option<Notice> {
        match (self, event) {
            (_, Event::Notice(notice)) => Some(notice),
            (Self::Cluster(cluster), Event::Shards(shards)) => {
                cluster.adopt(&shards);
                None
            }
            (_, Event::Shards(_)) => None,
            (Self::Cluster(cluster), Event::Answers { node, answers }) => {
                Some(Notice::Replies(cluster.follow(node, answers)))
            }
            (Self::Quorum(quorum), Event::Answers { node, answers }) => {
                Some(Notice::Replies(quorum.count(node, answers)))
            }
            (Self::Primary(_), Event::Answers { answers, .. }) => {
                let replies =
                    answers.into_iter().map(|(envelope, answer)| (envelope, answer.into_reply()));
                Some(Notice::Replies(replies.collect()))
            }
        }
    }
}
