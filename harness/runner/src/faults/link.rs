//! The faults that a proxy applies: to all that crosses a link, or to one command.

use std::pin::pin;

use anyhow::Result;
use futures_util::FutureExt;
use lockstorm_model::history::Note;
use lockstorm_model::scenario::{CommandAction, FaultKind, Target};
use lockstorm_model::time::nanos;
use lockstorm_testbed::End;

use super::{Strike, Victims};

pub async fn apply(strike: &Strike<'_>) -> Result<u64> {
    let lab = strike.stage.lab;
    let Victims { workers, nodes } = &strike.victims;
    let is_victim = |end| match end {
        End::Worker(worker) => workers.contains(&worker),
        End::Node(node) | End::Bus(node) => nodes.contains(&node),
        End::Sentinel(_) => false,
    };
    let links = lab.wiring.links(|caller, callee| match strike.fault.target {
        Target::Replication => {
            matches!((caller, callee), (End::Node(_), End::Node(_))) && is_victim(callee)
        }
        // The victims are on one side, and everything else is on the other.
        _ => is_victim(caller) != is_victim(callee),
    });
    if links.is_empty() {
        return Ok(0);
    }

    let injection = lab.proxy.inject(&links, strike.fault.kind).await?;
    let mut over = pin!(strike.lasts());
    loop {
        tokio::select! {
            biased;
            _ = lab.proxy.struck(&injection) => note_strike(strike),
            () = &mut over => break,
        }
    }
    if strike.stage.stopped().now_or_never().is_some() {
        // A grant that was held back must not reach a worker ahead of its order to stop. The first
        // round of reports may have been sent before that order was written.
        strike.stage.catch_up().await;
        strike.stage.catch_up().await;
    }
    lab.proxy.heal(injection).await
}

fn note_strike(strike: &Strike<'_>) {
    let stage = strike.stage;
    stage.note(Note::FaultStruck { fault: strike.index });
    if let FaultKind::Command { action: CommandAction::DelayRequest(delay), .. } = strike.fault.kind
    {
        stage.delayed_until.set(stage.delayed_until.get().max(stage.now() + nanos(delay)));
    }
}
