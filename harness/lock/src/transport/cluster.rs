//! Sends each request to the primary of its slot, and follows redirects and failovers.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures_util::future::join_all;
use redis::ConnectionInfo;
use tokio::sync::{Notify, watch};

use super::address::Address;
use super::link::Link;
use super::query::{self, Query};
use super::route::{Authority, Route};
use super::slots::{self, Shard};
use super::{Answer, Envelope, Settings, keys};
use crate::Error;
use crate::protocol::{Execution, Operation, Reply};

const HOPS_MAX: u16 = 5;

pub(crate) struct Cluster {
    model: ConnectionInfo,
    settings: Arc<Settings>,
    failed: Arc<Notify>,
    links: Vec<Link>,
    /// For each link, a way to make it let go of a node that may never answer again.
    resets: Vec<watch::Sender<ConnectionInfo>>,
    numbers: HashMap<Address, usize>,
    /// For each slot, the number of its link.
    owners: Vec<usize>,
    /// For each slot, the first of the same node, which has the receipts for them all.
    homes: Arc<[u16]>,
    /// The homes as each page of receipts first found them, so that a resend looks in the same place.
    homes_of_pages: BTreeMap<u64, Arc<[u16]>>,
    /// The nodes that have slots.
    primaries: watch::Sender<Vec<ConnectionInfo>>,
}

impl Cluster {
    pub(super) async fn connect(
        seeds: Vec<ConnectionInfo>,
        settings: Arc<Settings>,
    ) -> Result<Self, Error> {
        let empty = "`Servers::Cluster` needs at least one node";
        let surveys =
            seeds.iter().map(|seed| slots::read(Query::to_node(seed.clone(), settings.clone())));
        let shards = query::first_answer(surveys.map(async |survey| survey.await.1), empty).await?;
        let mut cluster = Self {
            model: seeds[0].clone(),
            settings: settings.clone(),
            failed: Arc::default(),
            links: Vec::new(),
            resets: Vec::new(),
            numbers: HashMap::new(),
            owners: vec![0; keys::SLOTS],
            homes: Arc::default(),
            homes_of_pages: BTreeMap::new(),
            primaries: watch::Sender::default(),
        };
        let first_tries: Vec<_> = shards
            .iter()
            .filter_map(|shard| cluster.add(&shard.nodes[0], *shard.slots.start()))
            .collect();
        cluster.adopt(&shards);
        // A shard that is down costs only its own locks, but a wrong password is worth knowing now.
        let outcomes = join_all(first_tries).await;
        let is_final = |outcome: &&Result<(), Error>| {
            matches!(outcome, Err(Error::Rejected(_) | Error::Invalid(_)))
        };
        outcomes
            .iter()
            .find(is_final)
            .or(outcomes.iter().find(|outcome| outcome.is_ok()))
            .unwrap_or(&outcomes[0])
            .clone()?;

        let nodes = slots::nodes_of(&shards, &seeds);
        tokio::spawn(slots::follow(nodes, seeds, cluster.failed.clone(), settings));
        Ok(cluster)
    }

    pub(super) fn links(&self) -> &[Link] {
        &self.links
    }

    pub(super) fn link_for(&self, name: &str) -> &Link {
        &self.links[self.owners[usize::from(keys::slot(name))]]
    }

    pub(super) fn send(&mut self, mut envelopes: Vec<Envelope>) {
        for envelope in &mut envelopes {
            let homes = match envelope.request.operation {
                Operation::Release { entered: true, page, .. } => {
                    self.homes_of_pages.entry(page).or_insert_with(|| self.homes.clone())
                }
                _ => &self.homes,
            };
            envelope.slot = keys::slot(&envelope.name);
            envelope.home = Some(homes[usize::from(envelope.slot)]);
        }
        let first_needed = *self.settings.first_needed_page.borrow();
        while let Some(page) =
            self.homes_of_pages.first_entry().filter(|page| *page.key() < first_needed)
        {
            page.remove();
        }
        self.dispatch(envelopes.into_iter().map(|one| (self.owners[usize::from(one.slot)], one)));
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
                Answer::Reply(reply) if needs_recall(&envelope, &reply) => {
                    let recall = Envelope {
                        slot: envelope.home.unwrap_or(envelope.slot),
                        recall: Some(matches!(reply, Reply::Held(_))),
                        hops: 0,
                        asking: false,
                        alone: true,
                        ..envelope
                    };
                    redirected.push((self.owners[usize::from(recall.slot)], recall));
                }
                Answer::Reply(Reply::Held(held)) if envelope.recall == Some(false) => {
                    replies.push((envelope, Reply::Unreplicated { held }));
                }
                Answer::Reply(reply) => replies.push((envelope, reply)),
                Answer::Redirect { .. } if envelope.hops >= HOPS_MAX => {
                    let cause = format!("the nodes disagree on who serves slot {}", envelope.slot);
                    replies.push((
                        envelope,
                        Reply::failed(Error::Unavailable(cause), Execution::Never),
                    ));
                }
                Answer::Redirect { to, for_good } => {
                    let to = to.or_host_of(&self.links[node].node.route.server.borrow());
                    let number = self.number_of(&to, envelope.slot);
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

    pub(super) fn adopt(&mut self, shards: &[Shard]) {
        let served = self.serving();
        for shard in shards {
            let number = self.number_of(&shard.nodes[0], *shard.slots.start());
            self.owners[usize::from(*shard.slots.start())..=usize::from(*shard.slots.end())]
                .fill(number);
        }
        let mut firsts = vec![None; self.links.len()];
        let home = |(&number, slot): (&usize, u16)| *firsts[number].get_or_insert(slot);
        self.homes = self.owners.iter().zip(0..).map(home).collect();
        let mut primaries = Vec::new();
        for ((reset, served), serves) in self.resets.iter().zip(served).zip(self.serving()) {
            if serves {
                primaries.push(reset.borrow().clone());
            } else if served {
                reset.send_modify(|_| {});
            }
        }
        self.primaries.send_replace(primaries);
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

    fn number_of(&mut self, address: &Address, slot: u16) -> usize {
        drop(self.add(address, slot));
        self.numbers[address]
    }

    /// Starts a link to a node that serves `slot`, if there is none, and gives its first try.
    fn add(
        &mut self,
        address: &Address,
        slot: u16,
    ) -> Option<impl Future<Output = Result<(), Error>> + use<>> {
        if self.numbers.contains_key(address) {
            return None;
        }
        let (reset, server) = watch::channel(address.like(&self.model));
        let authority = Authority::Cluster(self.primaries.subscribe());
        let route = Route { server, slot, authority, failed: self.failed.clone() };
        let (link, first_try) = Link::start(self.links.len(), route, self.settings.clone());
        self.numbers.insert(address.clone(), self.links.len());
        self.resets.push(reset);
        self.links.push(link);
        Some(first_try)
    }
}

/// Whether a resend has yet to look for the receipt that a spread release would have left.
fn needs_recall(envelope: &Envelope, reply: &Reply) -> bool {
    matches!(envelope.request.operation, Operation::Release { entered: true, resent: true, .. })
        && matches!(reply, Reply::Held(false) | Reply::Unreplicated { held: false })
        && envelope.recall.is_none()
}
