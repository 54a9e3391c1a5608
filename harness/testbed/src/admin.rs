//! The harness's own connections to a server, which no fault touches and no figure counts.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::Stream;
use lockstorm_system::descriptors;
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{
    Arg, AsyncConnectionConfig, Cmd, ConnectionInfo, FromRedisValue, InfoDict, Pipeline,
    RedisError, RedisFuture, RedisResult, Value,
};

const PATIENCE: Duration = Duration::from_secs(10);

/// Not `Debug`, since it may have a password.
#[derive(Clone)]
pub struct Admin {
    pub info: ConnectionInfo,
    pub(super) hidden: Hidden,
}

/// The commands of `redis.without`. A private server has them under other names, for the harness and the
/// Sentinels alone.
#[derive(Clone, Default)]
pub struct Hidden(pub Arc<BTreeSet<String>>);

impl Hidden {
    /// The name under which the server has a command.
    pub fn name_of(&self, command: &str) -> String {
        if self.0.contains(command) { format!("lockstorm-{command}") } else { command.into() }
    }

    /// Each one's own name and its other.
    pub fn renames(&self) -> impl Iterator<Item = (&String, String)> {
        self.0.iter().map(|command| (command, self.name_of(command)))
    }

    fn rename(&self, command: &Cmd) -> Cmd {
        let mut words = command
            .args_iter()
            .filter_map(|word| if let Arg::Simple(word) = word { Some(word) } else { None });
        let name = self.name_of(&String::from_utf8_lossy(words.next().unwrap_or_default()));
        redis::cmd(&name).arg(Vec::from_iter(words)).take()
    }
}

pub struct Connection {
    inner: MultiplexedConnection,
    hidden: Hidden,
}

impl Connection {
    /// The numbers of the server's databases that have keys.
    pub(super) async fn databases(&mut self) -> RedisResult<Vec<u32>> {
        let info: String = redis::cmd("INFO").arg("keyspace").query_async(self).await?;
        let number = |line: &str| line.strip_prefix("db")?.split_once(':')?.0.parse().ok();
        Ok(info.lines().filter_map(number).collect())
    }
}

impl ConnectionLike for Connection {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        Box::pin(async move { self.inner.req_packed_command(&self.hidden.rename(command)).await })
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        commands: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        let mut renamed = redis::pipe();
        commands
            .cmd_iter()
            .for_each(|command| _ = renamed.add_command(self.hidden.rename(command)));
        if commands.is_transaction() {
            renamed.atomic();
        }
        Box::pin(async move { self.inner.req_packed_commands(&renamed, offset, count).await })
    }

    fn get_db(&self) -> i64 {
        self.inner.get_db()
    }
}

impl Admin {
    pub fn new(info: ConnectionInfo) -> Self {
        Self { info, hidden: Hidden::default() }
    }

    pub async fn connect(&self) -> RedisResult<Connection> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(PATIENCE))
            .set_response_timeout(Some(PATIENCE));
        let client = redis::Client::open(self.info.clone())?;
        let connected = client.get_multiplexed_async_connection_with_config(&config).await;
        let inner = connected.inspect_err(|error| descriptors::note(error))?;
        Ok(Connection { inner, hidden: self.hidden.clone() })
    }

    /// The lines of `MONITOR`, until the connection fails.
    pub async fn monitor(&self) -> RedisResult<impl Stream<Item = String> + use<>> {
        Ok(redis::Client::open(self.info.clone())?.get_async_monitor().await?.into_on_message())
    }

    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        command.query_async(&mut self.connect().await?).await
    }

    pub async fn ping(&self) -> RedisResult<()> {
        self.query(&redis::cmd("PING")).await
    }

    /// Nothing, if the server does not say.
    pub async fn is_primary(&self) -> Option<bool> {
        Some(self.info("replication").await.ok()??.get::<String>("role")? == "master")
    }

    /// A section of `INFO`, unless the user may not have it.
    pub async fn info(&self, section: &str) -> RedisResult<Option<InfoDict>> {
        if_allowed(self.query(redis::cmd("INFO").arg(section)).await)
    }

    /// Such as `redis 7.0.15`.
    pub async fn version(&self) -> Result<String> {
        let info = self.info("server").await?;
        let version = |name: &str| {
            Some(format!("{name} {}", info.as_ref()?.get::<String>(&format!("{name}_version"))?))
        };
        let known = version("valkey").or_else(|| version("redis"));
        Ok(known.unwrap_or_else(|| "a server that does not give its version".into()))
    }
}

/// Nothing if an ACL forbids the command, or the server has none by that name.
pub fn if_allowed<T>(reply: RedisResult<T>) -> RedisResult<Option<T>> {
    let is_withheld = |error: &RedisError| matches!(error.code(), Some("NOPERM" | "ERR"));
    reply.map(Some).or_else(|error| if is_withheld(&error) { Ok(None) } else { Err(error) })
}
