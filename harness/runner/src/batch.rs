//! Runs many variants side by side, and goes on past those that do not fit their driver.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use futures_util::{StreamExt, stream};
use lockstorm_model::live::LiveOutputs;
use lockstorm_model::result::{RunResult, VariantResult};
use lockstorm_model::scenario::{Scenario, Variant};
use lockstorm_saved::{Pacing, PlannedVariant, RunFolder};
use lockstorm_system::BadInput;
use lockstorm_testbed::ServerFlags;

use super::Runner;

pub enum VariantOutcome {
    /// With the folder of its history and logs.
    Judged(Box<VariantResult>, PathBuf),
    /// Why the variant does not fit its driver.
    Refused(String),
    /// Why it could not run.
    Failed(String),
}

pub struct Batch<'a> {
    pub jobs: usize,
    /// Whether a variant that cannot run is one more outcome, or the end of the batch.
    pub keeps_going: bool,
    pub out: Option<&'a Path>,
    pub redis_server: Option<&'a Path>,
}

impl Batch<'_> {
    /// Returns each scenario's outcomes and the folder that they are saved in, and tells `finished` of
    /// each as it ends.
    pub async fn run(
        &self,
        scenarios: &[Scenario],
        finished: impl Fn(&Scenario, &Variant),
    ) -> Result<(Vec<Vec<VariantOutcome>>, RunFolder)> {
        let choices = ServerFlags::private(self.redis_server.map(Path::to_path_buf));
        let runner = Runner::new(choices.prepare(&mut scenarios.to_vec()).await?)?;
        let pacing = Pacing { repetitions: 1, jobs: self.jobs };
        let folder = RunFolder::create(self.out, scenarios, pacing)?;

        let mut turns = Vec::new();
        for (column, planned) in folder.plan().scenarios.iter().enumerate() {
            let variants = planned.variants.iter().enumerate();
            turns.extend(variants.map(|(row, planned)| (column, row, planned)));
        }
        // Across the scenarios, so that those which are costly to start do not all start together.
        turns.sort_by_key(|&(_, row, _)| row);
        let failure = OnceCell::new();
        let take_turn = async |(column, row, planned): (usize, usize, &PlannedVariant)| {
            if failure.get().is_some() || runner.interrupt.is_raised() {
                return None;
            }
            let (scenario, variant) = (&scenarios[column], &scenarios[column].variants[row]);
            let judged = async {
                let (path, none) = (folder.create_variant(planned, 0)?, LiveOutputs(Vec::new()));
                let run = runner.run_variant(scenario, variant, path.clone(), none);
                anyhow::Ok(run.await?.map(|result| VariantOutcome::Judged(Box::new(result), path)))
            };
            let outcome = match judged.await.map_err(|error| error.downcast::<BadInput>()) {
                Ok(outcome) => outcome?,
                Err(Ok(BadInput(reason))) => VariantOutcome::Refused(reason),
                Err(Err(error)) if self.keeps_going => VariantOutcome::Failed(format!("{error:#}")),
                Err(Err(error)) => {
                    failure.get_or_init(|| error);
                    return None;
                }
            };
            finished(scenario, variant);
            Some(((column, row), outcome))
        };
        let running = stream::iter(turns).map(take_turn);
        let mut outcomes: Vec<_> =
            running.buffer_unordered(self.jobs).filter_map(async |outcome| outcome).collect().await;
        if let Some(error) = failure.into_inner() {
            return Err(error);
        } else if runner.interrupt.is_raised() {
            bail!("interrupted. What had run is in {}", folder.path().display());
        }

        outcomes.sort_by_key(|(place, _)| *place);
        let mut outcomes = outcomes.into_iter().map(|(_, outcome)| outcome);
        let of = |scenario: &Scenario| outcomes.by_ref().take(scenario.variants.len()).collect();
        let outcomes: Vec<Vec<VariantOutcome>> = scenarios.iter().map(of).collect();
        folder.save(&result(&folder, &outcomes))?;
        Ok((outcomes, folder))
    }
}

fn result(folder: &RunFolder, outcomes: &[Vec<VariantOutcome>]) -> RunResult {
    let scenarios = folder.plan().scenarios.iter().zip(outcomes).map(|(planned, outcomes)| {
        let variants =
            planned.variants.iter().zip(outcomes).map(|(planned, outcome)| match outcome {
                VariantOutcome::Judged(result, _) => (**result).clone(),
                VariantOutcome::Refused(reason) | VariantOutcome::Failed(reason) => {
                    VariantResult::unjudged(planned.name.clone(), reason.clone())
                }
            });
        planned.result(variants.collect())
    });
    RunResult::new(scenarios.collect())
}
