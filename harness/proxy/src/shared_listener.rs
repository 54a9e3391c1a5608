//! A shared listener: one address for many links.
//!
//! A server announces one address to all the others, and yet a fault must be able to strike only one
//! caller's way to it. And a name for the primary must lead to another server after a failover.

use std::net::SocketAddr;

use anyhow::{Context, Result};

use super::link::{BACKLOG, rest_after};
use super::socket::{Socket, reserve_port};
use super::{Link, Proxy};

impl Proxy {
    /// Opens a loopback port that hands each connection to the link that `choose` picks, given the
    /// caller's address and this one.
    pub fn shared_listener(
        &self,
        choose: impl Fn(SocketAddr, SocketAddr) -> Link + Send + 'static,
    ) -> Result<SocketAddr> {
        let _entered = self.thread.runtime.enter();
        let listener = reserve_port().and_then(|port| port.listen(BACKLOG.unsigned_abs()));
        let listener = listener.context("cannot open a loopback port for the proxy")?;
        let address = listener.local_addr()?;
        tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((client, caller)) => {
                        choose(caller, address).adopt(Socket::new(client));
                    }
                    Err(error) => rest_after(&error).await,
                }
            }
        });
        Ok(address)
    }
}
