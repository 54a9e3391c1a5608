//! What cannot be concluded from one shard alone, or from clocks that are too uncertain.

use crate::check::{Checker, Shards};
use crate::invariant::Invariant;
use crate::result::{Figures, Quantiles};
use crate::scenario::{Expiry, Figure, Gate, Timing, Variant};
use crate::shard::Fleet;
use crate::time::{millis, nanos, show, show_millis};

/// Thresholds and expected violations are the fleet's to meet.
pub fn gate_of_part(gate: &Gate) -> Gate {
    Gate {
        tolerate: &gate.tolerate | &gate.expect_violated,
        wait_tolerance: gate.wait_tolerance,
        ..Gate::default()
    }
}

/// The reasons that this much uncertainty leaves the verdict open.
pub fn uncertain(
    fleet: &Fleet,
    variant: &Variant,
    checker: &Checker,
    figures: &Figures,
) -> Vec<String> {
    let (gate, mut doubts) = (&variant.gate, Vec::new());
    if fleet.uncertainty_ns == 0 {
        return doubts;
    }
    let (margin_ms, margin) = (millis(fleet.uncertainty_ns), show(fleet.uncertainty_ns));
    // The offsets can hide one margin of an overlap, and what is left must exceed another.
    if let Some(holds) = figures.hold_ms.filter(|holds| holds.p50 <= 2.0 * margin_ms) {
        doubts.push(format!(
            "The shards' clocks are uncertain by {margin}, which could hide a whole hold of {}. \
             Lengthen `hold`, or run nearer to Redis. If a clock was stepped, run it again.",
            show_millis(holds.p50)
        ));
    } else if checker.shards().is_some_and(Shards::is_blind) {
        doubts.push(format!(
            "The shards' clocks are uncertain by {margin}, which is too much to compare them. \
             If a clock was stepped, run it again."
        ));
    }
    let is_timed = |name: &&Invariant| !matches!(name, Invariant::BoundedWait | Invariant::NoLeak);
    let is_unseen = |name: &&Invariant| checker.findings().count(**name) == 0;
    if checker.shards().is_some_and(|shards| shards.uncertain_overlaps > 0) {
        // Drift alone makes a sound lock's hand-offs seem to overlap, but it loses no lock.
        let outlived = |holds: Quantiles| matches!(variant.lock.expiry, Expiry::Lease(ttl) if holds.max >= millis(nanos(ttl)));
        let was_lost =
            figures.losses + figures.release_errors > 0 || figures.hold_ms.is_some_and(outlived);
        let mut open = gate.expect_violated.clone();
        if was_lost && !gate.tolerate.contains(&Invariant::MutualExclusion) {
            open.insert(Invariant::MutualExclusion);
        }
        doubts.extend(open.iter().filter(is_timed).filter(is_unseen).map(|name| {
            format!("{name} may have been violated within the clocks' uncertainty of {margin}.")
        }));
    }
    for threshold in &gate.thresholds {
        let spans_shards =
            matches!(threshold.figure, Figure::Timing(Timing::Handoff, _) | Figure::StuckMax);
        let is_close = |value: f64| (value - threshold.limit).abs() <= margin_ms;
        if spans_shards && figures.get(threshold.figure).is_some_and(is_close) {
            doubts.push(format!(
                "The threshold `{}` is too close to call with clocks that are uncertain by {margin}.",
                threshold.text
            ));
        }
    }
    doubts
}
