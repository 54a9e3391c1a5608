//! Runs scenarios into a run's folder: every variant once, then every variant again if it repeats.

pub mod batch;
mod faults;
mod run;
mod variant;

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::{StreamExt, stream};
use lockstorm_model::live::LiveOutputs;
use lockstorm_model::repeat;
use lockstorm_model::result::{RunResult, VariantResult};
use lockstorm_model::scenario::{Scenario, Variant};
use lockstorm_saved::{PlannedScenario, PlannedVariant, RunFolder};
use lockstorm_shards::Coordinator;
use lockstorm_system::{Interrupt, runtime};
use lockstorm_testbed::Environment;
pub use variant::ServerDown;

/// How many variants may run at once.
pub const JOBS_LIMIT: usize = 64;

/// What all the variants of one command run with.
#[derive(Clone)]
pub struct Runner {
    pub environment: Arc<Environment>,
    pub coordinator: Coordinator,
    pub interrupt: Interrupt,
}

/// All that was measured, and the error that kept the rest from running, if one did.
pub struct Outcome {
    pub result: RunResult,
    pub error: Option<anyhow::Error>,
}

/// Follows the folder's plan. `watch` makes the outputs of each variant, just before it starts.
pub async fn run(
    runner: &Runner,
    scenarios: &[Scenario],
    folder: &RunFolder,
    watch: impl Fn(&Scenario, &Variant) -> LiveOutputs,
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
        if error.borrow().is_some() || runner.interrupt.is_raised() {
            return;
        }
        let Entry { scenario, variant, planned, results } = entry;
        let judged = async {
            let path = folder.create_variant(planned, repetition)?;
            let outputs = watch(scenario, variant);
            runner.run_variant(scenario, variant, path, outputs).await
        };
        match judged.await {
            Ok(Some(result)) => results.borrow_mut()[repetition] = result,
            Ok(None) => {}
            Err(cause) => {
                let result = &mut results.borrow_mut()[repetition];
                match cause.downcast_ref() {
                    Some(variant::Judged(judged)) => *result = judged.clone(),
                    None => result.reasons.push(format!("{cause:#}")),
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

impl Runner {
    /// With no other shards. Needs a runtime, and takes over Ctrl-C.
    pub fn new(environment: Environment) -> Result<Self> {
        let (environment, interrupt) = (Arc::new(environment), Interrupt::listen()?);
        Ok(Self { environment, coordinator: Coordinator::default(), interrupt })
    }

    /// Runs a variant once, on a thread and a runtime of its own, with its history and logs in `folder`.
    /// Returns nothing if it was interrupted before its load could start.
    pub async fn run_variant(
        &self,
        scenario: &Scenario,
        variant: &Variant,
        folder: PathBuf,
        outputs: LiveOutputs,
    ) -> Result<Option<VariantResult>> {
        let (runner, scenario, variant) = (self.clone(), scenario.clone(), variant.clone());
        // A child dies with the thread that started it, so one thread sees the whole testbed come and go.
        let run = move || {
            runtime()?
                .block_on(variant::run(&runner, &scenario, &variant, &folder, outputs))
                .with_context(|| format!("cannot run {}, variant {}", scenario.name, variant.name))
        };
        tokio::task::spawn_blocking(run).await?
    }
}
