//! `pause`: SIGSTOP, then SIGCONT. The whole process freezes, its watchdog too.

use super::{Injection, Targets};

pub async fn apply(injection: &Injection<'_>) -> u64 {
    let (run, Targets { workers, nodes }) = (injection.run, &injection.targets);
    let paused_workers = workers.iter().filter(|&&worker| run.pause(worker)).count();
    let paused_nodes = nodes.iter().filter(|&&node| run.pause_node(node)).count();
    injection.lasts().await;
    workers.iter().for_each(|&worker| run.resume(worker));
    nodes.iter().for_each(|&node| run.resume_node(node));
    (paused_workers + paused_nodes) as u64
}
