//! Has a replica take over from its primary, as an operator of each topology would.

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use lockstorm_model::scenario::Topology;
use tokio::time::{sleep, timeout};

use super::Testbed;
use super::roles::ReplicaSet;

const POLL: Duration = Duration::from_millis(20);
/// A cluster gives a manual failover up after this long, and a lone primary is told to.
const LIMIT: Duration = Duration::from_secs(5);

impl Testbed {
    /// Orders a failover of this set. An error, or a new primary that does not come, calls for another try.
    pub async fn fail_over(&self, set: &ReplicaSet) -> Result<()> {
        let (nodes, old) = (&self.endpoints.nodes, set.primary);
        match self.variant.redis.topology {
            Topology::Sentinel { .. } => {
                let order = redis::cmd("SENTINEL")
                    .arg("FAILOVER")
                    .arg(&self.endpoints.primary_name)
                    .clone();
                self.endpoints.sentinels[0].admin.query::<()>(&order).await?;
            }
            Topology::Cluster { .. } => {
                let replica = set
                    .replicas
                    .iter()
                    .find(|&&node| self.is_awake(node))
                    .context("no replica is up")?;
                nodes[*replica].admin.query::<()>(redis::cmd("CLUSTER").arg("FAILOVER")).await?;
            }
            _ => {
                let order =
                    redis::cmd("FAILOVER").arg("TIMEOUT").arg(LIMIT.as_millis() as u64).clone();
                nodes[old].admin.query::<()>(&order).await?;
            }
        }
        let new = timeout(LIMIT + LIMIT / 5, self.promoted_in(set)).await?;
        if let Topology::Replicated { .. } = self.variant.redis.topology {
            self.links.move_primary_name(new);
            // One that is down comes back under the old primary, which passes the stream on.
            join_all(
                (0..nodes.len())
                    .filter(|&node| self.is_awake(node))
                    .map(|node| self.follow(node, new)),
            )
            .await;
        }
        // Under Sentinel, the old primary takes writes until it is told to step down.
        while self.is_awake(old) && self.is_primary(old).await {
            sleep(POLL).await;
        }
        Ok(())
    }

    async fn promoted_in(&self, set: &ReplicaSet) -> usize {
        loop {
            for &node in &set.replicas {
                if self.is_awake(node) && self.is_primary(node).await {
                    return node;
                }
            }
            sleep(POLL).await;
        }
    }

    async fn is_primary(&self, node: usize) -> bool {
        self.endpoints.nodes[node].admin.is_primary().await == Some(true)
    }

    /// Gives a node its new role for good, so that a restart keeps it.
    async fn follow(&self, node: usize, primary: usize) -> Result<()> {
        let (host, port) =
            self.endpoints.nodes[primary].names[0].rsplit_once(':').context("it has no port")?;
        let mut orders = redis::pipe();
        if node != primary {
            orders.cmd("REPLICAOF").arg(host).arg(port);
        }
        // The old primary refuses REPLICAOF until its own failover is over, and follows already.
        orders.cmd("CONFIG").arg("REWRITE").ignore_errors();
        Ok(orders.exec_async(&mut self.endpoints.nodes[node].admin.connect().await?).await?)
    }
}
