//! What the faults on servers share: sending commands to nodes that other faults may have struck.

use anyhow::Result;
use futures_util::future::try_join_all;
use lockstorm_testbed::Server;
use redis::{FromRedisValue, Pipeline, RedisError};

use super::Injection;

/// A `client_kill` at the same moment closes the harness's connections too.
const TRIES: usize = 3;

/// Strikes each targeted node at once, and adds up what was touched.
pub async fn on_each(
    injection: &Injection<'_>,
    touch: impl AsyncFn(&Server) -> Result<u64>,
) -> Result<u64> {
    let nodes =
        injection.targets.nodes.iter().map(|&node| touch(&injection.run.testbed.nodes[node]));
    let touched = try_join_all(nodes).await?.into_iter().sum();
    injection.lasts().await;
    Ok(touched)
}

/// Returns nothing if the server is down, still loading, or paused for too long.
pub async fn ask<T: FromRedisValue>(server: &Server, commands: &Pipeline) -> Result<Option<T>> {
    for _ in 0..TRIES {
        let asked = async { anyhow::Ok(commands.query_async(&mut server.connect().await?).await?) };
        let error = match asked.await {
            Ok(replies) => return Ok(Some(replies)),
            Err(error) => error.downcast::<RedisError>()?,
        };
        if error.is_timeout() || error.to_string().contains("loading the dataset") {
            break;
        }
        if !error.is_io_error() {
            return Err(error.into());
        }
    }
    Ok(None)
}
