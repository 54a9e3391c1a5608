//! A primary and its replicas.

use std::net::SocketAddr;

use anyhow::{Result, ensure};

use super::{Builder, Config, End, Server, eventually, start};

const ACKNOWLEDGE_PATIENCE_MS: u64 = 200;

impl Builder<'_> {
    /// Node 0 is the primary. Returns the address that it announces.
    pub(super) async fn replicated(&mut self, callers: &[End]) -> Result<SocketAddr> {
        let (port, primary) = self.port_for(End::Node(0), callers).await?;
        self.add_node(port, Some(primary), Config::new())?;
        for replica in self.nodes().into_iter().skip(1) {
            let (port, announced) = self.port_for(replica, callers).await?;
            let follow = ("replicaof".into(), format!("{} {}", primary.ip(), primary.port()));
            self.add_node(port, Some(announced), [follow].into())?;
        }
        // A replica that finds no primary tries again only a second later.
        let (first, replicas) = self.built.nodes.split_at(1);
        start(first).await?;
        start(replicas).await?;
        acknowledged(&first[0], replicas.len()).await?;
        Ok(primary)
    }
}

/// Waits until this many replicas acknowledge a write.
pub async fn acknowledged(primary: &Server, replicas: usize) -> Result<()> {
    // The server is ours and empty, and this write needs no key in one of its slots.
    let mut write = redis::pipe();
    // A write from before the replicas attached counts as acknowledged once they have loaded the
    // snapshot. Only the second shows that the stream of commands has begun.
    for _ in 0..2 {
        write.cmd("FLUSHDB").ignore().cmd("WAIT").arg(replicas).arg(ACKNOWLEDGE_PATIENCE_MS);
    }
    eventually(async || {
        let (first, second): (usize, usize) =
            write.query_async(&mut primary.connect().await?).await?;
        let count = first.min(second);
        ensure!(count >= replicas, "only {count} of {replicas} replicas acknowledge a write");
        Ok(())
    })
    .await
}
