//! Listens on Redisson's channels while a lock's holder is one that will not hand it off.
//!
//! This is only ever a shortcut: if it fails, a waiter's next acquire finds the lock free, and
//! asks for the subscription again. It has a connection of its own because the `redis` crate cannot
//! match every reply to SUNSUBSCRIBE with its request, which here does no harm.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redis::aio::MultiplexedConnection;
use redis::{ConnectionInfo, PushInfo, PushKind};
use tokio::sync::mpsc;

use super::keys::{self, derived};
use super::node::Node;
use super::{Event, Mode, Notice, dial, wire};
use crate::Error;

const CHANGES_MAX: usize = 1024;

#[derive(Default)]
struct Subscriptions {
    connection: Option<MultiplexedConnection>,
    closed: Arc<AtomicBool>,
    names: HashSet<Arc<str>>,
}

pub(super) async fn run(node: Arc<Node>, mut receiver: mpsc::UnboundedReceiver<(Arc<str>, bool)>) {
    let mut subscriptions = Subscriptions::default();
    let mut server = node.route.server.borrow().clone();
    let mut changes = Vec::new();
    while receiver.recv_many(&mut changes, CHANGES_MAX).await > 0 {
        let previous = std::mem::replace(&mut server, node.route.server.borrow().clone());
        if subscriptions.closed.load(Relaxed) || previous.addr() != server.addr() {
            subscriptions = Subscriptions::default();
        }
        let update = subscriptions.update(&node, &server, std::mem::take(&mut changes));
        if let Err(error) = dial::within(dial::CONNECT_TIMEOUT, &server, update).await {
            tracing::debug!(%error, "cannot listen for other clients' releases");
            subscriptions = Subscriptions::default();
        }
    }
}

impl Subscriptions {
    async fn update(
        &mut self,
        node: &Arc<Node>,
        server: &ConnectionInfo,
        changes: Vec<(Arc<str>, bool)>,
    ) -> Result<(), Error> {
        let mode = node.settings.mode;
        let mut pipeline = redis::pipe();
        for (name, wanted) in changes {
            let is_change =
                if wanted { self.names.insert(name.clone()) } else { self.names.remove(&name) };
            let command = match (wanted, mode == Mode::Cluster) {
                _ if !is_change => continue,
                (true, false) => "SUBSCRIBE",
                (true, true) => "SSUBSCRIBE",
                (false, false) => "UNSUBSCRIBE",
                (false, true) => "SUNSUBSCRIBE",
            };
            // The second channel is how lock.lua tells our subscribers from foreign ones.
            let suffix = if mode == Mode::Quorum { node.inbox.as_str() } else { "" };
            let ours = derived("lockstorm:listening:", &name).concat() + suffix;
            pipeline.cmd(command).arg(derived(keys::REDISSON_CHANNEL, &name).concat()).arg(ours);
        }
        if pipeline.is_empty() {
            return Ok(());
        }
        let connection = match &mut self.connection {
            Some(connection) => connection,
            None => {
                let (listener, closed) = (node.clone(), self.closed.clone());
                let on_push = move |push| hear(&listener, &closed, &push);
                self.connection.insert(node.settings.dialer.open_node(server, on_push).await?)
            }
        };
        let reply = connection.send_packed_commands(pipeline.cmd("PING"), 0, 1).await;
        reply.map(drop).map_err(|error| dial::describe(server, &error))
    }
}

fn hear(node: &Node, closed: &AtomicBool, push: &PushInfo) {
    match push.kind {
        PushKind::Disconnection => closed.store(true, Relaxed),
        // A new subscription wakes too: the release may have come just before it.
        PushKind::Message | PushKind::SMessage | PushKind::Subscribe | PushKind::SSubscribe => {
            let channel = push.data.first().and_then(wire::text).unwrap_or_default();
            for name in keys::names_of_channel(&channel) {
                node.settings.emit(Event::Notice(Notice::Wake(name.to_owned())));
            }
        }
        _ => {}
    }
}
