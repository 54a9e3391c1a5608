//! A host and a port, as Sentinels, cluster nodes and redirects name a server.

use std::fmt;
use std::str::FromStr;

use redis::{ConnectionAddr, ConnectionInfo};

use crate::Error;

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

    /// A node that does not know its own host name leaves it empty.
    pub(super) fn or_host_of(self, source: &ConnectionInfo) -> Self {
        match Self::of(source) {
            Some(Self { host, .. }) if self.host.is_empty() => Self { host, ..self },
            _ => self,
        }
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
