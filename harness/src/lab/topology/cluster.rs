//! A Redis Cluster: primaries with equal shares of the slots, then each one's replicas in turn.

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use redis::{Cmd, InfoDict, Value};

use super::replication::acknowledged;
use super::{Builder, End, Folder, Port, Server, config, eventually, start};
use crate::lab::members::members;
use crate::lab::roles::SLOTS;

const NODE_TIMEOUT: &str = "cluster-node-timeout";
/// It also sets the pace of gossip, so even a cluster that is to be calm forms under it.
const NODE_TIMEOUT_MS: u64 = 1500;
const CALM_NODE_TIMEOUT_MS: u64 = 30_000;
const NO_FAILOVER: &str = "cluster-replica-no-failover";

/// What a cluster's nodes need to find again when they restart.
pub struct ClusterParts {
    bus_ports: Vec<Port>,
    state: Folder,
}

impl Builder<'_> {
    pub(super) async fn cluster(&mut self, primaries: usize, replicas: usize) -> Result<()> {
        let (callers, mut meetings) = (self.nodes(), Vec::new());
        let mut parts =
            ClusterParts { bus_ports: Vec::new(), state: Folder::in_memory(self.warden)? };
        for number in 0..callers.len() {
            let (port, announced) = self.port_for(End::Node(number), &callers).await?;
            let (bus_port, bus) = self.port_for(End::Bus(number), &callers).await?;
            let config = config([
                ("cluster-enabled", &"yes"),
                (
                    "cluster-config-file",
                    &parts.state.path().join(format!("{number}.conf")).display(),
                ),
                ("cluster-port", &bus_port.address().port()),
                ("cluster-announce-ip", &announced.ip()),
                ("cluster-announce-port", &announced.port()),
                ("cluster-announce-bus-port", &bus.port()),
                (NODE_TIMEOUT, &NODE_TIMEOUT_MS),
                // The default scales with the timeout, and would bar a stalled replica far too soon.
                ("cluster-replica-validity-factor", &0),
            ]);
            self.add_node(port, Some(announced), config)?;
            parts.bus_ports.push(bus_port);
            let mut meeting = cluster("MEET");
            meeting.arg(announced.ip().to_string()).arg(announced.port()).arg(bus.port());
            meetings.push(meeting);
        }
        self.built.cluster_parts = Some(parts);
        let nodes = &self.built.nodes;
        start(nodes).await?;

        for (number, node) in nodes.iter().enumerate() {
            let mut joining = redis::pipe();
            // On a busy machine, a replica could take over before the cluster is ready.
            joining.cmd("CONFIG").arg("SET").arg(NO_FAILOVER).arg("yes");
            joining.add_command(cluster("SET-CONFIG-EPOCH")).arg(number + 1);
            if number < primaries {
                let [first, next] =
                    [number, number + 1].map(|n| n * usize::from(SLOTS) / primaries);
                joining.add_command(cluster("ADDSLOTSRANGE")).arg(first).arg(next - 1);
            }
            // Gossip would introduce them too, but slowly.
            meetings[..number].iter().for_each(|meeting| _ = joining.add_command(meeting.clone()));
            joining.exec_async(&mut node.connect().await?).await?;
        }
        let shards = nodes[..primaries].iter().enumerate().map(|(number, primary)| {
            attach(primary, &nodes[primaries + number * replicas..][..replicas])
        });
        try_join_all(shards).await?;
        try_join_all(nodes.iter().map(|node| ready(node, nodes.len()))).await?;

        let own = &self.variant.redis.config;
        let mut settle = redis::cmd("CONFIG");
        settle.arg("SET").arg(NO_FAILOVER).arg(own.get(NO_FAILOVER).map_or("no", String::as_str));
        if !self.expects_failover() && !own.contains_key(NODE_TIMEOUT) {
            settle.arg(NODE_TIMEOUT).arg(CALM_NODE_TIMEOUT_MS);
        }
        for node in nodes {
            node.contact().query::<()>(&settle).await?;
        }
        Ok(())
    }
}

fn cluster(subcommand: &str) -> Cmd {
    redis::cmd("CLUSTER").arg(subcommand).clone()
}

async fn attach(primary: &Server, replicas: &[Server]) -> Result<()> {
    let id: String = primary.contact().query(&cluster("MYID")).await?;
    for replica in replicas.iter().map(Server::contact) {
        // This fails until the two have met.
        eventually(async || Ok(replica.query::<()>(cluster("REPLICATE").arg(&id)).await?)).await?;
    }
    acknowledged(primary, replicas.len()).await
}

/// Waits until it serves, and tells a client of every node in its role.
async fn ready(node: &Server, nodes: usize) -> Result<()> {
    let node = node.contact();
    eventually(async || {
        let info: InfoDict = node.query(&cluster("INFO")).await?;
        ensure!(info.get("cluster_state") == Some("ok".to_owned()), "the cluster is down");
        let view = members(&node).await?;
        let is_whole = view.len() == nodes && view.iter().all(|member| member.is_sound());
        ensure!(is_whole, "the cluster's nodes have not all met");
        // Each row is a range's two ends, then its nodes.
        let ranges: Vec<Vec<Value>> = node.query(&cluster("SLOTS")).await?;
        let listed: usize = ranges.iter().map(|range| range.len().saturating_sub(2)).sum();
        ensure!(listed == nodes, "a node lists only {listed} of the cluster's {nodes}");
        Ok(())
    })
    .await
}
