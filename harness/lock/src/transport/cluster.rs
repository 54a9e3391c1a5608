//! Sends each request to the primary of its slot, and follows redirects and failovers.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use redis::{ConnectionInfo, Value};
use tokio::sync::{Notify, watch};

use super::link::{Link, Unopened};
use super::scout::{Patrol, Scout};
use super::{Address, Answer, Envelope, Event, Settings, keys, wire};
use crate::Error;
use crate::protocol::Reply;

const HOPS_MAX: u16 = 5;

/// How many nodes are asked at once for the slots, so that a silent one costs no time.
const NODES_ASKED: usize = 3;

#[derive(Debug)]
pub(crate) struct Shard {
    slots: RangeInclusive<u16>,
    /// The primary, then its replicas.
    nodes: Vec<Address>,
}

pub(crate) struct Cluster {
    model: ConnectionInfo,
    settings: Arc<Settings>,
    trouble: Arc<Notify>,
    links: Vec<Link>,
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
        let scout = |server: &ConnectionInfo| Scout::new(server.clone(), settings.clone());
        let mut scouts: Vec<_> = seeds.iter().map(scout).collect();
        let shards = survey(&mut scouts).await?;
        let mut cluster = Self {
            model: seeds[0].clone(),
            settings: settings.clone(),
            trouble: Arc::default(),
            links: Vec::new(),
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

        let nodes = nodes_of(&shards, &seeds);
        tokio::spawn(follow_failovers(
            nodes,
            seeds,
            Patrol::new(cluster.trouble.clone()),
            settings,
        ));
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
        for shard in &shards {
            let number = self.number_of(&shard.nodes[0]);
            if shard.nodes.len() > 1 {
                self.links[number].node.note_replicated();
            }
            self.owners[usize::from(*shard.slots.start())..=usize::from(*shard.slots.end())]
                .fill(number);
        }
        for replica in shards.iter().flat_map(|shard| &shard.nodes[1..]) {
            if let Some(&number) = self.numbers.get(replica) {
                self.links[number].node.note_replicated();
            } else if !self.replicas.contains(replica) {
                self.replicas.push(replica.clone());
            }
        }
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
        let (number, server) = (self.links.len(), watch::channel(address.like(&self.model)).1);
        let unopened = Link::following(number, server, self.trouble.clone(), self.settings.clone());
        if self.replicas.contains(address) {
            unopened.link.node.note_replicated();
        }
        self.numbers.insert(address.clone(), number);
        self.links.push(unopened.link.clone());
        Some(unopened)
    }
}

impl Address {
    /// A node that does not know its own host name leaves it empty.
    fn or_host_of(self, informant: &ConnectionInfo) -> Self {
        match Self::of(informant) {
            Some(Self { host, .. }) if self.host.is_empty() => Self { host, ..self },
            _ => self,
        }
    }
}

/// Every node that is known, and the seeds, whose host names may lead to new ones.
fn nodes_of(shards: &[Shard], seeds: &[ConnectionInfo]) -> Vec<ConnectionInfo> {
    let mut nodes = seeds.to_vec();
    for node in shards.iter().flat_map(|shard| &shard.nodes).map(|address| address.like(&seeds[0]))
    {
        if nodes.iter().all(|known| known.addr() != node.addr()) {
            nodes.push(node);
        }
    }
    nodes
}

/// Nodes are asked in turn. One that is cut off gives an old map, which the next puts right.
async fn follow_failovers(
    mut nodes: Vec<ConnectionInfo>,
    seeds: Vec<ConnectionInfo>,
    mut patrol: Patrol,
    settings: Arc<Settings>,
) {
    for round in 0_usize.. {
        tokio::select! {
            () = patrol.next_round() => {}
            () = settings.events.closed() => return,
        }
        let asked =
            nodes.iter().cycle().skip(round % nodes.len()).take(NODES_ASKED.min(nodes.len()));
        let mut scouts: Vec<_> =
            asked.map(|server| Scout::new(server.clone(), settings.clone())).collect();
        match survey(&mut scouts).await {
            Ok(shards) => {
                nodes = nodes_of(&shards, &seeds);
                settings.emit(Event::Shards(shards));
            }
            Err(error) => tracing::debug!(%error, "no cluster node gave its slots"),
        }
    }
}

/// The first map that any of the scouts brings.
async fn survey(scouts: &mut [Scout]) -> Result<Vec<Shard>, Error> {
    let mut maps: FuturesUnordered<_> = scouts.iter_mut().map(read_slots).collect();
    let mut map = Err(Error::Invalid("`Servers::Cluster` needs at least one node".into()));
    while map.is_err()
        && let Some(next) = maps.next().await
    {
        map = next;
    }
    map
}

async fn read_slots(scout: &mut Scout) -> Result<Vec<Shard>, Error> {
    let values = scout.ask(redis::pipe().cmd("CLUSTER").arg("SLOTS")).await?;
    let ranges = values[0].as_sequence().ok_or_else(|| wire::unexpected(&values[0]))?;
    let shards: Option<Vec<_>> =
        ranges.iter().map(|range| parse_shard(range, &scout.server)).collect();
    match shards.ok_or_else(|| wire::unexpected(&values[0]))? {
        shards if shards.is_empty() => {
            Err(Error::Unavailable(format!("{} knows of no slots", scout.server.addr())))
        }
        shards => Ok(shards),
    }
}

fn parse_shard(range: &Value, informant: &ConnectionInfo) -> Option<Shard> {
    let number = |value: &Value| redis::from_redis_value_ref::<u16>(value).ok();
    let address = |node: &Value| {
        let [host, port, ..] = node.as_sequence()? else { return None };
        Some(
            Address { host: wire::text(host).unwrap_or_default(), port: number(port)? }
                .or_host_of(informant),
        )
    };
    let [first, last, nodes @ ..] = range.as_sequence()? else { return None };
    let slots = number(first)?..=number(last).filter(|last| usize::from(*last) < keys::SLOTS)?;
    let nodes: Vec<_> = nodes.iter().map(address).collect::<Option<_>>()?;
    (!nodes.is_empty() && !slots.is_empty()).then_some(Shard { slots, nodes })
}
