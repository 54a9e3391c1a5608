//! Whether a variant can be divided among shards.

use crate::history::Shard;
use crate::scenario::{Fault, Variant};

/// Why the variant cannot be divided among this many shards, if it cannot.
pub fn refusal(shard: Shard, variant: &Variant) -> Option<String> {
    let (count, workers) = (shard.count, variant.load.workers);
    if count > workers {
        return Some(format!(
            "`load.workers` is {workers}, which is too few for {count} shards. The shards \
                 divide the workers among them, so add --set load.workers={count} or more"
        ));
    }
    if variant.resource.commit_delay.is_some() {
        return Some(
            "`resource.commit_delay` needs one clock for all workers. Run it without --shard"
                .into(),
        );
    }
    let refusal = |fault| {
        let (why, instead) = need_of_all_shards(fault)?;
        Some(format!("the fault `{fault}` needs the whole fleet: {why}. {instead}"))
    };
    variant.faults.iter().find_map(refusal)
}

/// Why no shard can apply this fault by itself, and what works instead.
fn need_of_all_shards(fault: &Fault) -> Option<(&'static str, &'static str)> {
    const AIM: &str = "Give it `target = \"worker:N\"`, or run it without --shard";
    if !fault.is_on_clients() {
        Some((
            "it acts on the servers, which all shards share",
            "Run it without --shard and --redis, or use `partition`, `refuse` or `reset` on the \
             workers' links",
        ))
    } else if fault.target.needs_load() {
        Some(("no shard sees who holds or waits in the others", AIM))
    } else if fault.kind.command().is_some() && fault.target.worker().is_none() {
        Some(("`count` is a total over all links, and a shard sees only its own", AIM))
    } else {
        None
    }
}
