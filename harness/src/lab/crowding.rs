//! Looks for a private server that turned clients away, which is a fault that no scenario asked for.

use std::io;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Lab, Server};

const PATIENCE: Duration = Duration::from_secs(2);
const DEFAULT_MAXCLIENTS: u64 = 10_000;
const FULL: &str = "a server reached its `maxclients` and turned connections away. Use fewer clients, \
                    or raise `redis.config.maxclients` and `ulimit -Hn`, which caps it";

impl Lab {
    /// How a run ended, given whether its servers had room for every client.
    pub async fn blame_crowding(&self, ended: Result<()>) -> Result<()> {
        let servers = self.nodes.iter().chain(&self.sentinels).filter(|server| server.is_awake());
        let answers = join_all(servers.map(|server| timeout(PATIENCE, was_full(server)))).await;
        let was_full = answers.into_iter().flatten().flatten().any(|was_full| was_full);
        match ended {
            Err(error) if was_full => Err(error.context(FULL)),
            Ok(()) if was_full && !self.limits_clients() => bail!(FULL),
            other => other,
        }
    }

    /// Whether the scenario means to find out what a full server does.
    fn limits_clients(&self) -> bool {
        let limit = self.variant.redis.config.get("maxclients");
        limit.is_some_and(|limit| limit.parse().is_ok_and(|limit: u64| limit < DEFAULT_MAXCLIENTS))
    }
}

/// A full server says so before it is asked anything, which the `redis` crate reports as a broken pipe.
async fn was_full(server: &Server) -> io::Result<bool> {
    let mut stream = TcpStream::connect(server.address()).await?;
    stream.write_all(b"INFO stats\r\nQUIT\r\n").await?;
    let mut reply = Vec::new();
    // A reset may follow the refusal.
    let _ = stream.read_to_end(&mut reply).await;
    Ok(String::from_utf8_lossy(&reply).lines().any(|line| {
        line.starts_with("-ERR max number of clients")
            || line.strip_prefix("rejected_connections:").is_some_and(|count| count != "0")
    }))
}
