//! Redlock: sends each request to every node, and answers for the majority.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use redis::ConnectionInfo;

use super::link::Link;
use super::route::Route;
use super::{Answer, Envelope, Settings};
use crate::Error;
use crate::protocol::{Ballots, Mark, Reply, STRAGGLER_PAUSE};

pub(crate) struct Quorum {
    links: Vec<Link>,
    ballots: Ballots,
    jitter_hasher: RandomState,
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
        let (links, mut first_tries): (Vec<_>, FuturesUnordered<_>) =
            nodes.into_iter().enumerate().map(start).unzip();
        let mut error = Error::Invalid("`Servers::Quorum` needs at least one node".into());
        let mut connected = 0;
        while connected <= links.len() / 2 {
            match first_tries.next().await {
                Some(Ok(())) => connected += 1,
                Some(Err(cause)) => error = cause,
                None => return Err(error),
            }
        }
        Ok(Self { ballots: Ballots::new(links.len()), links, jitter_hasher: RandomState::new() })
    }

    pub(super) fn links(&self) -> &[Link] {
        &self.links
    }

    pub(super) fn send(&mut self, envelopes: Vec<Envelope>) {
        let mut outgoing = vec![Vec::new(); self.links.len()];
        for envelope in envelopes {
            let (mark, nodes) = self.ballots.open(&envelope.request);
            nodes.for_each(|node| outgoing[node].push(marked(envelope.clone(), mark)));
        }
        self.links.iter().zip(outgoing).for_each(|(link, envelopes)| link.send(envelopes));
    }

    /// Takes one node's answers, and returns the replies that they decide.
    pub(super) fn count(
        &mut self,
        node: usize,
        answers: Vec<(Envelope, Answer)>,
    ) -> Vec<(Envelope, Reply)> {
        let (mut decisions, mut stragglers) = (Vec::new(), Vec::new());
        for (envelope, answer) in answers {
            let mark = Mark { ballot: envelope.ballot, resends: envelope.hops };
            let jitter =
                || Duration::from_micros(1_000 + self.jitter_hasher.hash_one(mark.ballot) % 20_000);
            let count =
                self.ballots.count(node, mark, &envelope.request, answer.into_reply(), jitter);
            if let Some((mark, request)) = count.resend {
                stragglers.push(marked(Envelope { request, ..envelope.clone() }, mark));
            }
            decisions.extend(count.decision.map(|reply| (envelope, reply)));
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
}

fn marked(envelope: Envelope, mark: Mark) -> Envelope {
    Envelope { ballot: mark.ballot, hops: mark.resends, ..envelope }
}
