//! A testbed's links: one for each caller and each server that it may call.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use lockstorm_proxy::{Link, Proxy, Traffic};
use rustix::process::Pid;

use super::callers::Callers;
use super::endpoint::{End, Endpoints};

struct Route {
    caller: End,
    callee: End,
    link: Link,
}

#[derive(Default)]
pub struct Links {
    routes: Vec<Route>,
    /// The links that take whoever dials an announced address and is not a server.
    for_unknown_callers: Vec<Link>,
    /// The node that a name for the primary leads to, where no Sentinel or cluster says which it is.
    named_primary: Arc<AtomicUsize>,
    /// That name, for each worker, if it can move.
    primary_names: HashMap<usize, SocketAddr>,
    instances: Callers,
}

impl Links {
    pub(super) async fn connect_workers(
        &mut self,
        workers: Range<usize>,
        endpoints: &Endpoints,
        proxy: &Proxy,
        has_app: bool,
    ) -> Result<()> {
        for caller in workers.map(End::Worker) {
            for (callee, endpoint) in endpoints.all() {
                let is_node = matches!(callee, End::Node(_));
                let traffic = if is_node { Traffic::Commands } else { Traffic::Opaque };
                let link = match has_app {
                    true => proxy.open_from(&endpoint.upstream, traffic, caller.source()).await?,
                    false => endpoint.open_link(proxy, traffic).await?,
                };
                self.routes.push(Route { caller, callee, link });
            }
        }
        Ok(())
    }

    /// Gives each worker an address whose new connections reach the named primary, as with DNS.
    pub(super) fn name_primary(&mut self, workers: Range<usize>, proxy: &Proxy) -> Result<()> {
        for worker in workers {
            let to_nodes = self.select(|caller, _| caller == End::Worker(worker));
            let primary = Arc::clone(&self.named_primary);
            let address =
                proxy.shared_listener(move |_, _| to_nodes[primary.load(Relaxed)].clone())?;
            self.primary_names.insert(worker, address);
        }
        Ok(())
    }

    pub(super) fn primary_name(&self, worker: usize) -> Option<SocketAddr> {
        self.primary_names.get(&worker).copied()
    }

    pub(super) fn named_primary(&self) -> usize {
        self.named_primary.load(Relaxed)
    }

    pub(super) fn move_primary_name(&self, node: usize) {
        self.named_primary.store(node, Relaxed);
    }

    /// Gives each calling server a link to the callee at `upstream`. Returns the address for them all.
    pub(super) async fn connect_servers(
        &mut self,
        callers: &[End],
        callee: End,
        upstream: SocketAddr,
        proxy: &Proxy,
    ) -> Result<SocketAddr> {
        let (upstream, mut links) = (upstream.to_string(), HashMap::new());
        for &caller in callers {
            let link = proxy.open(&upstream, Traffic::Opaque).await?;
            links.insert(caller.source(), link.clone());
            self.routes.push(Route { caller, callee, link });
        }
        let for_unknown_callers = proxy.open(&upstream, Traffic::Opaque).await?;
        self.for_unknown_callers.push(for_unknown_callers.clone());
        let instances = self.instances.clone();
        proxy.shared_listener(move |caller, listener| {
            let known = links
                .get(&caller.ip())
                .cloned()
                .or_else(|| instances.link_of(caller, listener, callee));
            known.unwrap_or_else(|| for_unknown_callers.clone())
        })
    }

    /// Gives the worker's own links to the processes under `supervisor`, when they dial an announced address.
    pub(super) fn admit_instance(&self, worker: usize, supervisor: Pid) {
        let own = self.routes.iter().filter(|route| route.caller == End::Worker(worker));
        self.instances.insert(
            worker,
            supervisor,
            own.map(|route| (route.callee, route.link.clone())).collect(),
        );
    }

    /// How many connections have come to an announced address from something other than a server.
    pub(super) fn unknown_callers(&self, proxy: &Proxy) -> u64 {
        self.for_unknown_callers.iter().map(|link| proxy.connections(link)).sum()
    }

    /// The links whose caller and callee are wanted.
    pub fn select(&self, is_wanted: impl Fn(End, End) -> bool) -> Vec<Link> {
        let wanted = self.routes.iter().filter(|route| is_wanted(route.caller, route.callee));
        wanted.map(|route| route.link.clone()).collect()
    }
}
