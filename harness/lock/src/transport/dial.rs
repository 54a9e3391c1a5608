//! Opens connections, through the address map and with the socket options that a lock needs.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, ConnectionAddr, ConnectionInfo, ErrorKind, ProtocolVersion, PushInfo,
    RedisError,
};

use super::wire;
use crate::Error;

/// The time for opening a connection and greeting the server.
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    pub(super) fn of(server: &ConnectionInfo) -> Option<Self> {
        match server.addr() {
            ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } => {
                Some(Self { host: host.clone(), port: *port })
            }
            _ => None,
        }
    }

    /// This address, with the credentials and the TLS settings of `model`.
    pub(super) fn like(&self, model: &ConnectionInfo) -> ConnectionInfo {
        let mut address = model.addr().clone();
        match &mut address {
            ConnectionAddr::TcpTls { host, port, .. } => {
                (*host, *port) = (self.host.clone(), self.port)
            }
            other => *other = ConnectionAddr::Tcp(self.host.clone(), self.port),
        }
        model.clone().set_addr(address)
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts = text.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let (host, port) = parts.ok_or_else(|| {
            Error::Invalid(format!("{text:?} is not an address: write host:port"))
        })?;
        Ok(Self { host: host.trim_matches(['[', ']']).to_owned(), port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

#[derive(Default)]
pub(crate) struct Dialer {
    pub address_map: HashMap<Address, Address>,
    #[cfg(feature = "tls")]
    pub certificates: Option<redis::TlsCertificates>,
}

impl Dialer {
    /// The connection speaks RESP3 and has no timeouts of its own: its users keep the time.
    pub(super) async fn open(
        &self,
        server: &ConnectionInfo,
        on_push: impl Fn(PushInfo) + Send + Sync + 'static,
    ) -> Result<MultiplexedConnection, Error> {
        let mapped = Address::of(server).and_then(|address| self.address_map.get(&address));
        let dialed = mapped
            .map_or_else(|| server.clone(), |address| address.like(server))
            .set_tcp_settings(server.tcp_settings().clone().set_nodelay(true))
            .set_redis_settings(
                server
                    .redis_settings()
                    .clone()
                    .set_protocol(ProtocolVersion::RESP3)
                    .set_skip_set_lib_name(),
            );
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(None)
            .set_response_timeout(None)
            .set_pipeline_buffer_size(super::lane::BATCHES_IN_FLIGHT_MAX)
            .set_push_sender(move |push| {
                on_push(push);
                Ok::<(), ()>(())
            });
        let client = self
            .client(dialed)
            .map_err(|error| Error::Invalid(format!("{}: {error}", server.addr())))?;
        let connection = client.get_multiplexed_async_connection_with_config(&config).await;
        connection.map_err(|error| describe(server, &error))
    }

    fn client(&self, server: ConnectionInfo) -> redis::RedisResult<redis::Client> {
        if matches!(server.addr(), ConnectionAddr::TcpTls { .. }) {
            #[cfg(not(feature = "tls"))]
            return Err((
                ErrorKind::InvalidClientConfig,
                "TLS needs the `tls` feature of lockstorm-lock",
            )
                .into());
            #[cfg(feature = "tls")]
            {
                // This fails if the application has chosen a provider, which then stands.
                #[allow(
                    deprecated,
                    reason = "ring lacks post-quantum key exchange, but builds anywhere"
                )]
                let _ = rustls::crypto::ring::default_provider().install_default();
                if let Some(certificates) = &self.certificates {
                    return redis::Client::build_with_tls(server, certificates.clone());
                }
            }
        }
        redis::Client::open(server)
    }
}

pub(super) fn describe(server: &ConnectionInfo, error: &RedisError) -> Error {
    let message = format!("{}: {error}", server.addr());
    let is_final =
        matches!(error.kind(), ErrorKind::AuthenticationFailed | ErrorKind::InvalidClientConfig)
            || error.code().is_some_and(|code| matches!(wire::classify(code), Error::Rejected(_)));
    if is_final { Error::Rejected(message) } else { Error::Unavailable(message) }
}

/// Gives up on `work` after `limit`, blaming `server`.
pub(super) async fn within<T>(
    limit: Duration,
    server: &ConnectionInfo,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(silence(server, limit)))
}

pub(super) fn silence(server: &ConnectionInfo, limit: Duration) -> Error {
    Error::Unavailable(format!("{} did not answer within {} ms", server.addr(), limit.as_millis()))
}
