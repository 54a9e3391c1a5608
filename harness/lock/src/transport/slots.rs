//! Reads a cluster's map of slots, and reads it again whenever something goes wrong.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use redis::{ConnectionInfo, Value};
use tokio::sync::Notify;

use super::address::Address;
use super::query::{self, Query};
use super::{Event, Settings, keys, wire};
use crate::Error;

#[derive(Debug)]
pub(crate) struct Shard {
    pub(super) slots: RangeInclusive<u16>,
    /// The primary, then its replicas.
    pub(super) nodes: Vec<Address>,
}

/// Every node that is known, and the seeds, whose host names may lead to new ones.
pub(super) fn nodes_of(shards: &[Shard], seeds: &[ConnectionInfo]) -> Vec<ConnectionInfo> {
    let mut nodes = seeds.to_vec();
    for node in shards.iter().flat_map(|shard| &shard.nodes).map(|address| address.like(&seeds[0]))
    {
        if nodes.iter().all(|known| known.addr() != node.addr()) {
            nodes.push(node);
        }
    }
    nodes
}

/// Nodes are asked in turn, without waiting for one that is silent. One that is cut off gives an
/// old map, which the next puts right.
pub(super) async fn follow(
    mut nodes: Vec<ConnectionInfo>,
    seeds: Vec<ConnectionInfo>,
    failed: Arc<Notify>,
    settings: Arc<Settings>,
) {
    loop {
        failed.notified().await;
        let mut idle: VecDeque<_> =
            nodes.iter().map(|node| Query::to_node(node.clone(), settings.clone())).collect();
        let mut surveys = FuturesUnordered::new();
        for _ in 0..query::ROUNDS {
            surveys.extend(idle.pop_front().map(read));
            let answers = surveys.by_ref().chain(futures_util::stream::pending());
            let mut answers = std::pin::pin!(answers.take_until(tokio::time::sleep(query::PAUSE)));
            while let Some((query, map)) = answers.next().await {
                idle.push_back(query);
                match map {
                    Ok(shards) => {
                        nodes = nodes_of(&shards, &seeds);
                        settings.emit(Event::Shards(shards));
                    }
                    Err(error) => tracing::debug!(%error, "a cluster node did not give its slots"),
                }
            }
        }
    }
}

pub(super) async fn read(mut query: Query) -> (Query, Result<Vec<Shard>, Error>) {
    let values = query.ask(redis::pipe().cmd("CLUSTER").arg("SLOTS")).await;
    let map = values.and_then(|values| parse_map(&values[0], &query.server));
    (query, map)
}

fn parse_map(value: &Value, source: &ConnectionInfo) -> Result<Vec<Shard>, Error> {
    let ranges = value.as_sequence().ok_or_else(|| wire::unexpected(value))?;
    if ranges.is_empty() {
        return Err(Error::Unavailable(format!("{} knows of no slots", source.addr())));
    }
    let shards: Option<_> = ranges.iter().map(|range| parse_shard(range, source)).collect();
    shards.ok_or_else(|| wire::unexpected(value))
}

fn parse_shard(range: &Value, source: &ConnectionInfo) -> Option<Shard> {
    let number = |value: &Value| redis::from_redis_value_ref::<u16>(value).ok();
    let address = |node: &Value| {
        let [host, port, ..] = node.as_sequence()? else { return None };
        Some(
            Address { host: wire::text(host).unwrap_or_default(), port: number(port)? }
                .or_host_of(source),
        )
    };
    let [first, last, nodes @ ..] = range.as_sequence()? else { return None };
    let slots = number(first)?..=number(last).filter(|last| usize::from(*last) < keys::SLOTS)?;
    let nodes: Vec<_> = nodes.iter().map(address).collect::<Option<_>>()?;
    (!nodes.is_empty() && !slots.is_empty()).then_some(Shard { slots, nodes })
}
