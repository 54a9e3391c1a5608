//! A Redis Cluster: primaries with equal shares of the slots, then each one's replicas in turn.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use redis::{Cmd, InfoDict, Value};

use super::replication::acknowledged;
use super::{Builder, End, Folder, Port, Server, config, eventually, start};
use crate::members::{Member, members};
use crate::roles::SLOTS;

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

/// The addresses that a node announces.
struct Announced {
    clients: SocketAddr,
    bus: SocketAddr,
}

impl Builder<'_> {
    pub(super) async fn cluster(&mut self, primaries: usize, replicas: usize) -> Result<()> {
        let (callers, mut everyone) = (self.nodes(), Vec::new());
        let mut parts =
            ClusterParts { bus_ports: Vec::new(), state: Folder::in_memory(self.reaper)? };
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
            everyone.push(Announced { clients: announced, bus });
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
            joining.exec_async(&mut node.connect().await?).await?;
        }
        try_join_all(nodes.iter().zip(&everyone).map(|(node, own)| meet(node, own, &everyone)))
            .await?;
        let sets = nodes[..primaries].iter().enumerate().map(|(number, primary)| {
            attach(primary, &nodes[primaries + number * replicas..][..replicas])
        });
        try_join_all(sets).await?;
        try_join_all(nodes.iter().map(|node| ready(node, nodes.len()))).await?;

        let own = &self.variant.redis.config;
        let mut settle = redis::cmd("CONFIG");
        settle.arg("SET").arg(NO_FAILOVER).arg(own.get(NO_FAILOVER).map_or("no", String::as_str));
        if !self.expects_failover() && !own.contains_key(NODE_TIMEOUT) {
            settle.arg(NODE_TIMEOUT).arg(CALM_NODE_TIMEOUT_MS);
        }
        for node in nodes {
            node.admin().query::<()>(&settle).await?;
        }
        Ok(())
    }
}

fn cluster(subcommand: &str) -> Cmd {
    redis::cmd("CLUSTER").arg(subcommand).clone()
}

/// Waits until it knows every other node. A node gives up on one that is slow to answer, and then
/// ignores its gossip, so each is introduced for as long as it is missing.
async fn meet(node: &Server, own: &Announced, everyone: &[Announced]) -> Result<()> {
    let node = node.admin();
    eventually(async || {
        let view = members(&node).await?;
        for Announced { clients, bus } in everyone {
            let address = clients.to_string();
            if *clients != own.clients && !view.iter().any(|member| member.address == address) {
                let mut meeting = cluster("MEET");
                meeting.arg(clients.ip().to_string()).arg(clients.port()).arg(bus.port());
                node.query::<()>(&meeting).await?;
            }
        }
        ensure_whole(&view, everyone.len())
    })
    .await
}

fn ensure_whole(view: &[Member], nodes: usize) -> Result<()> {
    let is_whole = view.len() == nodes && view.iter().all(Member::is_sound);
    ensure!(is_whole, "the cluster's nodes have not all met");
    Ok(())
}

async fn attach(primary: &Server, replicas: &[Server]) -> Result<()> {
    let id: String = primary.admin().query(&cluster("MYID")).await?;
    for replica in replicas.iter().map(Server::admin) {
        replica.query::<()>(cluster("REPLICATE").arg(&id)).await?;
    }
    acknowledged(primary, replicas.len()).await
}

/// Waits until it serves, and tells a client of every node in its role.
async fn ready(node: &Server, nodes: usize) -> Result<()> {
    let node = node.admin();
    eventually(async || {
        let info: InfoDict = node.query(&cluster("INFO")).await?;
        ensure!(info.get("cluster_state") == Some("ok".to_owned()), "the cluster is down");
        ensure_whole(&members(&node).await?, nodes)?;
        // Each row is a range's two ends, then its nodes.
        let ranges: Vec<Vec<Value>> = node.query(&cluster("SLOTS")).await?;
        let listed: usize = ranges.iter().map(|range| range.len().saturating_sub(2)).sum();
        ensure!(listed == nodes, "a node lists only {listed} of the cluster's {nodes}");
        Ok(())
    })
    .await
}
