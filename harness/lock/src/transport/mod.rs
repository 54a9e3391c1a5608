//! Gets requests to the right server and answers back. It holds no lock state, and leaves
//! retrying to the protocol.
//!
//! The `redis` crate supplies sockets, TLS and parsing. Its reconnecting, Sentinel and Cluster
//! clients are not used: they stay on silent sockets and demoted primaries, and they resend
//! without saying so, while the protocol must know which requests may have run.

mod batch;
mod cluster;
mod dial;
mod keys;
mod lane;
mod link;
mod quorum;
mod scout;
mod script;
mod sentinel;
mod session;
mod slots;
mod watch;
mod wire;

use std::sync::Arc;

use tokio::sync::mpsc;

use crate::protocol::{Grant, Reply, Request};
use crate::{Error, Servers};
use cluster::Cluster;
pub(crate) use dial::{Address, Dialer};
pub(crate) use keys::check_cluster_name;
use link::Link;
use quorum::Quorum;
use slots::Shard;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Single,
    Cluster,
    Quorum,
}

/// What all the links of one client share.
pub(crate) struct Settings {
    /// The first part of every owner: `lockstorm-`, by which scripts know our own, and 32 digits.
    pub client: String,
    /// Ends the names of the keys that locks share.
    pub scope: String,
    pub mode: Mode,
    pub replicas: Option<u32>,
    pub shared_counter: bool,
    pub dialer: Dialer,
    pub events: mpsc::UnboundedSender<Event>,
}

impl Settings {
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
    pub seat: usize,
    slot: u16,
    ballot: u64,
    hops: u16,
    /// It follows an ASK redirect.
    asking: bool,
    /// It was in a script that Redis rejected whole, perhaps for another name's sake.
    alone: bool,
}

impl Envelope {
    pub fn new(name: Arc<str>, request: Request, seat: usize) -> Self {
        Self { name, request, seat, slot: 0, ballot: 0, hops: 0, asking: false, alone: false }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Answer {
    Reply(Reply),
    Redirect { to: Address, for_good: bool },
}

/// What links and their helpers report. [`Transport::absorb`] turns it into [`News`].
#[derive(Debug)]
pub(crate) enum Event {
    Answers { node: usize, answers: Vec<(Envelope, Answer)> },
    Shards(Vec<Shard>),
    News(News),
}

#[derive(Debug)]
pub(crate) enum News {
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
        match servers {
            Servers::Single(server) => {
                Link::fixed(0, server, settings).connect().await.map(Self::Primary)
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

    pub fn send(&mut self, envelopes: Vec<Envelope>) {
        match self {
            Self::Primary(link) => link.send(envelopes),
            Self::Cluster(cluster) => cluster.send(envelopes),
            Self::Quorum(quorum) => quorum.send(envelopes),
        }
    }

    /// Starts or stops listening for the releases of `name` on Redisson's channel.
    pub fn watch(&self, name: &Arc<str>, wanted: bool) {
        let links = match self {
            Self::Primary(link) => std::slice::from_ref(link),
            Self::Cluster(cluster) if wanted => std::slice::from_ref(cluster.link_for(name)),
            Self::Cluster(cluster) => cluster.links(),
            Self::Quorum(quorum) => quorum.links(),
        };
        links.iter().for_each(|link| link.watch(name, wanted));
    }

    pub fn absorb(&mut self, event: Event) -> Option<News> {
        match (self, event) {
            (_, Event::News(news)) => Some(news),
            (Self::Cluster(cluster), Event::Shards(shards)) => {
                cluster.adopt(shards);
                None
            }
            (_, Event::Shards(_)) => None,
            (Self::Cluster(cluster), Event::Answers { node, answers }) => {
                Some(News::Replies(cluster.follow(node, answers)))
            }
            (Self::Quorum(quorum), Event::Answers { node, answers }) => {
                Some(News::Replies(quorum.count(node, answers)))
            }
            (Self::Primary(_), Event::Answers { answers, .. }) => {
                let replies =
                    answers.into_iter().map(|(envelope, answer)| (envelope, answer.into_reply()));
                Some(News::Replies(replies.collect()))
            }
        }
    }
}

impl Answer {
    fn failed(error: Error, may_have_run: bool) -> Self {
        Self::Reply(Reply::failed(error, may_have_run))
    }

    /// The answer as seen by a client that does not follow redirects.
    fn into_reply(self) -> Reply {
        match self {
            Self::Reply(reply) => reply,
            Self::Redirect { .. } => Reply::failed(wire::is_a_cluster(), false),
        }
    }
}
