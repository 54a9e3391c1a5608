//! Looks for traffic that went around the links, where no fault could reach it.

use futures_util::future::join_all;
use lockstorm_model::scenario::Topology;

use crate::port::PUBLIC_HOST;
use crate::{Server, Testbed};

impl Testbed {
    /// Why the run's faults and counts cannot be trusted, if they cannot. A lone server names no
    /// address to anybody, so there the scratch cycle has shown all that there is to show. An app's
    /// instances get their own links at any address that they can learn.
    pub async fn bypass(&self) -> Option<String> {
        if self.variant.redis.topology == Topology::Single
            || !self.variant.has_proxy()
            || self.variant.app.is_some()
        {
            return None;
        }
        let servers = self.servers().filter(|server| server.is_awake());
        let direct: u64 = join_all(servers.map(direct_clients)).await.into_iter().sum();
        let count = direct + self.links.unknown_callers(&self.proxy);
        (count > 0).then(|| {
            format!(
                "Connections that bypassed their worker's links, where no fault could reach them: \
                 {count}. A driver must dial only `addresses` and the values of `address_map`."
            )
        })
    }
}

/// Links and the harness dial another host, so these came by neither.
async fn direct_clients(server: &Server) -> u64 {
    let list = server.admin().query::<String>(redis::cmd("CLIENT").arg("LIST")).await;
    list.unwrap_or_default().matches(&format!(" laddr={PUBLIC_HOST}:")).count() as u64
}
