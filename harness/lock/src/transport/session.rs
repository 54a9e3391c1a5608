//! An open connection to a primary, set up so that its first acquire takes one round trip.

use std::sync::Arc;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{ConnectionInfo, Pipeline, PushInfo, PushKind, RedisResult, Value};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::batch::Extras;
use super::lane::Role;
use super::link::Node;
use super::{Event, dial, wire};
use crate::Error;

/// A greeting that took longer than this may have sat out a partition, which says nothing of the link.
const ROUND_TRIP_MAX: Duration = Duration::from_millis(100);

pub(super) struct Session {
    pub server: ConnectionInfo,
    pub closed: Arc<Notify>,
    pub round_trip: Duration,
    pub lacks_scripts: bool,
    pub replicas_counted_at: Instant,
    connection: MultiplexedConnection,
}

impl Session {
    pub async fn open(
        node: &Arc<Node>,
        role: Role,
        server: &ConnectionInfo,
    ) -> Result<Self, Error> {
        let closed = Arc::new(Notify::new());
        let on_push = {
            let (node, closed) = (node.clone(), closed.clone());
            move |push: PushInfo| {
                if push.kind == PushKind::Disconnection {
                    closed.notify_one();
                } else if let Some(news) = wire::decode_news(&push, node.replicas() == 0) {
                    node.settings.emit(Event::News(news));
                }
            }
        };
        let mut session = Self {
            connection: node.settings.dialer.open(server, on_push).await?,
            server: server.clone(),
            closed,
            round_trip: Duration::ZERO,
            lacks_scripts: false,
            replicas_counted_at: Instant::now(),
        };
        let began = Instant::now();
        session.greet(node, role).await?;
        session.round_trip = began.elapsed().min(ROUND_TRIP_MAX);
        Ok(session)
    }

    /// Unconstrained, because a forced yield could let a later pipeline be written first.
    pub fn exchange(
        &self,
        pipeline: Pipeline,
    ) -> impl Future<Output = RedisResult<Vec<Value>>> + use<> {
        let mut connection = self.connection.clone();
        tokio::task::unconstrained(async move {
            connection.send_packed_commands(&pipeline, 0, pipeline.len()).await
        })
    }

    async fn greet(&self, node: &Node, role: Role) -> Result<(), Error> {
        let extras = Extras {
            loads_scripts: true,
            counts_replicas: node.may_gain_replicas(),
            replica_timeout: None,
        };
        let mut pipeline = redis::pipe();
        pipeline.cmd("EVAL").arg(include_str!("../scripts/version.lua")).arg(0);
        extras.open(&mut pipeline);
        if role == Role::Main {
            pipeline.cmd("SUBSCRIBE").arg(&node.inbox);
        }
        let values = self.exchange(pipeline).await;
        let mut values = values.map_err(|error| dial::describe(&self.server, &error))?.into_iter();
        match values.next().unwrap_or(Value::Nil) {
            Value::Int(_) => {}
            Value::Nil => {
                let server = self.server.addr();
                return Err(Error::Rejected(format!(
                    "{server} is too old: use Redis 7.0 or later, or Valkey"
                )));
            }
            other => return Err(wire::unexpected(&other)),
        }
        extras.close(node, &mut values)?;
        let Some(refusal @ Value::ServerError(_)) = values.next() else { return Ok(()) };
        Err(match wire::unexpected(&refusal) {
            Error::Rejected(cause) => Error::Rejected(format!(
                "{cause}: give this user the channels `&lockstorm:*` and `&redisson_lock__channel:*`"
            )),
            other => other,
        })
    }
}
