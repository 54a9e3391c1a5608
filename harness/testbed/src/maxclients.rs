//! Looks for a private server that turned clients away, which is a fault that no scenario asked for.

use std::io;
use std::time::Duration;

use futures_util::future::join_all;
use lockstorm_system::descriptors;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::{Server, Testbed};

const PATIENCE: Duration = Duration::from_secs(2);
const AWAKE_POLL: Duration = Duration::from_millis(2);
const DEFAULT_MAXCLIENTS: u64 = 10_000;
/// Redis lowers `maxclients` to leave itself this many open files.
const RESERVED_FILES: u64 = 32;
const FULL: &str = "A server reached its `maxclients` and turned connections away. Use fewer clients, \
                    or raise `redis.config.maxclients` and `ulimit -Hn`, which caps it";

impl Testbed {
    /// What to tell the user, if any server has been full.
    pub async fn maxclients_reached(&self) -> Option<&'static str> {
        let answers = join_all(self.servers().map(|server| server.was_full(PATIENCE))).await;
        answers.contains(&true).then_some(FULL)
    }

    /// Whether the scenario means to find out what a full server does, and got the limit that it set.
    pub fn limits_clients(&self) -> bool {
        let highest =
            descriptors::limit().saturating_sub(RESERVED_FILES).min(DEFAULT_MAXCLIENTS - 1);
        let limit = self.variant.redis.config.get("maxclients");
        limit.is_some_and(|limit| limit.parse().is_ok_and(|limit: u64| limit <= highest))
    }
}

impl Server {
    /// Whether it has turned a connection away. Redis forgets that when it dies, so this remembers.
    pub(super) async fn was_full(&self, patience: Duration) -> bool {
        // Another fault may pause it while it is being asked.
        let stops = async {
            while self.is_awake() {
                sleep(AWAKE_POLL).await;
            }
        };
        tokio::select! {
            biased;
            _ = timeout(patience, stops) => {}
            refused = self.has_refused() => self.was_seen_full.update(|was| was || refused.unwrap_or(false)),
        }
        self.was_seen_full.get()
    }

    /// A full server says so before it is asked anything, which the `redis` crate reports as a broken pipe.
    async fn has_refused(&self) -> io::Result<bool> {
        let connected = TcpStream::connect(self.address()).await;
        let mut stream = connected.inspect_err(|error| descriptors::note(error))?;
        stream.write_all(format!("{} stats\r\n", self.hidden.name_of("INFO")).as_bytes()).await?;
        // A Sentinel has no QUIT, and a server that is full may have closed already.
        let _ = stream.shutdown().await;
        let mut reply = Vec::new();
        // A reset may follow the refusal.
        let _ = stream.read_to_end(&mut reply).await;
        Ok(String::from_utf8_lossy(&reply).lines().any(|line| {
            line.starts_with("-ERR max number of clients")
                || line.strip_prefix("rejected_connections:").is_some_and(|count| count != "0")
        }))
    }
}
