//! Reads a fault's `target`, and checks that it exists and can have that fault.

use super::error::Read;
use super::field::Field;
use super::table::Table;
use super::words;
use crate::scenario::{FaultKind, Target, Topology, Variant, keys};

/// The rest of the variant, which a fault must fit, and the tables that it was read from.
pub struct Context<'a> {
    pub variant: &'a Variant,
    pub top: &'a Table<'a>,
    pub redis: &'a Table<'a>,
    pub load: &'a Table<'a>,
}

pub fn read(field: &Field<'_>, kind: FaultKind, context: &Context<'_>) -> Read<Target> {
    let target = parse(field)?;
    if let Some(fix) = incompatibility(target, kind) {
        return Err(field
            .place()
            .mistake(format!("`{}` cannot strike `{target}`", kind.name()), fix));
    }
    let (workers, topology) = (context.variant.load.workers, context.variant.redis.topology);
    let servers = context.redis.place_of("topology");
    let (fix, cause) = match target {
        Target::Worker(number) | Target::PrimaryWithWorker(number) if number >= workers => (
            format!("workers count from 0, so the last is worker:{}", workers - 1),
            context.load.place_of("workers"),
        ),
        Target::Node(number) if number >= topology.nodes() => {
            (format!("nodes count from 0, so the last is node:{}", topology.nodes() - 1), servers)
        }
        Target::Replica
        | Target::Replication
        | Target::PrimaryWithHolder
        | Target::PrimaryWithWorker(_)
            if topology.replicas() == 0 =>
        {
            (
                "it needs replicas: set redis.topology to replicated, sentinel or cluster".into(),
                servers,
            )
        }
        Target::Primary if matches!(topology, Topology::Quorum { .. }) => {
            ("a quorum's nodes are equals: name one, such as node:0".into(), servers)
        }
        _ => return Ok(target),
    };
    let mistake = field.place().mistake(format!("there is no `{target}`"), fix);
    Err(mistake.against(cause, "with this"))
}

fn parse(field: &Field<'_>) -> Read<Target> {
    let text = field.text()?;
    let word = words::fold(text);
    let numbered = |prefix: &str| word.strip_prefix(prefix)?.trim_start_matches(':').parse().ok();
    // Folding drops dashes, which would turn worker:-1 into worker:1.
    let is_negative = text.split_once(':').is_some_and(|(_, number)| number.contains('-'));
    let target = [Target::All, Target::Holder, Target::Waiter]
        .into_iter()
        .chain([Target::Primary, Target::Replica, Target::Replication, Target::PrimaryWithHolder])
        .find(|target| target.to_string() == word)
        .or_else(|| numbered("worker").map(Target::Worker))
        .or_else(|| numbered("primary+worker").map(Target::PrimaryWithWorker))
        .or_else(|| numbered("node").map(Target::Node));
    target.filter(|_| !is_negative).ok_or_else(|| {
        field.mistake(format!("cannot be {text:?}"), words::suggestion(text, keys::TARGETS))
    })
}

/// The fix, if no scenario could have this fault on this target.
fn incompatibility(target: Target, kind: FaultKind) -> Option<&'static str> {
    let is_worker = target.is_worker();
    let is_server = matches!(target, Target::Primary | Target::Replica | Target::Node(_));
    let (fits, fix) = match kind {
        FaultKind::Latency { .. }
        | FaultKind::Partition { .. }
        | FaultKind::Bandwidth { .. }
        | FaultKind::Reset
        | FaultKind::Refuse => return None,
        FaultKind::Command { .. } | FaultKind::Pause | FaultKind::Crash => (
            is_worker || is_server,
            "target workers (all, holder, waiter, worker:N) or a server (primary, replica, node:N)",
        ),
        FaultKind::Cancel => {
            (is_worker, "it acts on workers: target all, holder, waiter or worker:N")
        }
        FaultKind::Evict
        | FaultKind::ScriptFlush
        | FaultKind::ClientKill
        | FaultKind::ClockJump { .. } => {
            (is_server, "it acts on servers: target all, primary, replica or node:N")
        }
    };
    (!fits && target != Target::All).then_some(fix)
}
