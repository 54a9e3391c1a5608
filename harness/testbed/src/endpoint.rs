//! Where a testbed's servers are, whoever started them, and the harness's own way to each.

use std::net::{IpAddr, Ipv4Addr};

use anyhow::Result;
use lockstorm_proxy::{Identity, Link, Proxy, Traffic};

use super::admin::Admin;

/// What is at one end of a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Worker(usize),
    Node(usize),
    /// The port on which a cluster's node hears from the others.
    Bus(usize),
    Sentinel(usize),
}

const FIRST_WORKER: Ipv4Addr = Ipv4Addr::new(127, 0, 3, 1);

impl End {
    /// The worker of an app whose links call from this address.
    pub fn worker_at(source: IpAddr) -> Option<usize> {
        let IpAddr::V4(source) = source else { return None };
        source.to_bits().checked_sub(FIRST_WORKER.to_bits()).map(|number| number as usize)
    }

    /// The loopback address that it calls from.
    pub(super) fn source(self) -> IpAddr {
        let (kind, number) = match self {
            Self::Worker(number) => {
                return Ipv4Addr::from_bits(FIRST_WORKER.to_bits() + number as u32).into();
            }
            Self::Node(number) | Self::Bus(number) => (1, number),
            Self::Sentinel(number) => (2, number),
        };
        Ipv4Addr::new(127, 0, kind, number as u8 + 1).into()
    }
}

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
