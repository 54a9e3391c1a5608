//! Fits the remedy of each cause to the variant that met it.

use std::time::Duration;

use crate::cause::{Cause, FENCE, Remedy, Situation};
use crate::invariant::Invariant;
use crate::result::VariantResult;
use crate::scenario::{Override, Variant};

pub fn of(variant: &Variant, result: &VariantResult) -> Vec<Remedy> {
    let setup = variant.setup();
    let duration = |millis: f64| Duration::try_from_secs_f64(millis / 1e3).unwrap_or_default();
    let (longest_hold, most_used) =
        result.margin.as_ref().map_or_else(Default::default, |margin| {
            (duration(margin.longest_hold_ms), duration(margin.ttl_ms - margin.least_lease_left_ms))
        });
    let remedy = |cause: Cause| {
        let broken = result.invariants.iter().filter(|one| one.causes.contains_key(&cause));
        let broken: Vec<Invariant> = broken.map(|one| one.name).collect();
        let is_of_overlap = broken.contains(&Invariant::MutualExclusion);
        let mut set =
            cause.settings(&Situation { setup: &setup, longest_hold, most_used, is_of_overlap });
        if !set.is_empty() {
            set.extend(for_gate(variant, &broken, set.iter().any(|one| one == FENCE)));
        }
        if !fits(variant, &set) {
            set.clear();
        }
        Remedy { set, ..Remedy::in_words(cause) }
    };
    result.causes().into_iter().map(remedy).collect()
}

/// What lets the gate pass once the remedy works.
fn for_gate(variant: &Variant, broken: &[Invariant], is_fenced: bool) -> Vec<String> {
    let mut set = Vec::new();
    if !variant.gate.expect_violated.is_empty() {
        set.push("gate.expect_violated=[]".into());
    }
    // A fence protects the data, and there are still two holders.
    let remains =
        |one: &&Invariant| matches!(one, Invariant::MutualExclusion | Invariant::LossReported);
    let mut tolerated = variant.gate.tolerate.clone();
    tolerated.extend(broken.iter().filter(remains));
    if is_fenced && tolerated != variant.gate.tolerate {
        set.push(format!(
            "gate.tolerate={:?}",
            Vec::from_iter(tolerated.iter().map(|one| one.name()))
        ));
    }
    set
}

/// A ttl may have come out beyond the limits.
fn fits(variant: &Variant, set: &[String]) -> bool {
    let overrides: Result<Vec<Override>, _> = set.iter().map(|one| one.parse()).collect();
    overrides.is_ok_and(|overrides| variant.with(&overrides).is_ok())
}
