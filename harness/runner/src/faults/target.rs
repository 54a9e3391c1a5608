//! Resolves a fault's target, once, at the moment that the fault starts.

use anyhow::Result;
use lockstorm_model::attempt::State;
use lockstorm_model::scenario::{Fault, FaultKind, Target};

use crate::run::Run;

#[derive(Clone, Default)]
pub struct Targets {
    pub workers: Vec<usize>,
    /// For `replication`, the primaries.
    pub nodes: Vec<usize>,
}

/// Waits for as long as there is no client to act on. A role that no node has gives no victim.
pub async fn resolve(run: &Run<'_>, fault: &Fault) -> Result<Targets> {
    let strikes_workers = fault.kind.acts_on_links()
        || matches!(fault.kind, FaultKind::Pause | FaultKind::Crash | FaultKind::Cancel);
    if fault.kind == FaultKind::Cancel {
        run.until(|| run.running(State::Waiting).pop()).await;
    }
    let workers = match fault.target {
        Target::All if strikes_workers => run.testbed.workers().collect(),
        Target::Holder | Target::PrimaryWithHolder => vec![run.until(|| run.holder()).await],
        Target::Waiter => vec![run.until(|| run.waiter()).await],
        Target::Worker(worker) | Target::PrimaryWithWorker(worker) => vec![worker],
        _ => Vec::new(),
    };
    let testbed = run.testbed;
    let nodes = match fault.target {
        Target::All if !strikes_workers => (0..testbed.nodes.len()).collect(),
        Target::Node(node) => vec![node],
        Target::Primary | Target::PrimaryWithHolder | Target::PrimaryWithWorker(_) => {
            testbed.first_replica_set().await?.into_iter().map(|set| set.primary).collect()
        }
        Target::Replica => {
            let replicas =
                testbed.first_replica_set().await?.into_iter().flat_map(|set| set.replicas);
            replicas.min_by_key(|&node| !testbed.is_awake(node)).into_iter().collect()
        }
        Target::Replication => {
            testbed.replica_sets().await?.iter().map(|set| set.primary).collect()
        }
        _ => Vec::new(),
    };
    Ok(Targets { workers, nodes })
}
