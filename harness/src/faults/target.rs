//! Resolves a fault's target, once, at the moment that the fault starts.

use anyhow::{Result, bail};
use lockstorm_model::attempt::Stage as Step;
use lockstorm_model::scenario::{Fault, FaultKind, Target};

use crate::stage::Stage;

#[derive(Clone, Default)]
pub struct Victims {
    pub workers: Vec<usize>,
    pub nodes: Vec<usize>,
}

/// Waits for as long as there is nobody to strike.
pub async fn resolve(stage: &Stage<'_>, fault: &Fault) -> Result<Victims> {
    let workers = |workers: Vec<usize>| Victims { workers, ..Victims::default() };
    let nodes = |nodes: Vec<usize>| Victims { nodes, ..Victims::default() };
    let strikes_workers = fault.kind.acts_on_links()
        || matches!(fault.kind, FaultKind::Pause | FaultKind::Crash | FaultKind::Cancel);
    if fault.kind == FaultKind::Cancel {
        stage.until(|| stage.running(Step::Waiting).pop()).await;
    }
    Ok(match fault.target {
        Target::All if strikes_workers => workers((0..stage.variant().load.workers).collect()),
        Target::All => nodes((0..stage.lab.nodes.len()).collect()),
        Target::Holder => workers(vec![stage.until(|| stage.holder()).await]),
        Target::Waiter => workers(vec![stage.until(|| stage.waiter()).await]),
        Target::Worker(worker) => workers(vec![worker]),
        Target::Primary => nodes(vec![0]),
        Target::Node(node) => nodes(vec![node]),
        Target::Replica | Target::Replication => bail!("a single server has no replica"),
    })
}
