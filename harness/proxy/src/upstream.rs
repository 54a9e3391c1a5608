//! The server behind a link, and how to connect to it.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use lockstorm_system::{clock, descriptors};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpSocket, TcpStream};

use super::socket::Socket;
use super::tls::{self, Identity};

const DIAL_LIMIT: Duration = Duration::from_secs(10);
const ALERT_LIMIT: Duration = Duration::from_secs(2);

pub struct Upstream {
    /// `host:port`.
    pub address: String,
    pub tls: Option<Identity>,
    /// The loopback address to call from, by which the server can tell links apart.
    pub source: Option<IpAddr>,
}

impl Upstream {
    pub fn plain(address: &str) -> Result<Self> {
        let parts = address.rsplit_once(':');
        let valid =
            parts.is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok());
        // The text stays out of the message: a URL given by mistake may hold a password.
        ensure!(valid && !address.contains(['/', '@']), "a server's address must be host:port");
        Ok(Self { address: address.to_owned(), tls: None, source: None })
    }

    async fn connect(&self) -> io::Result<TcpStream> {
        let Some(source) = self.source else { return TcpStream::connect(&self.address).await };
        let socket = TcpSocket::new_v4()?;
        socket.bind((source, 0).into())?;
        socket.connect(self.address.parse().map_err(io::Error::other)?).await
    }

    pub async fn dial(&self) -> Result<Socket> {
        let mut silence = anyhow!("no answer within {DIAL_LIMIT:?}");
        let connect = async {
            let stream = self.connect().await;
            let stream = stream.inspect_err(|error| descriptors::note(error))?;
            let Some(Identity { trust, name }) = &self.tls else { return Ok(Socket::new(stream)) };
            stream.set_nodelay(true)?;
            // A plain Redis takes the handshake for the start of a command, and waits for the rest.
            silence =
                anyhow!("no answer to the TLS handshake within {DIAL_LIMIT:?}. {}", tls::IF_PLAIN);
            let handshake = trust.0.connect(name.clone(), stream).await;
            handshake.map(Socket::new).map_err(|error| tls::explain(&error))
        };
        let dialed = tokio::select! {
            biased;
            dialed = connect => Some(dialed),
            () = clock::sleep(DIAL_LIMIT) => None,
        };
        dialed
            .unwrap_or(Err(silence))
            .with_context(|| format!("cannot connect to {}", self.address))
    }
}

/// Why a TLS server drops connections whose handshake seemed to succeed, if it says why. In TLS 1.3
/// a client's handshake is over before the server has accepted that client.
pub async fn late_refusal(address: &str, identity: &Identity) -> Option<anyhow::Error> {
    let upstream = Upstream { address: address.into(), tls: Some(identity.clone()), source: None };
    let mut socket = upstream.dial().await.ok()?;
    let error = tokio::time::timeout(ALERT_LIMIT, socket.stream().read_u8()).await.ok()?.err()?;
    tls::cause_of(&error).map(|_| tls::explain(&error))
}
