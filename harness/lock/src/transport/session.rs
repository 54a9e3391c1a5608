//! An open connection to a primary, set up so that its first acquire takes one round trip.

use std::sync::Arc;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{ConnectionInfo, Pipeline, PushInfo, PushKind, Value};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::node::Node;
use super::script::{self, RENEW, SPREAD_CHECK};
use super::{Event, Mode, Notice, dial, keys, wire};
use crate::Error;

/// A handshake that took longer than this may have sat out a partition, which says nothing of the link.
const ROUND_TRIP_MAX: Duration = Duration::from_millis(100);

pub(super) struct Session {
    pub server: ConnectionInfo,
    pub closed: Arc<Notify>,
    pub round_trip: Duration,
    /// One script call may serve locks of many slots.
    pub may_spread: bool,
    connection: MultiplexedConnection,
}

impl Session {
    pub async fn open(node: &Arc<Node>, server: &ConnectionInfo) -> Result<Self, Error> {
        let closed = Arc::new(Notify::new());
        let on_push = {
            let (node, closed) = (node.clone(), closed.clone());
            move |push: PushInfo| match wire::decode_notice(&push) {
                // A replica has come since the claim was queued, and has yet to acknowledge this.
                Some(Notice::Handed { name, .. }) if node.required() > 0 => {
                    node.settings.emit(Event::Notice(Notice::Wake(name)));
                }
                Some(notice) => node.settings.emit(Event::Notice(notice)),
                None if push.kind == PushKind::Disconnection => closed.notify_one(),
                None => {}
            }
        };
        let connection = node.settings.dialer.open_node(server, on_push).await?;
        let mut session = Self {
            connection,
            server: server.clone(),
            closed,
            round_trip: Duration::ZERO,
            may_spread: false,
        };

        // A script that this fails to load is sent whole when it is first needed.
        let mut handshake = redis::pipe();
        let floor = keys::common(keys::FLOOR, node.route.slot, &node.settings).concat();
        let is_cluster = node.settings.mode == Mode::Cluster;
        if is_cluster {
            handshake.add_command(SPREAD_CHECK.call(true, 0)).arg(0);
        }
        let [acquire, release] =
            [true, false].map(|is_acquire| script::lock(&node.settings, is_acquire, is_cluster));
        for script in [acquire, release, &RENEW] {
            handshake.add_command(script.call(true, 0)).arg(1).arg(&floor).arg("load");
        }
        handshake.cmd("SUBSCRIBE").arg(&node.inbox);
        let began = Instant::now();
        let values = session.exchange(handshake).await?;
        session.round_trip = began.elapsed().min(ROUND_TRIP_MAX);
        session.may_spread = is_cluster && values[0] == Value::Int(1);
        match values.last() {
            Some(refusal @ Value::ServerError(_)) => Err(wire::refused("SUBSCRIBE", refusal)),
            _ => Ok(session),
        }
    }

    /// Unconstrained, because a forced yield could let a later pipeline be written first.
    pub fn exchange(&self, pipeline: Pipeline) -> impl Future<Output = Result<Vec<Value>, Error>> {
        let mut connection = self.connection.clone();
        tokio::task::unconstrained(async move {
            let values = connection.send_packed_commands(&pipeline, 0, pipeline.len()).await;
            values.map_err(|error| dial::describe(&self.server, &error))
        })
    }

    pub fn replica_error(&self) -> Error {
        Error::Unavailable(format!("{} is a replica", self.server.addr()))
    }
}
