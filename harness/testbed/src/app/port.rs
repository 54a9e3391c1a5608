//! A port for an instance to listen on.
//!
//! It cannot be kept bound meanwhile, since not every server asks to reuse its address. So it comes from below
//! the range that Linux hands out, and other runs leave it alone while a name is claimed for it.

use std::net::Ipv4Addr;
use std::ops::Range;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use anyhow::{Context, Result};

const PORTS: Range<u16> = 20_000..30_000;
const TRIES: usize = 1000;

pub struct InstancePort {
    pub number: u16,
    _claim: UnixDatagram,
}

impl InstancePort {
    pub fn claim() -> Result<Self> {
        let claim = |number: u16| {
            let name = SocketAddr::from_abstract_name(format!("lockstorm-port-{number}")).ok()?;
            let claim = UnixDatagram::bind_addr(&name).ok()?;
            // Unlike a listener, this socket refuses a port that is in TIME_WAIT, as some servers would.
            tokio::net::TcpSocket::new_v4()
                .and_then(|socket| socket.bind((Ipv4Addr::UNSPECIFIED, number).into()))
                .ok()?;
            Some(Self { number, _claim: claim })
        };
        (0..TRIES)
            .find_map(|_| claim(rand::random_range(PORTS)))
            .context("there is no free port for an instance")
    }
}
