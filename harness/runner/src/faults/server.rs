//! What the faults on servers share: sending commands to nodes that other faults may have struck.

use anyhow::Result;
use futures_util::future::try_join_all;
use lockstorm_testbed::Server;
use redis::{FromRedisValue, Pipeline};

use super::Injection;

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
    let asked = async { commands.query_async(&mut server.connect().await?).await };
    match asked.await {
        Ok(replies) => Ok(Some(replies)),
        Err(error) if error.is_io_error() || error.to_string().contains("loading the dataset") => {
            Ok(None)
        }
        Err(error) => Err(error.into()),
    }
}
