//! Opens connections, through the address map and with the socket options that a lock needs.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::BoxStream;
use redis::aio::MultiplexedConnection;
use redis::io::AsyncDNSResolver;
use redis::{
    AsyncConnectionConfig, BasicAuth, ConnectionAddr, ConnectionInfo, ErrorKind, ProtocolVersion,
    PushInfo, RedisError, RedisFuture, RedisResult, StreamingCredentialsProvider,
};

use super::address::Address;
use super::wire;
use crate::Error;

/// The time for opening a connection and for its handshake.
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// How many pipelines a connection takes at once.
pub(super) const PIPELINES_MAX: usize = 32;

#[derive(Default)]
pub(crate) struct Dialer {
    pub address_map: HashMap<Address, Address>,
    pub credentials: Option<Arc<dyn StreamingCredentialsProvider>>,
    pub tls_name: Option<String>,
    #[cfg(feature = "tls")]
    pub certificates: Option<redis::TlsCertificates>,
}

struct SharedProvider(Arc<dyn StreamingCredentialsProvider>);

impl StreamingCredentialsProvider for SharedProvider {
    fn subscribe(&self) -> BoxStream<'static, RedisResult<BasicAuth>> {
        self.0.subscribe()
    }
}

/// Resolves any name as this host, so that the `redis` crate verifies the one and dials the other.
struct Host(String);

impl AsyncDNSResolver for Host {
    fn resolve<'a, 'b: 'a>(
        &'a self,
        _name: &'b str,
        port: u16,
    ) -> RedisFuture<'a, Box<dyn Iterator<Item = SocketAddr> + Send + 'a>> {
        Box::pin(async move { Ok(Box::new(tokio::net::lookup_host((&*self.0, port)).await?) as _) })
    }
}

impl Dialer {
    pub(super) async fn open_node(
        &self,
        server: &ConnectionInfo,
        on_push: impl Fn(PushInfo) + Send + Sync + 'static,
    ) -> Result<MultiplexedConnection, Error> {
        let mut config = AsyncConnectionConfig::new().set_push_sender(move |push| {
            on_push(push);
            Ok::<(), ()>(())
        });
        if let Some(provider) = &self.credentials {
            config = config.set_credentials_provider(SharedProvider(provider.clone()));
        }
        self.open(server, config).await
    }

    pub(super) async fn open_sentinel(
        &self,
        server: &ConnectionInfo,
    ) -> Result<MultiplexedConnection, Error> {
        self.open(server, AsyncConnectionConfig::new()).await
    }

    /// The connection speaks RESP3 and has no timeouts of its own: its users keep the time.
    async fn open(
        &self,
        server: &ConnectionInfo,
        config: AsyncConnectionConfig,
    ) -> Result<MultiplexedConnection, Error> {
        let mut config = config
            .set_connection_timeout(None)
            .set_response_timeout(None)
            .set_pipeline_buffer_size(PIPELINES_MAX);
        let mut address = Address::of(server)
            .map(|address| self.address_map.get(&address).cloned().unwrap_or(address));
        if let (Some(address), Some(name), ConnectionAddr::TcpTls { .. }) =
            (&mut address, &self.tls_name, server.addr())
        {
            config =
                config.set_dns_resolver(Host(std::mem::replace(&mut address.host, name.clone())));
        }
        let dialed = address
            .map_or_else(|| server.clone(), |address| address.like(server))
            .set_tcp_settings(server.tcp_settings().clone().set_nodelay(true))
            .set_redis_settings(
                server
                    .redis_settings()
                    .clone()
                    .set_protocol(ProtocolVersion::RESP3)
                    .set_skip_set_lib_name(),
            );
        let client = self
            .client(dialed)
            .map_err(|error| Error::Invalid(format!("{}: {error}", server.addr())))?;
        let connection = client.get_multiplexed_async_connection_with_config(&config).await;
        connection.map_err(|error| describe(server, &error))
    }

    fn client(&self, server: ConnectionInfo) -> RedisResult<redis::Client> {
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
    let message = format!("{}: {}", server.addr(), wire::without_arguments(&error.to_string()));
    let says = |words| message.contains(words);
    let is_rejection = |text: &str| matches!(wire::classify(text), Error::Rejected(_));
    let advice = match error.kind() {
        _ if says("HELLO") && says("unknown command") => {
            ". HELLO is needed, and no setting gets round that"
        }
        _ if says("refused to switch database") && !says("LOADING") && !says("BUSY") => {
            ". SELECT failed: name a database that the server has, and that this user may select"
        }
        _ if says("not valid for name") => {
            ". If it is the right server, give its name to `tls_name`"
        }
        _ if says("invalid peer certificate") => {
            ". If it is the right server, give its authority to `certificates`"
        }
        ErrorKind::AuthenticationFailed
        | ErrorKind::InvalidClientConfig
        | ErrorKind::RESP3NotSupported => "",
        _ if error.code().is_some_and(is_rejection) || is_rejection(&message) => "",
        _ => return Error::Unavailable(message),
    };
    Error::Rejected(message + advice)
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
