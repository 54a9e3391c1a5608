//! Where a testbed's servers are, whoever started them, and the harness's own way to each.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use anyhow::Result;
use lockstorm_proxy::{Identity, Link, Proxy, Traffic};
use lockstorm_system::descriptors;
use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Cmd, ConnectionInfo, FromRedisValue, InfoDict, RedisError, RedisResult,
};

const PATIENCE: Duration = Duration::from_secs(10);

/// What is at one end of a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Worker(usize),
    Node(usize),
    /// The port on which a cluster's node hears from the others.
    Bus(usize),
    Sentinel(usize),
}

impl End {
    /// The loopback address that it calls from.
    pub(super) fn source(self) -> IpAddr {
        let (kind, number) = match self {
            Self::Worker(_) => (0, 0),
            Self::Node(number) | Self::Bus(number) => (1, number),
            Self::Sentinel(number) => (2, number),
        };
        Ipv4Addr::new(127, 0, kind, number as u8 + 1).into()
    }
}

pub type Connection = MultiplexedConnection;

#[derive(Clone, Default)]
pub struct Endpoints {
    /// The data nodes, primaries first.
    pub nodes: Vec<Endpoint>,
    pub sentinels: Vec<Endpoint>,
    /// The name under which the Sentinels know the primary.
    pub primary_name: Option<String>,
}

/// One server. Not `Debug`, since its login may have a password.
#[derive(Clone)]
pub struct Endpoint {
    /// The `host:port` that links dial.
    pub upstream: String,
    /// Whom its certificate must be for, if it speaks TLS.
    pub tls: Option<Identity>,
    /// Each `host:port` by which servers may name it to a client.
    pub names: Vec<String>,
    pub admin: Admin,
}

/// Opens connections of the harness's own, which no fault touches and no figure counts.
#[derive(Clone)]
pub struct Admin(pub ConnectionInfo);

impl Endpoints {
    pub fn all(&self) -> impl Iterator<Item = (End, &Endpoint)> {
        let nodes = (0..).map(End::Node).zip(&self.nodes);
        nodes.chain((0..).map(End::Sentinel).zip(&self.sentinels))
    }
}

impl Endpoint {
    pub async fn open_link(&self, proxy: &Proxy, traffic: Traffic) -> Result<Link> {
        match &self.tls {
            Some(name) => proxy.open_tls(&self.upstream, traffic, name).await,
            None => proxy.open(&self.upstream, traffic).await,
        }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.names.iter().any(|own| own == name)
    }
}

impl Admin {
    pub async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(PATIENCE))
            .set_response_timeout(Some(PATIENCE));
        let client = redis::Client::open(self.0.clone())?;
        let connected = client.get_multiplexed_async_connection_with_config(&config).await;
        connected.inspect_err(|error| descriptors::note(error))
    }

    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        command.query_async(&mut self.connect().await?).await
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
