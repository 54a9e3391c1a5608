//! Starts a variant's private servers, and returns when they are ready for load.
//!
//! With a proxy, no server learns where another one listens. Each announces a shared listener in the proxy, and calls
//! from a loopback address of its own, so that each pair of servers has its own link.

mod bypass;
mod cluster;
mod replication;
mod sentinel;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
pub use cluster::ClusterParts;
use futures_util::future::try_join_all;
use lockstorm_model::scenario::{Fault, Topology, Variant};
use lockstorm_proxy::Proxy;
use tokio::time::Instant;

use super::admin::Hidden;
use super::endpoint::{End, Endpoint, Endpoints};
use super::folder::Folder;
use super::links::Links;
use super::port::Port;
use super::server::Server;
use super::{Reaper, find_faketime, log};

const READY_PATIENCE: Duration = Duration::from_secs(60);
const READY_POLL: Duration = Duration::from_millis(20);

type Config = BTreeMap<String, String>;

#[derive(Default)]
pub struct Deployment {
    pub nodes: Vec<Server>,
    pub sentinels: Vec<Server>,
    pub cluster_parts: Option<ClusterParts>,
    pub endpoints: Endpoints,
    pub links: Links,
}

/// A deployment in the making.
pub struct Builder<'a> {
    pub variant: &'a Variant,
    pub program: &'a Path,
    pub proxy: &'a Proxy,
    pub logs: &'a Path,
    pub reaper: &'a Reaper,
    pub built: Deployment,
}

impl Builder<'_> {
    pub async fn deploy(mut self) -> Result<Deployment> {
        let topology = self.variant.redis.topology;
        match topology {
            Topology::Single | Topology::Quorum { .. } => {
                for _ in 0..topology.nodes() {
                    self.add_node(Port::reserve()?, None, Config::new())?;
                }
                start(&self.built.nodes).await?;
            }
            Topology::Replicated { .. } => drop(self.replicated(&self.nodes()).await?),
            Topology::Sentinel { .. } => self.sentinel().await?,
            Topology::Cluster { primaries, replicas } => self.cluster(primaries, replicas).await?,
        }
        Ok(self.built)
    }

    fn hidden(&self) -> Hidden {
        Hidden(self.variant.redis.without.clone().into())
    }

    fn nodes(&self) -> Vec<End> {
        (0..self.variant.redis.topology.nodes()).map(End::Node).collect()
    }

    /// Whether a fault could call for a failover. If none can, a busy machine must not cause one.
    fn expects_failover(&self) -> bool {
        self.variant.faults.iter().any(Fault::may_isolate_node)
    }

    /// The directive by which a shared listener can tell this caller from the others.
    fn source(&self, caller: End) -> Option<(String, String)> {
        self.variant.has_proxy().then(|| ("bind-source-addr".into(), caller.source().to_string()))
    }

    /// Reserves a port, and gives each caller a link to it. Also returns the address to announce.
    async fn port_for(&mut self, callee: End, callers: &[End]) -> Result<(Port, SocketAddr)> {
        let port = Port::reserve()?;
        if !self.variant.has_proxy() {
            let own = port.address();
            return Ok((port, own));
        }
        let joined = self.built.links.connect_servers(callers, callee, port.address(), self.proxy);
        let announced = joined.await?;
        Ok((port, announced))
    }

    fn add_node(
        &mut self,
        port: Port,
        announced: Option<SocketAddr>,
        mut own: Config,
    ) -> Result<()> {
        let number = self.built.nodes.len();
        if let Some(announced) = announced {
            own.extend(self.source(End::Node(number)));
            own.extend(config([
                ("replica-announce-ip", &announced.ip()),
                ("replica-announce-port", &announced.port()),
                // The default holds each replica's first copy back for 5 s.
                ("repl-diskless-sync-delay", &0),
            ]));
        }
        own.extend(self.variant.redis.config.clone());
        let hidden = self.hidden();
        own.extend(hidden.renames().map(|(name, other)| (format!("rename-command {name}"), other)));
        let log = log::path_in(self.logs, &format!("node-{number}"));
        let folder = Folder::on_disk(self.reaper)?;
        let mut node = Server::prepare(self.program, port, folder, &own, log, self.reaper)?;
        node.hidden = hidden;
        if let Some(library) = find_faketime(self.variant)? {
            node.fake_clock(&library)?;
        }
        self.built.endpoints.nodes.push(endpoint(&node, announced));
        self.built.nodes.push(node);
        Ok(())
    }
}

fn endpoint(server: &Server, announced: Option<SocketAddr>) -> Endpoint {
    Endpoint {
        upstream: server.address().to_string(),
        tls: None,
        names: announced.iter().map(SocketAddr::to_string).collect(),
        admin: server.admin(),
    }
}

fn config<const COUNT: usize>(directives: [(&str, &dyn ToString); COUNT]) -> Config {
    directives.into_iter().map(|(name, value)| (name.into(), value.to_string())).collect()
}

async fn start(servers: &[Server]) -> Result<()> {
    try_join_all(servers.iter().map(Server::start)).await.map(drop)
}

/// Tries `check` until it succeeds. Its last error says what is still missing.
async fn eventually<T>(check: impl AsyncFn() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + READY_PATIENCE;
    loop {
        match check().await {
            Err(_) if Instant::now() < deadline => tokio::time::sleep(READY_POLL).await,
            outcome => {
                let seconds = READY_PATIENCE.as_secs();
                return outcome
                    .with_context(|| format!("the servers were not ready in {seconds} s"));
            }
        }
    }
}
