//! Migrates a saved history whose servers were not monitored: what each fault must have done to them.

use std::time::Duration;

use crate::fault::{Fault, Obstacle, Risk, Target};
use crate::history::{Note, Restored, ServerChange};
use crate::setup::Setup;
use crate::time::{Nanos, nanos};

/// Sentinels and clusters took this long to give a primary up.
const DETECTION: Duration = Duration::from_millis(1500);

/// The notes that a monitor would have made about this one.
pub fn assumed(setup: &Setup, at: Nanos, note: &Note) -> Vec<Note> {
    let Note::FaultStarted { fault, ref nodes, .. } = *note else { return Vec::new() };
    let Fault { kind, target, lasts, .. } = setup.faults[fault];
    if matches!(target, Target::Replica | Target::Replication) {
        return Vec::new();
    }
    let (effect, lasts) = (kind.effect(), lasts.map(|lasts| lasts.longest));
    let healed = lasts.map(|lasts| at.saturating_add(nanos(lasts)));
    let fails_over = setup.redis.topology.fails_over()
        && effect.command.is_none()
        && matches!(effect.obstacle, Obstacle::Hold | Obstacle::Outage)
        && lasts.is_none_or(|lasts| lasts >= DETECTION);
    let changes = |node: usize| match effect.risk {
        Risk::Restart if fails_over => vec![(at, ServerChange::Promoted { beside: None })],
        Risk::Restart => {
            let restarted = healed.map(|healed| (healed, ServerChange::Restarted(restored(setup))));
            [(at, ServerChange::Down)].into_iter().chain(restarted).collect()
        }
        Risk::Eviction if evicts(setup) => vec![(at, ServerChange::Evicted)],
        Risk::ClockStep(by_ms) => {
            let back = healed.map(|healed| (healed, ServerChange::ClockStepped { by_ms: -by_ms }));
            [(at, ServerChange::ClockStepped { by_ms })].into_iter().chain(back).collect()
        }
        _ if fails_over => vec![(at, ServerChange::Promoted { beside: Some(node) })],
        _ => Vec::new(),
    };
    let note =
        |node, (at, change)| Note::Server { node, since: at, until: at, is_primary: true, change };
    nodes
        .iter()
        .flat_map(|&node| changes(node).into_iter().map(move |change| note(node, change)))
        .collect()
}

fn restored(Setup { redis, .. }: &Setup) -> Restored {
    match redis.config.get("save") {
        _ if redis.has("appendonly", "yes") => Restored::AppendOnlyFile,
        Some(points) if !points.trim_matches('"').is_empty() => Restored::Snapshot,
        _ => Restored::Nothing,
    }
}

fn evicts(Setup { redis, .. }: &Setup) -> bool {
    redis.config.contains_key("maxmemory-policy") && !redis.has("maxmemory-policy", "noeviction")
}
