//! A loopback port that no other program can take, even while its server is down.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use lockstorm_proxy::reserve_port;
use tokio::net::TcpSocket;

/// A server listens on both. Links and the harness dial only the second, so that the server can tell
/// who came by another way.
pub const PUBLIC_HOST: Ipv4Addr = Ipv4Addr::LOCALHOST;
pub const INTERNAL_HOST: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Result<Self> {
        reserve_port().map(Self).context("there is no free loopback port")
    }

    pub fn address(&self) -> SocketAddr {
        (INTERNAL_HOST, self.0.local_addr().expect("a bound socket has an address").port()).into()
    }
}
