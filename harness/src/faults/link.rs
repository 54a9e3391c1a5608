//! The faults that a proxy applies: to all that crosses a link, or to one command.

use std::pin::pin;

use anyhow::Result;
use lockstorm_model::history::Note;

use super::Strike;
use crate::proxy::Link;

pub async fn apply(strike: &Strike<'_>) -> Result<u64> {
    let lab = strike.stage.lab;
    let of_workers = strike.victims.workers.iter().flat_map(|&worker| lab.links_of_worker(worker));
    let to_nodes = strike.victims.nodes.iter().flat_map(|&node| lab.links_to_node(node));
    let links: Vec<Link> = of_workers.chain(to_nodes).cloned().collect();

    let injection = lab.proxy.inject(&links, strike.fault.kind).await?;
    let mut over = pin!(strike.lasts());
    loop {
        tokio::select! {
            biased;
            _ = lab.proxy.struck(&injection) => strike.stage.note(Note::FaultStruck { fault: strike.index }),
            () = &mut over => return lab.proxy.heal(injection).await,
        }
    }
}
