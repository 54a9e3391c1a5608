//! Everything that a client keeps for one primary: a connection, and a second one while it listens
//! on Redisson's channels.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::connection::Connection;
use super::node::Node;
use super::route::Route;
use super::{Envelope, Settings, listener, script};
use crate::Error;

#[derive(Clone)]
pub(crate) struct Link {
    pub(super) node: Arc<Node>,
    requests: mpsc::UnboundedSender<Vec<Envelope>>,
    subscriptions: mpsc::UnboundedSender<(Arc<str>, bool)>,
}

impl Link {
    /// Starts connecting. The link can be used at once, and whatever the first try's outcome.
    pub(super) fn start(
        number: usize,
        route: Route,
        settings: Arc<Settings>,
    ) -> (Self, impl Future<Output = Result<(), Error>> + use<>) {
        let node = Arc::new(Node::new(number, route, settings));
        let (requests, receiver) = mpsc::unbounded_channel();
        let (report, outcome) = oneshot::channel();
        tokio::spawn(Connection::new(node.clone(), receiver).run(report));
        let (subscriptions, receiver) = mpsc::unbounded_channel();
        tokio::spawn(listener::run(node.clone(), receiver));
        let first_try = async { outcome.await.unwrap_or_else(|_| Err(Error::stopped())) };
        (Self { node, requests, subscriptions }, first_try)
    }

    pub(super) async fn connect(route: Route, settings: Arc<Settings>) -> Result<Self, Error> {
        let (link, first_try) = Self::start(0, route, settings);
        first_try.await.map(|()| link)
    }

    // A link's tasks outlive it unless the client is shutting down, so a failed send needs no handling.
    pub(super) fn send(&self, mut envelopes: Vec<Envelope>) {
        envelopes
            .sort_by_key(|envelope| (script::kind(&envelope.request.operation).0, envelope.slot));
        if !envelopes.is_empty() {
            let _ = self.requests.send(envelopes);
        }
    }

    pub(super) fn listen(&self, name: &Arc<str>, wanted: bool) {
        let _ = self.subscriptions.send((name.clone(), wanted));
    }
}
