//! Everything that a client keeps for one primary: up to three connections, two of them opened
//! only when needed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use redis::ConnectionInfo;
use tokio::sync::{Notify, mpsc, watch};

use super::lane::{Lane, Role};
use super::{Envelope, Settings, script};
use crate::Error;
use crate::protocol::Operation;

/// What the connections to one primary share.
pub(super) struct Node {
    pub number: usize,
    /// The channel on which this primary tells us of hand-offs.
    pub inbox: String,
    pub server: watch::Receiver<ConnectionInfo>,
    pub settings: Arc<Settings>,
    /// Rung when something fails, so that a topology can look for a new primary.
    pub trouble: Arc<Notify>,
    /// Replicas are slow to acknowledge, so WAIT is kept off the main connection.
    pub lagging: AtomicBool,
    replicas_seen: AtomicU32,
}

impl Node {
    /// How many replicas must acknowledge a grant or a renewal.
    pub fn replicas(&self) -> u32 {
        self.settings.replicas.unwrap_or_else(|| self.replicas_seen.load(Relaxed))
    }

    /// This is never undone: a primary that has lost its replicas is the one most likely deposed.
    pub fn note_replicated(&self) {
        self.replicas_seen.store(1, Relaxed);
    }

    pub fn may_gain_replicas(&self) -> bool {
        self.settings.replicas.is_none() && self.replicas() == 0
    }
}

#[derive(Clone)]
pub(crate) struct Link {
    pub(super) node: Arc<Node>,
    main: mpsc::UnboundedSender<Vec<Envelope>>,
    acknowledged: mpsc::UnboundedSender<Vec<Envelope>>,
    watches: mpsc::UnboundedSender<(Arc<str>, bool)>,
}

/// A link whose main connection has yet to be started.
pub(super) struct Unopened {
    pub link: Link,
    main: Lane,
}

impl Link {
    pub(super) fn fixed(
        number: usize,
        server: ConnectionInfo,
        settings: Arc<Settings>,
    ) -> Unopened {
        Self::following(number, watch::channel(server).1, Arc::default(), settings)
    }

    pub(super) fn following(
        number: usize,
        server: watch::Receiver<ConnectionInfo>,
        trouble: Arc<Notify>,
        settings: Arc<Settings>,
    ) -> Unopened {
        let node = Arc::new(Node {
            number,
            inbox: format!("lockstorm:inbox:{}:{number}", settings.client),
            server,
            settings,
            trouble,
            lagging: AtomicBool::new(false),
            replicas_seen: AtomicU32::new(0),
        });
        let (main, main_lane) = Lane::new(node.clone(), Role::Main);
        let (acknowledged, acknowledged_lane) = Lane::new(node.clone(), Role::Acknowledged);
        let (watches, wishes) = mpsc::unbounded_channel();
        tokio::spawn(acknowledged_lane.run(None));
        tokio::spawn(super::watch::run(node.clone(), wishes));
        Unopened { link: Self { node, main, acknowledged, watches }, main: main_lane }
    }

    // A lane outlives its link unless the runtime is shutting down, so a failed send needs no handling.
    pub(super) fn send(&self, mut envelopes: Vec<Envelope>) {
        envelopes
            .sort_by_key(|envelope| (script::kind(&envelope.request.operation).0, envelope.slot));
        if self.node.replicas() > 0 {
            let waits = |envelope: &mut Envelope| {
                matches!(
                    envelope.request.operation,
                    Operation::Renew { .. } | Operation::Confirm { .. }
                )
            };
            let waiting: Vec<_> = envelopes.extract_if(.., waits).collect();
            if !waiting.is_empty() {
                let _ = self.acknowledged.send(waiting);
            }
        }
        if !envelopes.is_empty() {
            let _ = self.main.send(envelopes);
        }
    }

    pub(super) fn watch(&self, name: &Arc<str>, wanted: bool) {
        let _ = self.watches.send((name.clone(), wanted));
    }
}

impl Unopened {
    pub async fn connect(self) -> Result<Link, Error> {
        let (link, ready) = self.start();
        ready.await.map(|()| link)
    }

    /// Starts connecting. The link can be used at once, and whatever the first try's outcome.
    pub fn start(self) -> (Link, impl Future<Output = Result<(), Error>> + use<>) {
        let (report, outcome) = tokio::sync::oneshot::channel();
        tokio::spawn(self.main.run(Some(report)));
        (self.link, async { outcome.await.unwrap_or_else(|_| Err(Error::stopped())) })
    }
}
