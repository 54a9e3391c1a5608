//! Runs scenarios, one variant after another, into a run's folder.

mod conductor;
mod interrupt;

use anyhow::{Context, Result};
use lockstorm_model::result::{RunResult, VariantResult};
use lockstorm_model::scenario::{Scenario, Variant};

pub use interrupt::Interrupt;

use crate::lab::Equipment;
use crate::saved::RunFolder;
use crate::stage::Watchers;

/// All that was measured, and the error that kept the rest from running, if one did.
pub struct Outcome {
    pub result: RunResult,
    pub error: Option<anyhow::Error>,
}

/// `watch` makes the watchers of each variant, just before it starts.
pub async fn run(
    scenarios: &[Scenario],
    equipment: &Equipment,
    folder: &RunFolder,
    interrupt: &Interrupt,
    watch: impl Fn(&Scenario, &Variant) -> Watchers,
) -> Outcome {
    let run_variant =
        async |scenario: &Scenario, variant: &Variant, planned| -> Result<Option<VariantResult>> {
            let path = folder.create_variant(planned)?;
            let conducted = conductor::conduct(
                scenario,
                variant,
                equipment,
                &path,
                watch(scenario, variant),
                interrupt,
            );
            conducted
                .await
                .with_context(|| format!("cannot run {}, variant {}", scenario.name, variant.name))
        };

    let (mut results, mut error) = (Vec::new(), None);
    for (scenario, planned) in scenarios.iter().zip(&folder.plan().scenarios) {
        let mut variants = Vec::new();
        for (variant, planned) in scenario.variants.iter().zip(&planned.variants) {
            let mut result = None;
            if error.is_none() && !interrupt.is_raised() {
                match run_variant(scenario, variant, planned).await {
                    Ok(judged) => result = judged,
                    Err(cause) => error = Some(cause),
                }
            }
            variants.push(result.unwrap_or_else(|| planned.did_not_run()));
        }
        results.push(planned.result(variants));
    }
    Outcome { result: RunResult::new(results), error }
}
