//! Which nodes are primaries and replicas at this moment, by the word of those who decide that.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::{join_all, select_ok};
use lockstorm_model::scenario::Topology;
use redis::RedisResult;
use tokio::time::timeout;

use super::admin::Admin;
use super::endpoint::{Endpoint, Endpoints};
use super::members::{Member, members};
use super::{Server, Testbed};

pub const SLOTS: u16 = 16384;
/// Another fault may pause a node just as it is asked, and the others know enough.
const PATIENCE: Duration = Duration::from_secs(2);

/// A primary and its replicas, up or not, by their numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct ReplicaSet {
    pub primary: usize,
    pub replicas: Vec<usize>,
    pub slots: Vec<RangeInclusive<u16>>,
}

impl Testbed {
    /// The primaries of this moment, each with its replicas.
    pub async fn replica_sets(&self) -> Result<Vec<ReplicaSet>> {
        match self.variant.redis.topology {
            Topology::Replicated { .. } => {
                Ok(vec![self.endpoints.led_by(self.links.named_primary())])
            }
            topology => self.endpoints.replica_sets(topology, &self.awake()).await,
        }
    }

    /// The one that serves key 0, unless a whole cluster is down.
    pub async fn first_replica_set(&self) -> Result<Option<ReplicaSet>> {
        let slot = self.first_slot().await?;
        Ok(self.replica_sets().await?.into_iter().find(|set| set.serves(slot)))
    }

    /// Whether a node can be expected to answer.
    pub fn is_awake(&self, node: usize) -> bool {
        self.nodes.get(node).is_none_or(Server::is_awake)
    }

    fn awake(&self) -> Vec<usize> {
        (0..self.endpoints.nodes.len()).filter(|&node| self.is_awake(node)).collect()
    }

    /// Key 0's, in a cluster.
    pub async fn first_slot(&self) -> Result<u16> {
        let awake = self.awake();
        if !matches!(self.variant.redis.topology, Topology::Cluster { .. }) || awake.is_empty() {
            return Ok(0);
        }
        let mut question = redis::cmd("CLUSTER");
        question.arg("KEYSLOT").arg(self.key_name(0));
        let ask = |node: usize| Box::pin(self.endpoints.nodes[node].admin.query(&question));
        let first_answer = select_ok(awake.into_iter().map(ask)).await;
        Ok(first_answer.context("no node says which slot key 0 is in")?.0)
    }
}

impl Endpoints {
    /// Each node of a quorum is a replica set of its own. Only nodes that are `awake` are asked.
    pub async fn replica_sets(
        &self,
        topology: Topology,
        awake: &[usize],
    ) -> Result<Vec<ReplicaSet>> {
        let all = 0..self.nodes.len();
        Ok(match topology {
            Topology::Single | Topology::Replicated { .. } => vec![self.led_by(0)],
            Topology::Sentinel { .. } => vec![self.led_by(self.elected().await?)],
            Topology::Quorum { .. } => all.map(|node| whole(node, Vec::new())).collect(),
            Topology::Cluster { .. } => {
                let views =
                    awake.iter().map(|&node| timeout(PATIENCE, members(&self.nodes[node].admin)));
                let views: Vec<_> = join_all(views).await.into_iter().flatten().flatten().collect();
                cluster_replica_sets(&views, |member| self.number_of(&member.address))
            }
        })
    }

    fn led_by(&self, primary: usize) -> ReplicaSet {
        whole(primary, (0..self.nodes.len()).filter(|&node| node != primary).collect())
    }

    fn number_of(&self, name: &str) -> Option<usize> {
        self.nodes.iter().position(|node| node.is_named(name))
    }

    /// The primary of the highest epoch that any Sentinel knows.
    async fn elected(&self) -> Result<usize> {
        let name = self.primary_name.as_deref().unwrap_or_default();
        let ask =
            async |sentinel: &Endpoint| primary_of(&sentinel.admin, name).await.ok().flatten();
        let views = join_all(self.sentinels.iter().map(ask)).await;
        let (_, address) = views.into_iter().flatten().max().context("no Sentinel answers")?;
        self.number_of(&address).with_context(|| {
            format!("the primary is now {address}, which was not there when the run began")
        })
    }
}

fn whole(primary: usize, replicas: Vec<usize>) -> ReplicaSet {
    ReplicaSet { primary, replicas, slots: vec![0..=SLOTS - 1] }
}

/// The epoch and `host:port` of the primary as one Sentinel has them, if it knows the name.
pub async fn primary_of(sentinel: &Admin, name: &str) -> RedisResult<Option<(u64, String)>> {
    let ask = |question: &str| redis::cmd("SENTINEL").arg(question).arg(name).clone();
    let mut connection = sentinel.connect().await?;
    // MASTER has an address too, but keeps the old one until every replica has been reconfigured.
    let address: Option<(String, u16)> =
        ask("GET-MASTER-ADDR-BY-NAME").query_async(&mut connection).await?;
    let Some((host, port)) = address else { return Ok(None) };
    let state: HashMap<String, String> = ask("MASTER").query_async(&mut connection).await?;
    let epoch = state.get("config-epoch").and_then(|epoch| epoch.parse().ok());
    Ok(Some((epoch.unwrap_or(0), format!("{host}:{port}"))))
}

/// A deposed primary that is cut off still claims its slots, under a lower epoch than its successor.
fn cluster_replica_sets(
    views: &[Vec<Member>],
    number: impl Fn(&Member) -> Option<usize>,
) -> Vec<ReplicaSet> {
    let mut claims: Vec<&Member> =
        views.iter().flatten().filter(|member| !member.slots.is_empty()).collect();
    claims.sort_by_key(|claim| std::cmp::Reverse((claim.epoch, claim.is_myself())));
    let mut sets: Vec<ReplicaSet> = Vec::new();
    for claim in claims {
        let Some(primary) = number(claim) else { continue };
        let is_superseded = |set: &ReplicaSet| {
            set.primary == primary || claim.slots.iter().all(|range| set.serves(*range.start()))
        };
        if !sets.iter().any(is_superseded) {
            // What a member says of itself is newer than what others have heard of it.
            let latest = |member: &&Member| {
                let speaks = |own: &Member| own.is_myself() && own.id == member.id;
                member.is_myself() || !views.iter().flatten().any(speaks)
            };
            let follows = |member: &&Member| member.primary.as_ref() == Some(&claim.id);
            let followers = views.iter().flatten().filter(follows).filter(latest);
            let mut replicas: Vec<usize> = followers.filter_map(&number).collect();
            replicas.sort_unstable();
            replicas.dedup();
            sets.push(ReplicaSet { primary, replicas, slots: claim.slots.clone() });
        }
    }
    sets
}

impl ReplicaSet {
    pub fn serves(&self, slot: u16) -> bool {
        self.slots.iter().any(|range| range.contains(&slot))
    }
}
