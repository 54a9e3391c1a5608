//! Redlock: sends each request to every node, and answers for the majority.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use redis::ConnectionInfo;

use super::link::{Link, Route};
use super::{Answer, Envelope, Settings};
use crate::Error;
use crate::protocol::{Execution, Failure, Operation, Reply, Request, Vote, tally};

/// A node that missed a release is sent it again this often, for about two minutes.
const STRAGGLER_PAUSE: Duration = Duration::from_millis(250);
const STRAGGLER_TRIES: u16 = 480;

struct Ballot {
    votes: Vec<Vote>,
    decided: bool,
}

pub(crate) struct Quorum {
    links: Vec<Link>,
    /// Whether each node's last answer was a failure.
    failing: Vec<bool>,
    ballots: HashMap<u64, Ballot>,
    last_ballot: u64,
    /// For a claim and a node, the acquires that the node granted or may have, until it has released.
    traces: HashMap<(u64, usize), u32>,
    dice: RandomState,
}

impl Quorum {
    pub(super) async fn connect(
        nodes: Vec<ConnectionInfo>,
        settings: Arc<Settings>,
    ) -> Result<Self, Error> {
        let mut addresses = HashSet::new();
        if let Some(twice) = nodes.iter().find(|node| !addresses.insert(node.addr().to_string())) {
            return Err(Error::Invalid(format!(
                "{} is in the quorum twice: list independent servers",
                twice.addr()
            )));
        }
        let start = |(number, server)| Link::start(number, Route::fixed(server), settings.clone());
        let (links, mut greetings): (Vec<_>, FuturesUnordered<_>) =
            nodes.into_iter().enumerate().map(start).unzip();
        let mut error = Error::Invalid("`Servers::Quorum` needs at least one node".into());
        let mut connected = 0;
        while connected <= links.len() / 2 {
            match greetings.next().await {
                Some(Ok(())) => connected += 1,
                Some(Err(cause)) => error = cause,
                None => return Err(error),
            }
        }
        Ok(Self {
            failing: vec![false; links.len()],
            links,
            ballots: HashMap::new(),
            last_ballot: 0,
            traces: HashMap::new(),
            dice: RandomState::new(),
        })
    }

    pub(super) fn links(&self) -> &[Link] {
        &self.links
    }

    pub(super) fn send(&mut self, envelopes: Vec<Envelope>) {
        let mut outgoing = vec![Vec::new(); self.links.len()];
        for mut envelope in envelopes {
            self.last_ballot += 1;
            envelope.ballot = self.last_ballot;
            let votes = self.open_ballot(&envelope.request);
            for (vote, outgoing) in votes.iter().zip(&mut outgoing) {
                outgoing.extend((!matches!(vote, Vote::Cast(_))).then(|| envelope.clone()));
            }
            self.ballots.insert(envelope.ballot, Ballot { votes, decided: false });
        }
        self.links.iter().zip(outgoing).for_each(|(link, envelopes)| link.send(envelopes));
    }

    /// Under contention most attempts fail, and a node that refused one has nothing to give back.
    /// Its vote is cast for it. One node is always asked, so that an answer comes to decide the ballot.
    fn open_ballot(&mut self, request: &Request) -> Vec<Vote> {
        let nodes = 0..self.links.len();
        if let Operation::Acquire { .. } = request.operation {
            nodes
                .clone()
                .for_each(|node| *self.traces.entry((request.claim, node)).or_default() += 1);
        }
        let has_trace = |node: &usize| self.traces.contains_key(&(request.claim, *node));
        let gives_back =
            matches!(request.operation, Operation::Release { entered: false, resent: false, .. });
        let first_asked =
            nodes.clone().find(has_trace).or(nodes.clone().find(|node| !self.failing[*node]));
        let vote = |node| match first_asked {
            Some(first) if gives_back && node != first && !has_trace(&node) => {
                Vote::Cast(Reply::Held(false))
            }
            _ if self.failing[node] => Vote::Unlikely,
            _ => Vote::Awaited,
        };
        nodes.map(vote).collect()
    }

    /// Takes one node's answers, and returns the replies that they decide.
    pub(super) fn count(
        &mut self,
        node: usize,
        answers: Vec<(Envelope, Answer)>,
    ) -> Vec<(Envelope, Reply)> {
        let (mut decisions, mut stragglers) = (Vec::new(), Vec::new());
        for (envelope, answer) in answers {
            let reply = match answer.into_reply() {
                // A majority makes up for one node that a failover leaves with the key.
                Reply::Unreplicated { held } => Reply::Held(held),
                reply => reply,
            };
            self.failing[node] = matches!(reply, Reply::Failed(_));
            stragglers.extend(self.track(node, &envelope, &reply));
            let Some(ballot) = self.ballots.get_mut(&envelope.ballot) else { continue };
            ballot.votes[node] = Vote::Cast(reply);
            let number = envelope.ballot;
            let jitter = || Duration::from_micros(1_000 + self.dice.hash_one(number) % 20_000);
            if !ballot.decided
                && let Some(reply) = tally(&envelope.request.operation, &ballot.votes, jitter)
            {
                ballot.decided = true;
                decisions.push((envelope, reply));
            }
            if ballot.votes.iter().all(|vote| matches!(vote, Vote::Cast(_))) {
                self.ballots.remove(&number);
            }
        }
        if !stragglers.is_empty() {
            let link = self.links[node].clone();
            tokio::spawn(async move {
                tokio::time::sleep(STRAGGLER_PAUSE).await;
                link.send(stragglers);
            });
        }
        decisions
    }

    /// Returns the release to send again if this node may be left with a key, which would weaken
    /// the quorum until it expired.
    fn track(&mut self, node: usize, envelope: &Envelope, reply: &Reply) -> Option<Envelope> {
        let trace = (envelope.request.claim, node);
        match (&envelope.request.operation, reply) {
            (
                Operation::Acquire { .. },
                Reply::Busy { .. } | Reply::Failed(Failure { execution: Execution::Never, .. }),
            ) => {
                if let Entry::Occupied(mut count) = self.traces.entry(trace) {
                    *count.get_mut() -= 1;
                    if *count.get() == 0 {
                        count.remove();
                    }
                }
            }
            (&Operation::Release { entered, began, resent, .. }, _) => {
                let acquires = self.traces.remove(&trace).unwrap_or(0);
                let is_owed = match reply {
                    // An acquire that the release found no key for may still be on its way.
                    &Reply::Held(held) => acquires > u32::from(held),
                    _ => acquires > 0 || envelope.hops > 0,
                };
                if is_owed && envelope.hops < STRAGGLER_TRIES {
                    let mut again =
                        Envelope { ballot: 0, hops: envelope.hops + 1, ..envelope.clone() };
                    again.request.operation =
                        Operation::Release { entered, began, withdraws: true, resent };
                    return Some(again);
                }
            }
            _ => {}
        }
        None
    }
}
