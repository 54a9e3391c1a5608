//! Asks a Sentinel or a cluster node about the topology, on a connection kept for that.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use redis::aio::MultiplexedConnection;
use redis::{ConnectionInfo, Pipeline, Value};

use super::{Settings, dial};
use crate::Error;

/// The least time between two questions, however much goes wrong.
pub(super) const PAUSE: Duration = Duration::from_millis(100);

/// A failover comes some time after a failure, so the questions go on for as long as a dial can
/// hang. By then the failure has ended or has been reported again.
pub(super) const ROUNDS: u128 = dial::CONNECT_TIMEOUT.as_millis() / PAUSE.as_millis();

/// What a Sentinel or a cluster node knows of a primary's replicas.
#[derive(Clone, Copy)]
pub(super) struct KnownReplicas {
    pub listed: u32,
    pub alive: u32,
    /// They are alive, and have had the primary's data.
    pub promotable: u32,
    /// They are alive, and have not had it since they started.
    pub empty: u32,
}

impl KnownReplicas {
    /// What is safe to assume.
    pub const UNKNOWN: Self = Self { listed: 1, alive: 1, promotable: 1, empty: 0 };

    /// A replica that either of two views knows of counts.
    pub fn max(self, other: Self) -> Self {
        Self {
            listed: self.listed.max(other.listed),
            alive: self.alive.max(other.alive),
            promotable: self.promotable.max(other.promotable),
            empty: self.empty.max(other.empty),
        }
    }
}

pub(super) struct Query {
    pub server: ConnectionInfo,
    is_sentinel: bool,
    settings: Arc<Settings>,
    connection: Option<MultiplexedConnection>,
}

impl Query {
    pub fn to_node(server: ConnectionInfo, settings: Arc<Settings>) -> Self {
        Self { server, is_sentinel: false, settings, connection: None }
    }

    pub fn to_sentinel(server: ConnectionInfo, settings: Arc<Settings>) -> Self {
        Self { is_sentinel: true, ..Self::to_node(server, settings) }
    }

    /// A question that is dropped leaves the connection for the next.
    pub async fn ask(&mut self, question: &Pipeline) -> Result<Vec<Value>, Error> {
        let (server, dialer) = (&self.server, &self.settings.dialer);
        let exchange = async {
            let connection = match &mut self.connection {
                Some(connection) => connection,
                none if self.is_sentinel => none.insert(dialer.open_sentinel(server).await?),
                none => none.insert(dialer.open_node(server, drop).await?),
            };
            let values = connection.send_packed_commands(question, 0, question.len()).await;
            values.map_err(|error| dial::describe(server, &error))
        };
        let values = dial::within(dial::CONNECT_TIMEOUT, server, exchange).await;
        values.inspect_err(|_| self.connection = None)
    }
}

/// The first of the answers that is not an error, so that a silent server costs no time.
pub(super) async fn first_answer<T>(
    answers: impl Iterator<Item = impl Future<Output = Result<T, Error>>>,
    if_none: &str,
) -> Result<T, Error> {
    let mut answers: FuturesUnordered<_> = answers.collect();
    let mut error = Error::Invalid(if_none.into());
    let mut is_final = false;
    while let Some(answer) = answers.next().await {
        match answer {
            Ok(answer) => return Ok(answer),
            // A server that objects says more than one that is down.
            Err(cause) if !is_final => {
                (is_final, error) = (!matches!(cause, Error::Unavailable(_)), cause)
            }
            Err(_) => {}
        }
    }
    Err(error)
}
