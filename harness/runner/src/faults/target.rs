//! Resolves a fault's target, once, at the moment that the fault starts.

use anyhow::Result;
use lockstorm_model::attempt::Stage as Step;
use lockstorm_model::scenario::{Fault, FaultKind, Target};

use crate::run::Stage;

#[derive(Clone, Default)]
pub struct Victims {
    pub workers: Vec<usize>,
    /// For `replication`, the primaries.
    pub nodes: Vec<usize>,
}

/// Waits for as long as there is no client to strike. A role that no node has gives no victim.
pub async fn resolve(stage: &Stage<'_>, fault: &Fault) -> Result<Victims> {
    let strikes_workers = fault.kind.acts_on_links()
        || matches!(fault.kind, FaultKind::Pause | FaultKind::Crash | FaultKind::Cancel);
    if fault.kind == FaultKind::Cancel {
        stage.until(|| stage.running(Step::Waiting).pop()).await;
    }
    let workers = match fault.target {
        Target::All if strikes_workers => stage.lab.workers().collect(),
        Target::Holder | Target::PrimaryWithHolder => vec![stage.until(|| stage.holder()).await],
        Target::Waiter => vec![stage.until(|| stage.waiter()).await],
        Target::Worker(worker) | Target::PrimaryWithWorker(worker) => vec![worker],
        _ => Vec::new(),
    };
    let lab = stage.lab;
    let nodes = match fault.target {
        Target::All if !strikes_workers => (0..lab.nodes.len()).collect(),
        Target::Node(node) => vec![node],
        Target::Primary | Target::PrimaryWithHolder | Target::PrimaryWithWorker(_) => {
            lab.first_shard().await?.into_iter().map(|shard| shard.primary).collect()
        }
        Target::Replica => {
            let replicas = lab.first_shard().await?.into_iter().flat_map(|shard| shard.replicas);
            replicas.min_by_key(|&node| !lab.is_awake(node)).into_iter().collect()
        }
        Target::Replication => lab.shards().await?.iter().map(|shard| shard.primary).collect(),
        _ => Vec::new(),
    };
    Ok(Victims { workers, nodes })
}
