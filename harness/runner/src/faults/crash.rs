//! `crash`: SIGKILL. With `for`, a server restarts as it was set up, and a worker starts afresh.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::{join_all, try_join_all};
use lockstorm_model::history::Note;

use super::Strike;
use crate::run::Stage;

const RESTART_DELAY: Duration = Duration::from_millis(200);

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
            _ = join_all(workers.iter().map(|&worker| supervise(stage, worker))) => {}
        }
    }
    Ok((workers.len() + servers.len()) as u64)
}

/// Starts a worker until it stays up, as a supervisor would: another fault may keep it from Redis.
async fn supervise(stage: &Stage<'_>, worker: usize) {
    let Err(error) = stage.revive(worker).await else { return };
    stage.note(Note::Message { text: format!("A restart failed, and is tried again: {error:#}") });
    loop {
        tokio::time::sleep(RESTART_DELAY).await;
        if stage.revive(worker).await.is_ok() {
            return;
        }
    }
}
