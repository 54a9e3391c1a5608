//! `pause`: SIGSTOP, then SIGCONT. The whole process freezes, its watchdog too.

use super::{Strike, Victims};

pub async fn apply(strike: &Strike<'_>) -> u64 {
    let (stage, Victims { workers, nodes }) = (strike.stage, &strike.victims);
    let paused_workers = workers.iter().filter(|&&worker| stage.pause(worker)).count();
    let paused_nodes = nodes.iter().filter(|&&node| stage.pause_node(node)).count();
    strike.lasts().await;
    workers.iter().for_each(|&worker| stage.resume(worker));
    nodes.iter().for_each(|&node| stage.resume_node(node));
    (paused_workers + paused_nodes) as u64
}
