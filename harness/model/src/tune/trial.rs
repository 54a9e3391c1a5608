//! One trial of a value, and its verdict.

use std::path::PathBuf;

use serde::Serialize;

use crate::invariant::Invariant::MutualExclusion;
use crate::result::{Stance, Status, VariantResult, Verdict};
use crate::scenario::Variant;
use crate::time::show_millis;

pub struct Trial {
    pub value: f64,
    /// Of the variant as it is written, then of its worst case if it has one. Never empty.
    pub results: Vec<VariantResult>,
    pub record: TrialRecord,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TrialRecord {
    pub verdict: Verdict,
    /// Why it did not pass.
    pub reason: Option<String>,
    pub seed: u64,
    /// A saved run.
    pub folder: PathBuf,
}

impl Trial {
    pub fn new(
        value: f64,
        variant: &Variant,
        results: Vec<VariantResult>,
        folder: PathBuf,
        bears_on_lease: bool,
    ) -> Self {
        let gate = &variant.gate;
        let may_overlap = (&gate.tolerate | &gate.expect_violated).contains(&MutualExclusion);
        let mut verdict = Verdict::worst(results.iter().map(|result| result.verdict));
        let decisive = results.iter().position(|result| result.verdict == verdict);
        let mut reason = decisive.filter(|_| verdict != Verdict::Pass).map(|index| {
            let prefix = if index == 0 { "" } else { "In the worst case: " };
            format!("{prefix}{}", why(&results[index]))
        });
        // Aim is a matter of milliseconds, and a waiter that polls may miss its chance.
        if verdict != Verdict::Fail
            && bears_on_lease
            && !may_overlap
            && let Some(luck) = results.first().and_then(luck)
        {
            (verdict, reason) = (Verdict::Fail, Some(luck));
        }
        // Its thresholds were met only because the trial was short.
        if verdict != Verdict::Fail
            && let Some(backlog) = results.first().and_then(|result| result.backlog.clone())
        {
            (verdict, reason) = (Verdict::Fail, Some(backlog));
        }
        Self { value, results, record: TrialRecord { verdict, reason, seed: variant.seed, folder } }
    }
}

/// Its first reason, and the cause if that is a violation.
fn why(result: &VariantResult) -> String {
    let is_unexpected = |name| {
        let mut invariants = result.invariants.iter();
        invariants.any(|one| {
            (one.name, one.stance, one.status) == (name, Stance::Required, Status::Violated)
        })
    };
    let violation = result.evidence.iter().find(|violation| is_unexpected(violation.invariant));
    let cause = violation.map(|violation| format!("Why: {}.", violation.cause.explanation()));
    Vec::from_iter(result.reasons.first().cloned().into_iter().chain(cause)).join(" ")
}

fn luck(result: &VariantResult) -> Option<String> {
    let margin = result.margin.as_ref().filter(|margin| margin.luck.is_some())?;
    let needed = margin.needed_ttl_ms.max(margin.ttl_ms - margin.least_lease_left_ms);
    Some(format!(
        "Only luck kept a second holder out: the ttl must be over {}.",
        show_millis(needed)
    ))
}
