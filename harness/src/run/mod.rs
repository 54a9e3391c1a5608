//! Runs scenarios into a run's folder: every variant once, then every variant again if it repeats.

pub mod batch;
mod conductor;
mod interrupt;

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::{StreamExt, stream};
use lockstorm_model::repeat;
use lockstorm_model::result::{RunResult, VariantResult};
use lockstorm_model::scenario::{Scenario, Variant};
use tokio::runtime::{Builder, Runtime};

pub use conductor::ServerDown;
pub use interrupt::Interrupt;

use crate::lab::Equipment;
use crate::saved::{PlannedScenario, PlannedVariant, RunFolder};
use crate::stage::Watchers;

/// How many variants may run at once.
pub const JOBS_LIMIT: usize = 64;

/// All that was measured, and the error that kept the rest from running, if one did.
pub struct Outcome {
    pub result: RunResult,
    pub error: Option<anyhow::Error>,
}

/// Follows the folder's plan. `watch` makes the watchers of each variant, just before it starts.
pub async fn run(
    scenarios: &[Scenario],
    equipment: &Arc<Equipment>,
    folder: &RunFolder,
    interrupt: &Interrupt,
    watch: impl Fn(&Scenario, &Variant) -> Watchers,
) -> Outcome {
    let plan = folder.plan();
    let mut entries = Vec::new();
    for (scenario, planned) in scenarios.iter().zip(&plan.scenarios) {
        for (variant, planned) in scenario.variants.iter().zip(&planned.variants) {
            let results = RefCell::new(vec![planned.did_not_run(); planned.repetitions]);
            entries.push(Entry { scenario, variant, planned, results });
        }
    }

    let error = RefCell::new(None);
    let take_turn = async |(entry, repetition): (&Entry<'_>, usize)| {
        if error.borrow().is_some() || interrupt.is_raised() {
            return;
        }
        let Entry { scenario, variant, planned, results } = entry;
        let conducted = async {
            let path = folder.create_variant(planned, repetition)?;
            let watchers = watch(scenario, variant);
            run_variant(scenario, variant, equipment, path, watchers, interrupt).await
        };
        match conducted.await {
            Ok(Some(result)) => results.borrow_mut()[repetition] = result,
            Ok(None) => {}
            Err(cause) => {
                if let Some(conductor::Judged(result)) = cause.downcast_ref() {
                    results.borrow_mut()[repetition] = result.clone();
                }
                error.borrow_mut().get_or_insert(cause);
            }
        }
    };
    // In rounds, so that a change in the machine's speed falls on every variant alike.
    let turns =
        (0..plan.repetitions()).flat_map(|round| entries.iter().map(move |entry| (entry, round)));
    stream::iter(turns).for_each_concurrent(plan.jobs(), &take_turn).await;

    let mut variants = entries.into_iter().map(|entry| repeat::combine(entry.results.into_inner()));
    let gather = |planned: &PlannedScenario| {
        planned.result(variants.by_ref().take(planned.variants.len()).collect())
    };
    Outcome {
        result: RunResult::new(plan.scenarios.iter().map(gather).collect()),
        error: error.into_inner(),
    }
}

struct Entry<'a> {
    scenario: &'a Scenario,
    variant: &'a Variant,
    planned: &'a PlannedVariant,
    /// One for each repetition.
    results: RefCell<Vec<VariantResult>>,
}

/// Runs a variant once, on a thread and a runtime of its own, with its history and logs in `folder`.
/// Returns nothing if it was interrupted before its load could start.
pub async fn run_variant(
    scenario: &Scenario,
    variant: &Variant,
    equipment: &Arc<Equipment>,
    folder: PathBuf,
    watchers: Watchers,
    interrupt: &Interrupt,
) -> Result<Option<VariantResult>> {
    let (scenario, variant) = (scenario.clone(), variant.clone());
    let (equipment, interrupt) = (Arc::clone(equipment), interrupt.clone());
    // A child dies with the thread that started it, so one thread sees the whole lab come and go.
    let conduct = move || {
        runtime()?
            .block_on(conductor::conduct(
                &scenario, &variant, &equipment, &folder, watchers, &interrupt,
            ))
            .with_context(|| format!("cannot run {}, variant {}", scenario.name, variant.name))
    };
    tokio::task::spawn_blocking(conduct).await?
}

/// A runtime that stays on the thread which calls it.
pub fn runtime() -> Result<Runtime> {
    Ok(Builder::new_current_thread().enable_all().build()?)
}
