//! Asks a Sentinel or a cluster node about the topology, on a connection kept for that.

use std::sync::Arc;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{ConnectionInfo, Pipeline, Value};
use tokio::sync::Notify;

use super::{Settings, dial};
use crate::Error;

/// The least time between two questions, however much goes wrong.
const PAUSE: Duration = Duration::from_millis(100);

/// After trouble we keep asking for this many pauses, since a failover comes some time after it.
const ROUNDS_AFTER_TROUBLE: u32 = 10;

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

/// Paces the questions: none while all is well, and a short series after trouble.
pub(super) struct Patrol {
    trouble: Arc<Notify>,
    rounds_left: u32,
}

impl Patrol {
    pub fn new(trouble: Arc<Notify>) -> Self {
        Self { trouble, rounds_left: 0 }
    }

    pub async fn next_round(&mut self) {
        if self.rounds_left == 0 {
            self.trouble.notified().await;
            self.rounds_left = ROUNDS_AFTER_TROUBLE;
        } else {
            tokio::time::sleep(PAUSE).await;
            self.rounds_left -= 1;
        }
    }
}
