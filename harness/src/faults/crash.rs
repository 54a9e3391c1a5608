//! `crash`: SIGKILL. With `for`, a server restarts as it was set up, and a worker starts afresh.

use anyhow::Result;
use futures_util::future::{join_all, try_join_all};

use super::Strike;

pub async fn apply(strike: &Strike<'_>) -> Result<u64> {
    let (stage, nodes) = (strike.stage, &strike.stage.lab.nodes);
    // Only what this fault killed is its to bring back.
    let workers: Vec<usize> =
        strike.victims.workers.iter().copied().filter(|&worker| stage.kill(worker)).collect();
    let kills =
        strike.victims.nodes.iter().map(async |&node| nodes[node].kill().await.then_some(node));
    let servers: Vec<_> = join_all(kills).await.into_iter().flatten().collect();
    join_all(workers.iter().map(|&worker| stage.buried(worker))).await;

    strike.lasts().await;
    if strike.fault.lasts.is_some() {
        try_join_all(servers.iter().map(|&node| stage.revive_node(node))).await?;
        tokio::select! {
            biased;
            () = stage.stopped() => {}
            revived = try_join_all(workers.iter().map(|&worker| stage.revive(worker))) => drop(revived?),
        }
    }
    Ok((workers.len() + servers.len()) as u64)
}
