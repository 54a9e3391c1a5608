//! A lab's links: one for each caller and each server that it may call.

use std::net::SocketAddr;

use anyhow::Result;

use super::site::Sites;
use crate::proxy::{Link, Proxy, Traffic};

/// What is at one end of a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Worker(usize),
    Node(usize),
    Sentinel(usize),
}

struct Route {
    caller: End,
    callee: End,
    link: Link,
}

#[derive(Default)]
pub struct Wiring(Vec<Route>);

impl Wiring {
    pub(super) async fn connect_workers(
        &mut self,
        workers: usize,
        sites: &Sites,
        proxy: &Proxy,
    ) -> Result<()> {
        for caller in (0..workers).map(End::Worker) {
            for (callee, site) in sites.all() {
                let is_node = matches!(callee, End::Node(_));
                let traffic = if is_node { Traffic::Commands } else { Traffic::Opaque };
                self.0.push(Route { caller, callee, link: site.open_link(proxy, traffic).await? });
            }
        }
        Ok(())
    }

    /// The links whose caller and callee are wanted.
    pub fn links(&self, is_wanted: impl Fn(End, End) -> bool) -> Vec<Link> {
        let wanted = self.0.iter().filter(|route| is_wanted(route.caller, route.callee));
        wanted.map(|route| route.link.clone()).collect()
    }

    /// What a worker dials to reach a server.
    pub(super) fn address(&self, caller: End, callee: End) -> SocketAddr {
        self.links(|from, to| (from, to) == (caller, callee))[0].address
    }
}
