//! The faults that a proxy applies: to all that crosses a link, or to one command.

use std::pin::pin;

use anyhow::Result;
use futures_util::FutureExt;
use lockstorm_model::history::Note;
use lockstorm_model::scenario::{CommandAction, Target};
use lockstorm_model::time::nanos;
use lockstorm_testbed::End;

use super::{Injection, Targets};

pub async fn apply(injection: &Injection<'_>) -> Result<u64> {
    let testbed = injection.run.testbed;
    let Targets { workers, nodes } = &injection.targets;
    let is_target = |end| match end {
        End::Worker(worker) => workers.contains(&worker),
        End::Node(node) | End::Bus(node) => nodes.contains(&node),
        End::Sentinel(_) => false,
    };
    let links = testbed.links.select(|caller, callee| match injection.fault.target {
        Target::Replication => {
            matches!((caller, callee), (End::Node(_), End::Node(_))) && is_target(callee)
        }
        target if target.is_one_link() => {
            matches!(caller, End::Worker(_)) && is_target(caller) && is_target(callee)
        }
        // The targets are on one side, and everything else is on the other.
        _ => is_target(caller) != is_target(callee),
    });
    if links.is_empty() {
        return Ok(0);
    }

    let injected = testbed.proxy.inject(&links, injection.fault.kind).await?;
    let mut over = pin!(injection.lasts());
    loop {
        tokio::select! {
            biased;
            _ = testbed.proxy.struck(&injected) => note_hit(injection),
            () = &mut over => break,
        }
    }
    if injection.run.stopped().now_or_never().is_some() {
        // A grant that was held back must not reach a worker ahead of its order to stop. The first
        // round of reports may have been sent before that order was written.
        injection.run.catch_up().await;
        injection.run.catch_up().await;
    }
    testbed.proxy.heal(injected).await
}

fn note_hit(injection: &Injection<'_>) {
    let run = injection.run;
    run.note(Note::FaultStruck { fault: injection.index });
    if let Some(CommandAction::DelayRequest(delay)) =
        injection.fault.kind.command().map(|one| one.action)
    {
        run.delayed_until.set(run.delayed_until.get().max(run.now() + nanos(delay)));
    }
}
