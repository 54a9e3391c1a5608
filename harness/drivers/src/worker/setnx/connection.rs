//! One connection for a worker's clients. It is opened again once it has closed, and resends nothing.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Context, Result};
use lockstorm_system::clock;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, RedisConnectionInfo, RedisResult};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use crate::protocol::RedisSetup;
use crate::worker::login;

/// Keeps a worker whose server is down from spinning.
const RECONNECT_DELAY: Duration = Duration::from_millis(20);

pub struct Connection {
    address: String,
    login: RedisConnectionInfo,
    /// The task ends when the connection does.
    open: Mutex<Option<(MultiplexedConnection, JoinHandle<()>)>>,
    next_dial_ns: Cell<u64>,
}

impl Connection {
    pub fn to(redis: &RedisSetup) -> Result<Self> {
        let address = redis.addresses.first().context("`setup` has no address")?.clone();
        Ok(Self {
            address,
            login: login(redis),
            open: Mutex::default(),
            next_dial_ns: Cell::new(0),
        })
    }

    pub async fn get(&self) -> RedisResult<MultiplexedConnection> {
        // Before the queue, so that clients wait side by side.
        if self.next_dial_ns.get() > 0 {
            clock::sleep_until(self.next_dial_ns.get()).await;
        }
        let mut open = self.open.lock().await;
        if let Some((connection, task)) = &*open
            && !task.is_finished()
        {
            return Ok(connection.clone());
        }
        let dialed = self.dial().await;
        let retry_ns = clock::now() + clock::nanos(RECONNECT_DELAY);
        self.next_dial_ns.set(if dialed.is_ok() { 0 } else { retry_ns });
        Ok(open.insert(dialed?).0.clone())
    }

    async fn dial(&self) -> RedisResult<(MultiplexedConnection, JoinHandle<()>)> {
        let stream = TcpStream::connect(&self.address).await?;
        stream.set_nodelay(true)?;
        // A timeout would abandon a command in flight, and the grant that it may bring.
        let config = AsyncConnectionConfig::new().set_response_timeout(None);
        let (connection, traffic) =
            MultiplexedConnection::new_with_config(&self.login, stream, config).await?;
        Ok((connection, tokio::spawn(traffic)))
    }
}
