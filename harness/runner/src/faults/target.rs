//! Resolves a fault's target, once, at the moment that the fault starts.

use anyhow::Result;
use lockstorm_model::scenario::{Fault, Target};

use crate::run::Run;

#[derive(Clone, Default)]
pub struct Targets {
    pub workers: Vec<usize>,
    /// For `replication`, the primaries.
    pub nodes: Vec<usize>,
}

/// Waits for as long as there is no client to act on. A role that no node has gives no victim.
pub async fn resolve(run: &Run<'_>, fault: &Fault) -> Result<Targets> {
    let (target, strikes_workers) = (fault.target, fault.kind.scope().prefers_workers());
    let workers = match target {
        Target::All if strikes_workers => run.testbed.workers().collect(),
        Target::Waiter => vec![run.until(|| run.waiter()).await],
        _ if target.has_holder() => vec![run.until(|| run.holder()).await],
        _ => Vec::from_iter(target.worker()),
    };
    let testbed = run.testbed;
    let nodes = match target {
        Target::All if !strikes_workers => (0..testbed.nodes.len()).collect(),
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
        _ => Vec::from_iter(target.node()),
    };
    Ok(Targets { workers, nodes })
}
