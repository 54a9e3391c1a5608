//! A shared listener: one address for many links, which tells callers apart by the address that they call from.
//!
//! A server announces one address to all the others, and yet a fault must be able to strike only one
//! caller's way to it.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, Result};

use super::link::{BACKLOG, rest_after};
use super::socket::{Socket, reserve_port};
use super::{Link, Proxy};

impl Proxy {
    /// Opens a loopback port that hands each connection to its caller's link, or else to `unknown_callers`.
    pub fn shared_listener(
        &self,
        links: HashMap<IpAddr, Link>,
        unknown_callers: Link,
    ) -> Result<SocketAddr> {
        let _entered = self.thread.runtime.enter();
        let listener = reserve_port().and_then(|port| port.listen(BACKLOG.unsigned_abs()));
        let listener = listener.context("cannot open a loopback port for the proxy")?;
        let address = listener.local_addr()?;
        tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((client, caller)) => {
                        links
                            .get(&caller.ip())
                            .unwrap_or(&unknown_callers)
                            .adopt(Socket::new(client));
                    }
                    Err(error) => rest_after(&error).await,
                }
            }
        });
        Ok(address)
    }
}
