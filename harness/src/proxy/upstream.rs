//! The server behind a link, and how to connect to it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use super::socket::Socket;
use crate::{clock, descriptors};

const DIAL_LIMIT: Duration = Duration::from_secs(10);

pub struct Upstream {
    /// `host:port`.
    pub address: String,
    pub tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Upstream {
    pub fn plain(address: &str) -> Result<Self> {
        let parts = address.rsplit_once(':');
        let valid =
            parts.is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok());
        // The text stays out of the message: a URL given by mistake may hold a password.
        ensure!(valid && !address.contains(['/', '@']), "a server's address must be host:port");
        Ok(Self { address: address.to_owned(), tls: None })
    }

    pub async fn dial(&self) -> Result<Socket> {
        let connect = async {
            let stream = TcpStream::connect(&self.address).await;
            let stream = stream.inspect_err(|error| descriptors::note(error))?;
            let Some((connector, name)) = &self.tls else { return Ok(Socket::new(stream)) };
            stream.set_nodelay(true)?;
            let handshake = connector.connect(name.clone(), stream).await;
            handshake.map(Socket::new).context(
                "the TLS handshake failed (for a private authority, set SSL_CERT_FILE to its certificate)",
            )
        };
        let dialled = tokio::select! {
            biased;
            dialled = connect => dialled,
            () = clock::sleep(DIAL_LIMIT) => Err(anyhow!("no answer within {DIAL_LIMIT:?}")),
        };
        dialled.with_context(|| format!("cannot connect to {}", self.address))
    }
}

/// Trusts the system's authorities, or those in `SSL_CERT_FILE` and `SSL_CERT_DIR` if either is set.
pub fn trust_the_system() -> Result<TlsConnector> {
    let found = rustls_native_certs::load_native_certs();
    let cause = found.errors.first().map(|error| format!(" ({error})")).unwrap_or_default();
    ensure!(
        !found.certs.is_empty(),
        "found no certificate authority to trust{cause}: set SSL_CERT_FILE to a PEM file"
    );
    trust(found.certs)
}

pub fn trust(authorities: Vec<CertificateDer<'static>>) -> Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities);
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is far lighter to build"
    )]
    let provider = Arc::new(crypto::ring::default_provider());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}
