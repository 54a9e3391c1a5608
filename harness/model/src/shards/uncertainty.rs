//! What cannot be concluded from clocks that are too uncertain.

use super::clocks::ShardOrder;
use crate::check::Checker;
use crate::history::ShardClocks;
use crate::invariant::{Invariant, Scope};
use crate::result::{Figures, Quantiles};
use crate::scenario::{Expiry, Figure, Timing, Variant};
use crate::time::{millis, nanos, show, show_millis};

/// The reasons that this much uncertainty leaves the verdict open.
pub fn reasons(
    clocks: &ShardClocks,
    order: &ShardOrder,
    variant: &Variant,
    checker: &Checker,
    figures: &Figures,
) -> Vec<String> {
    let (gate, mut reasons) = (&variant.gate, Vec::new());
    if clocks.uncertainty_ns == 0 {
        return reasons;
    }
    let (margin_ms, margin) = (millis(clocks.uncertainty_ns), show(clocks.uncertainty_ns));
    // The offsets can hide one margin of an overlap, and what is left must exceed another.
    if let Some(holds) = figures.hold_ms.filter(|holds| holds.p50 <= 2.0 * margin_ms) {
        reasons.push(format!(
            "The shards' clocks are uncertain by {margin}, which could hide a whole hold of {}. \
             Lengthen `hold`, or run nearer to Redis. If a clock was stepped, run it again.",
            show_millis(holds.p50)
        ));
    } else if order.is_blind() {
        reasons.push(format!(
            "The shards' clocks are uncertain by {margin}, which is too much to compare them. \
             If a clock was stepped, run it again."
        ));
    }
    let is_timed =
        |name: &&Invariant| matches!(name.declaration().scope, Scope::Overlaps | Scope::Order);
    let is_unseen = |name: &&Invariant| checker.violations().count(**name) == 0;
    if order.uncertain_overlaps > 0 {
        // Drift alone makes a sound lock's hand-offs seem to overlap, but it loses no lock.
        let outlived = |holds: Quantiles| matches!(variant.lock.expiry, Expiry::Lease(ttl) if holds.max >= millis(nanos(ttl)));
        let was_lost =
            figures.losses + figures.release_errors > 0 || figures.hold_ms.is_some_and(outlived);
        let mut open = gate.expect_violated.clone();
        if was_lost && !gate.tolerate.contains(&Invariant::MutualExclusion) {
            open.insert(Invariant::MutualExclusion);
        }
        reasons.extend(open.iter().filter(is_timed).filter(is_unseen).map(|name| {
            format!("{name} may have been violated within the clocks' uncertainty of {margin}.")
        }));
    }
    for threshold in &gate.thresholds {
        let spans_shards =
            matches!(threshold.figure, Figure::Timing(Timing::Handoff, _) | Figure::StuckMax);
        let is_close = |value: f64| (value - threshold.limit).abs() <= margin_ms;
        if spans_shards && figures.get(threshold.figure).is_some_and(is_close) {
            reasons.push(format!(
                "The threshold `{}` is too close to call with clocks that are uncertain by {margin}.",
                threshold.text
            ));
        }
    }
    reasons
}
