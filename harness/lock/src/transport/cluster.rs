//! Sends each request to the primary of its slot, and follows redirects and failovers.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures_util::future::join_all;
use redis::ConnectionInfo;
use tokio::sync::{Notify, watch};

use super::link::{Link, Unopened};
use super::scout::{self, Scout};
use super::slots::{self, Shard};
use super::{Address, Answer, Envelope, Settings, keys};
use crate::Error;
use crate::protocol::Reply;

const HOPS_MAX: u16 = 5;

pub(crate) struct Cluster {
    model: ConnectionInfo,
    settings: Arc<Settings>,
    trouble: Arc<Notify>,
    links: Vec<Link>,
    /// For each link, a way to make it let go of a node that may never answer again.
    resets: Vec<watch::Sender<ConnectionInfo>>,
    numbers: HashMap<Address, usize>,
    /// For each slot, the number of its link.
    owners: Vec<usize>,
    /// Nodes that the last map showed as replicas. If one is promoted, it must have a replica too.
    replicas: Vec<Address>,
}

impl Cluster {
    pub(super) async fn connect(
        seeds: Vec<ConnectionInfo>,
        settings: Arc<Settings>,
    ) -> Result<Self, Error> {
        let empty = "`Servers::Cluster` needs at least one node";
        let surveys =
            seeds.iter().map(|seed| slots::read(Scout::new(seed.clone(), settings.clone())));
        let shards = scout::first_answer(surveys.map(async |survey| survey.await.1), empty).await?;
        let mut cluster = Self {
            model: seeds[0].clone(),
            settings: settings.clone(),
            trouble: Arc::default(),
            links: Vec::new(),
            resets: Vec::new(),
            numbers: HashMap::new(),
            owners: vec![0; keys::SLOTS],
            replicas: Vec::new(),
        };
        let mut greetings = Vec::new();
        for shard in &shards {
            if let Some(unopened) = cluster.add(&shard.nodes[0]) {
                greetings.push(unopened.start().1);
            }
        }
        // A shard that is down costs only its own locks, but a wrong password is worth knowing now.
        let outcomes = join_all(greetings).await;
        let is_final = |outcome: &&Result<(), Error>| {
            matches!(outcome, Err(Error::Rejected(_) | Error::Invalid(_)))
        };
        outcomes
            .iter()
            .find(is_final)
            .or(outcomes.iter().find(|outcome| outcome.is_ok()))
            .unwrap_or(&outcomes[0])
            .clone()?;

        // The first call makes a table, which the first acquire should not wait for.
        keys::tag_of_slot(0);
        let nodes = slots::nodes_of(&shards, &seeds);
        tokio::spawn(slots::follow(nodes, seeds, cluster.trouble.clone(), settings));
        cluster.adopt(shards);
        Ok(cluster)
    }

    pub(super) fn links(&self) -> &[Link] {
        &self.links
    }

    pub(super) fn link_for(&self, name: &str) -> &Link {
        &self.links[self.owners[usize::from(keys::slot(name))]]
    }

    pub(super) fn send(&mut self, envelopes: Vec<Envelope>) {
        self.dispatch(envelopes.into_iter().map(|envelope| {
            let slot = keys::slot(&envelope.name);
            (self.owners[usize::from(slot)], Envelope { slot, ..envelope })
        }));
    }

    /// Sends redirected requests on, and returns the replies of the others.
    pub(super) fn follow(
        &mut self,
        node: usize,
        answers: Vec<(Envelope, Answer)>,
    ) -> Vec<(Envelope, Reply)> {
        let (mut replies, mut redirected) = (Vec::new(), Vec::new());
        for (envelope, answer) in answers {
            match answer {
                Answer::Reply(reply) => replies.push((envelope, reply)),
                Answer::Redirect { .. } if envelope.hops >= HOPS_MAX => {
                    let cause = format!("the nodes disagree on who serves slot {}", envelope.slot);
                    replies.push((envelope, Reply::failed(Error::Unavailable(cause), false)));
                }
                Answer::Redirect { to, for_good } => {
                    let to = to.or_host_of(&self.links[node].node.server.borrow());
                    let number = self.number_of(&to);
                    if for_good {
                        self.owners[usize::from(envelope.slot)] = number;
                    }
                    redirected.push((
                        number,
                        Envelope { hops: envelope.hops + 1, asking: !for_good, ..envelope },
                    ));
                }
            }
        }
        self.dispatch(redirected);
        replies
    }

    pub(super) fn adopt(&mut self, shards: Vec<Shard>) {
        let served = self.serving();
        for shard in &shards {
            let number = self.number_of(&shard.nodes[0]);
            if shard.nodes.len() > 1 {
                self.links[number].node.note_replicated();
            }
            self.owners[usize::from(*shard.slots.start())..=usize::from(*shard.slots.end())]
                .fill(number);
        }
        for (number, (served, serves)) in served.into_iter().zip(self.serving()).enumerate() {
            if served && !serves {
                self.resets[number].send_modify(|_| {});
            }
        }
        for replica in shards.iter().flat_map(|shard| &shard.nodes[1..]) {
            if let Some(&number) = self.numbers.get(replica) {
                self.links[number].node.note_replicated();
            } else if !self.replicas.contains(replica) {
                self.replicas.push(replica.clone());
            }
        }
    }

    /// For each link, whether it has any slot.
    fn serving(&self) -> Vec<bool> {
        let mut serving = vec![false; self.links.len()];
        self.owners.iter().for_each(|&number| serving[number] = true);
        serving
    }

    fn dispatch(&self, routed: impl IntoIterator<Item = (usize, Envelope)>) {
        let mut by_link: BTreeMap<usize, Vec<Envelope>> = BTreeMap::new();
        for (number, envelope) in routed {
            by_link.entry(number).or_default().push(envelope);
        }
        by_link.into_iter().for_each(|(number, envelopes)| self.links[number].send(envelopes));
    }

    fn number_of(&mut self, address: &Address) -> usize {
        drop(self.add(address).map(Unopened::start));
        self.numbers[address]
    }

    fn add(&mut self, address: &Address) -> Option<Unopened> {
        if self.numbers.contains_key(address) {
            return None;
        }
        let (number, (reset, server)) =
            (self.links.len(), watch::channel(address.like(&self.model)));
        self.resets.push(reset);
        let unopened = Link::following(number, server, self.trouble.clone(), self.settings.clone());
        if self.replicas.contains(address) {
            unopened.link.node.note_replicated();
        }
        self.numbers.insert(address.clone(), number);
        self.links.push(unopened.link.clone());
        Some(unopened)
    }
}
