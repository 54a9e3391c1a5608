//! Everything that a client keeps for one primary: a connection, and a second one while it listens
//! on Redisson's channels.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use redis::ConnectionInfo;
use tokio::sync::{Notify, mpsc, oneshot, watch};

use super::authority::Authority;
use super::connection::Connection;
use super::info::{Info, Roster};
use super::{Envelope, Settings, listener, script};
use crate::Error;
use crate::protocol::{Replicas, Time};

/// Where a link leads, and who can say that this is still the primary.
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

/// What the tasks of one link share.
pub(super) struct Node {
    pub number: usize,
    /// The channel on which this primary tells us of hand-offs.
    pub inbox: String,
    pub route: Route,
    pub settings: Arc<Settings>,
    /// Notified when too few replicas have acknowledged a write.
    pub fell_short: Notify,
    replicas: Mutex<Replicas>,
    roster: Mutex<Roster>,
}

impl Node {
    pub fn new(number: usize, route: Route, settings: Arc<Settings>) -> Self {
        Self {
            number,
            inbox: format!("lockstorm:inbox:{}:{number}", settings.client),
            route,
            fell_short: Notify::new(),
            replicas: Mutex::new(Replicas::new(settings.replicas)),
            roster: Mutex::default(),
            settings,
        }
    }

    pub fn replicas(&self) -> MutexGuard<'_, Replicas> {
        self.replicas.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn roster(&self) -> MutexGuard<'_, Roster> {
        self.roster.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the replies to a WAIT and an INFO that were `sent` then, where there are any. Says
    /// whether too few replicas acknowledge.
    pub fn observe(&self, sent: Time, acknowledged: Option<i64>, info: Option<&Info>) -> bool {
        let (now, mut replicas) = (self.settings.now(), self.replicas());
        if let Some(count) = acknowledged {
            replicas.acknowledged(now, sent, count.try_into().unwrap_or(0));
        }
        if let Some(report) = info.and_then(|info| self.roster().update(info, sent)) {
            replicas.reported(now, report);
        }
        if replicas.is_short() {
            self.fell_short.notify_one();
            self.route.failed.notify_waiters();
        }
        replicas.is_short()
    }
}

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
