//! Where a link leads, and who can say that this is still the primary.

use std::sync::Arc;

use redis::ConnectionInfo;
use tokio::sync::{Notify, watch};

use super::sentinel_view::Views;

pub(super) struct Route {
    pub server: watch::Receiver<ConnectionInfo>,
    /// A slot that it serves, or did.
    pub slot: u16,
    pub authority: Authority,
    /// Notified when something fails, so that a topology can look for a new primary.
    pub failed: Arc<Notify>,
}

impl Route {
    pub fn fixed(server: ConnectionInfo) -> Self {
        let server = watch::channel(server).1;
        Self { server, slot: 0, authority: Authority::Address, failed: Arc::default() }
    }
}

pub(super) enum Authority {
    /// The primary is wherever a new connection to its address leads.
    Address,
    Sentinels(Arc<Views>),
    /// A majority of these, the cluster's primaries.
    Cluster(watch::Receiver<Vec<ConnectionInfo>>),
}
