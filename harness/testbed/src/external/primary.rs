//! The primaries of a user's Redis at this moment.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use lockstorm_model::time::{Nanos, nanos};
use redis::ConnectionAddr;
use tokio::time::timeout;

use super::External;
use crate::admin::Admin;
use crate::endpoint::Endpoint;
use crate::roles::ReplicaSet;

const PATIENCE: Duration = Duration::from_secs(2);

/// For a caller that speaks to it on a socket of its own.
pub struct Primary {
    /// Its `host:port`.
    pub address: String,
    /// Where it speaks without TLS, for as long as its [`External`] lives.
    pub dialed: (String, u16),
    /// Each `host:port` of its replicas.
    pub replicas: Vec<String>,
    admin: Admin,
}

impl External {
    /// Never empty.
    pub async fn primaries(&self) -> Result<Vec<Primary>> {
        let nodes = &self.endpoints.nodes;
        let mut primaries = Vec::new();
        for set in self.replica_sets().await? {
            let node = &nodes[set.primary];
            let ConnectionAddr::Tcp(host, port) = node.admin.info.addr().clone() else {
                bail!("{} is not reached over TCP", node.upstream)
            };
            primaries.push(Primary {
                address: node.upstream.clone(),
                dialed: (host, port),
                replicas: set.replicas.iter().flat_map(|&one| nodes[one].names.clone()).collect(),
                admin: node.admin.clone(),
            });
        }
        Ok(primaries)
    }

    /// The same servers, for the harness's own connections.
    pub async fn primary_nodes(&self) -> Result<Vec<&Endpoint>> {
        Ok(self
            .replica_sets()
            .await?
            .iter()
            .map(|set| &self.endpoints.nodes[set.primary])
            .collect())
    }

    async fn replica_sets(&self) -> Result<Vec<ReplicaSet>> {
        let all = Vec::from_iter(0..self.endpoints.nodes.len());
        let sets = self.endpoints.replica_sets(self.topology, &all).await?;
        ensure!(!sets.is_empty(), "no primary answers");
        Ok(sets)
    }
}

impl Primary {
    /// Such as `redis 7.0.15`.
    pub async fn version(&self) -> Result<String> {
        self.admin.version().await
    }

    /// Its time since 1970, unless the user may not have it.
    pub async fn clock(&self) -> Option<Nanos> {
        let (seconds, micros) = self.admin.query(&redis::cmd("TIME")).await.ok()?;
        Some(nanos(Duration::from_secs(seconds).saturating_add(Duration::from_micros(micros))))
    }

    /// A URL can name a replica. A server that withholds `INFO` is taken to be a primary.
    pub async fn is_replica(&self) -> bool {
        timeout(PATIENCE, self.admin.is_primary()).await == Ok(Some(false))
    }
}
