//! A user's own Redis, on which a run may do nothing but use keys under its prefix, and remove them.

mod cleanup;
mod discovery;
mod primary;
mod scheme;
mod url;

use anyhow::Result;
pub(crate) use cleanup::KeyCleanup;
pub use cleanup::{block_on, cannot_remove, remove_keys, report};
use discovery::Discovery;
use lockstorm_model::scenario::{Fault, Target, Topology, Variant};
use lockstorm_proxy::Proxy;
pub use primary::Primary;
pub use url::{Form, Url};

use super::endpoint::Endpoints;

pub struct External {
    pub url: Url,
    pub topology: Topology,
    pub endpoints: Endpoints,
    _tunnels: Proxy,
}

impl External {
    pub async fn discover(url: Url) -> Result<Self> {
        let tunnels = Proxy::embedded(0)?;
        let (topology, endpoints) = Discovery::new(&url, &tunnels)?.run().await?;
        Ok(Self { url, topology, endpoints, _tunnels: tunnels })
    }

    /// Checks that the URL fits the servers, and that a run's keys could be found and removed.
    pub async fn check(&self) -> Result<()> {
        self.check_scheme().await?;
        self.check_cleanup_rights().await
    }

    /// Checks only that the URL fits the servers.
    pub async fn check_scheme(&self) -> Result<()> {
        // The other forms have been proved by the commands that found their nodes.
        if matches!(self.url.form, Form::Single | Form::Quorum) {
            for node in &self.endpoints.nodes {
                scheme::check(&self.url.form, node).await?;
            }
        }
        Ok(())
    }

    /// Gives a variant the topology that was found. Returns why it cannot run on that, if it cannot.
    pub fn adapt(&self, variant: &mut Variant) -> Option<String> {
        // With `replicated` a driver is given the primary alone, and only learns that it has replicas.
        if (self.topology, variant.redis.topology.name()) != (Topology::Single, "replicated") {
            variant.redis.topology = self.topology;
        }
        let count = self.endpoints.nodes.len().min(self.topology.nodes());
        let has_replicas = match self.topology {
            Topology::Sentinel { .. } => count > 1,
            Topology::Cluster { replicas, .. } => replicas > 0,
            _ => false,
        };
        let is_absent = |fault: &&Fault| match fault.target {
            Target::Replica => !has_replicas,
            Target::Primary => self.url.form == Form::Quorum,
            target => target.node().is_some_and(|node| node >= count),
        };
        let fault = variant.faults.iter().find(is_absent)?;
        Some(format!("the fault `{fault}` has no target among the servers of --redis"))
    }
}

impl Url {
    /// Why this variant needs servers of lockstorm's own, if it does.
    pub fn incompatibility(&self, variant: &Variant) -> Option<String> {
        let (wanted, given) = (variant.redis.topology.name(), &self.form);
        let fits = matches!(
            (wanted, given),
            ("single", _)
                | ("replicated", Form::Single)
                | ("sentinel", Form::Sentinel { .. })
                | ("cluster", Form::Cluster)
                | ("quorum", Form::Quorum)
        );
        let needs = if variant.app.is_some() {
            "an app would write its real keys there, which lockstorm could not remove".into()
        } else if !variant.redis.config.is_empty() {
            "`redis.config` would change the server".into()
        } else if !variant.redis.without.is_empty() {
            "`redis.without` would change the server".into()
        } else if let Some(fault) = variant.faults.iter().find(|fault| !fault.is_on_clients()) {
            format!("the fault `{fault}` acts on servers, or between them")
        } else if !fits {
            format!("it is for the topology `{wanted}`, and the URL is for another")
        } else {
            return None;
        };
        Some(format!("{needs}. Run it without --redis, on servers that lockstorm starts"))
    }
}
