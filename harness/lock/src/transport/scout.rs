//! Asks a Sentinel or a cluster node about the topology, on a connection kept for that.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use redis::aio::MultiplexedConnection;
use redis::{ConnectionInfo, Pipeline, Value};
use tokio::sync::Notify;

use super::{Settings, dial};
use crate::Error;

/// The least time between two questions, however much goes wrong.
pub(super) const PAUSE: Duration = Duration::from_millis(100);

/// A failover comes some time after the trouble, so the questions go on for as long as a dial can
/// hang. By then the trouble has ended or has been reported again.
pub(super) const ROUNDS: u128 = dial::CONNECT_TIMEOUT.as_millis() / PAUSE.as_millis();

pub(super) struct Scout {
    pub server: ConnectionInfo,
    settings: Arc<Settings>,
    connection: Option<MultiplexedConnection>,
}

impl Scout {
    pub fn new(server: ConnectionInfo, settings: Arc<Settings>) -> Self {
        Self { server, settings, connection: None }
    }

    pub async fn ask(&mut self, question: &Pipeline) -> Result<Vec<Value>, Error> {
        let kept = self.connection.take();
        let exchange = async {
            let mut connection = match kept {
                Some(connection) => connection,
                None => self.settings.dialer.open(&self.server, drop).await?,
            };
            let values = connection.send_packed_commands(question, 0, question.len()).await;
            Ok((connection, values.map_err(|error| dial::describe(&self.server, &error))?))
        };
        let (connection, values) =
            dial::within(dial::CONNECT_TIMEOUT, &self.server, exchange).await?;
        self.connection = Some(connection);
        Ok(values)
    }
}

/// Waits until a connection has trouble. False if the client has gone instead.
pub(super) async fn next_trouble(trouble: &Notify, settings: &Settings) -> bool {
    tokio::select! {
        () = trouble.notified() => true,
        () = settings.events.closed() => false,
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
