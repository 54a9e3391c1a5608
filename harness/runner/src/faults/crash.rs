//! `crash`: SIGKILL. With `for`, a server restarts as it was set up, and a worker starts afresh.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::{join_all, try_join_all};
use lockstorm_model::history::Note;

use super::Injection;
use crate::run::Run;

const RESTART_DELAY: Duration = Duration::from_millis(200);

pub async fn apply(injection: &Injection<'_>) -> Result<u64> {
    let (run, nodes) = (injection.run, &injection.run.testbed.nodes);
    // Only what this fault killed is its to bring back.
    let workers: Vec<usize> =
        injection.targets.workers.iter().copied().filter(|&worker| run.kill(worker)).collect();
    let kills =
        injection.targets.nodes.iter().map(async |&node| nodes[node].kill().await.then_some(node));
    let servers: Vec<_> = join_all(kills).await.into_iter().flatten().collect();
    join_all(workers.iter().map(|&worker| run.reaped(worker))).await;

    injection.lasts().await;
    if injection.fault.lasts.is_some() {
        try_join_all(servers.iter().map(|&node| run.restart_node(node))).await?;
        tokio::select! {
            biased;
            () = run.stopped() => {}
            _ = join_all(workers.iter().map(|&worker| supervise(run, worker))) => {}
        }
    }
    Ok((workers.len() + servers.len()) as u64)
}

/// Starts a worker until it stays up, as a supervisor would: another fault may keep it from Redis.
async fn supervise(run: &Run<'_>, worker: usize) {
    let Err(error) = run.restart(worker).await else { return };
    run.note(Note::Message { text: format!("A restart failed, and is tried again: {error:#}") });
    loop {
        tokio::time::sleep(RESTART_DELAY).await;
        if run.restart(worker).await.is_ok() {
            return;
        }
    }
}
