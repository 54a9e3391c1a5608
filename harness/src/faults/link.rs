//! The faults that a proxy applies: to all that crosses a link, or to one command.

use std::pin::pin;

use anyhow::Result;
use lockstorm_model::history::Note;

use super::Strike;
use crate::lab::End;

pub async fn apply(strike: &Strike<'_>) -> Result<u64> {
    let lab = strike.stage.lab;
    let is_victim = |end| match end {
        End::Worker(worker) => strike.victims.workers.contains(&worker),
        End::Node(node) => strike.victims.nodes.contains(&node),
        End::Sentinel(_) => false,
    };
    let links = lab.wiring.links(|caller, callee| is_victim(caller) != is_victim(callee));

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
