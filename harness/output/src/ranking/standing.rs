//! How safe a variant showed itself to be, which counts before any speed.

use std::time::Duration;

use lockstorm_model::gate::only_counts;
use lockstorm_model::invariant::Invariant;
use lockstorm_model::result::{Untested, VariantResult, Verdict};
use lockstorm_model::scenario::parse_duration;

use crate::differences;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Safe,
    /// It had two holders, and its fenced resource came to no harm.
    Fenced,
    /// It had no violation, with a longer ttl than a fenced rival's or a surviving app's, which no holder outlived.
    LongerTtl,
    Untested,
    Starving,
    Unsafe,
    /// It had no violation, and missed its gate.
    Failed,
    Inconclusive,
}

impl Standing {
    pub fn of(variant: &VariantResult) -> Self {
        // An app whose data is right came to no harm from the leases that it lost.
        let harms = match variant.app {
            Some(_) => variant.violations.get(&variant.chief_invariant()).copied().unwrap_or(0),
            None => variant.violation_count(),
        };
        match (harms, variant.verdict) {
            (1.., _) if was_saved_by_fence(variant) => Self::Fenced,
            (1.., _) => Self::Unsafe,
            (0, Verdict::Inconclusive) => Self::Inconclusive,
            (0, Verdict::Fail) => Self::Failed,
            (0, Verdict::Pass) => Self::doubt(variant).unwrap_or(Self::Safe),
        }
    }

    /// `rivals` met the same load and faults as `variant`.
    pub fn among(variant: &VariantResult, rivals: &[&VariantResult]) -> Self {
        let lost_a_lease =
            |one: &VariantResult| one.violations.get(&Invariant::LeaseKept) > Some(&0);
        let has_survived = |rival: &&VariantResult| {
            lost_a_lease(rival)
                && Self::of(rival) == Self::Safe
                && app_ttl(rival) < app_ttl(variant)
        };
        if Self::of(variant) == Self::Safe
            && !lost_a_lease(variant)
            && rivals.iter().any(has_survived)
        {
            return Self::LongerTtl;
        }
        let fenced = rivals.iter().filter(|rival| Self::of(rival) == Self::Fenced);
        match (Self::of(variant), fenced.filter_map(|rival| ttl(rival)).min()) {
            (Self::Safe, Some(outlived)) if rests_on_ttl(variant, outlived) => Self::LongerTtl,
            (standing, _) => standing,
        }
    }

    fn doubt(variant: &VariantResult) -> Option<Self> {
        if !variant.tested_exclusion() {
            return Some(Self::Untested);
        }
        (variant.figures.starved > 0).then_some(Self::Starving)
    }
}

/// Why a variant that broke no invariant is not called safe all the same.
pub fn reservation(variant: &VariantResult) -> Option<&'static str> {
    Standing::doubt(variant).map(|doubt| match doubt {
        Standing::Untested => "Exclusion was not tested",
        _ => "Clients were starved",
    })
}

/// What must follow "stayed safe", if anything.
pub fn scope(variant: &VariantResult) -> &'static str {
    if variant.left_untested(Untested::BETWEEN_PROCESSES) { " within one process" } else { "" }
}

/// Its gate may fail for the overlaps, as one does by default, but for nothing else.
fn was_saved_by_fence(variant: &VariantResult) -> bool {
    let is_overlap = |name| matches!(name, Invariant::MutualExclusion | Invariant::LossReported);
    // Without tokens the fence refuses nothing, and only luck keeps the data right.
    let tested = [Invariant::NoLostUpdate, Invariant::RisingTokens];
    is_fenced(variant)
        && tested.iter().all(|name| variant.violations.contains_key(name))
        && variant.violations.iter().all(|(&name, &count)| count == 0 || is_overlap(name))
        && variant.reasons.iter().all(|reason| only_counts(reason))
        && variant.figures.starved == 0
}

/// A watchdog's ttl is no bet on the length of the work, so only a fault can bring it to its end.
fn rests_on_ttl(variant: &VariantResult, outlived: Duration) -> bool {
    let is_lease = differences::value(variant, "lock.expiry") == Some("lease");
    !is_fenced(variant)
        && ttl(variant) > Some(outlived)
        && variant.figures.losses + variant.figures.leases_gone == 0
        && (is_lease || !variant.faults.is_empty())
}

fn is_fenced(variant: &VariantResult) -> bool {
    differences::value(variant, "resource.fenced") == Some("true")
}

fn app_ttl(variant: &VariantResult) -> Option<f64> {
    variant.locks.as_ref()?.first()?.ttl_ms
}

fn ttl(variant: &VariantResult) -> Option<Duration> {
    parse_duration(differences::value(variant, "lock.ttl")?).ok()
}
