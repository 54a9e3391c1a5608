//! Runs many variants side by side, and goes on past those that do not fit their driver.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use futures_util::{StreamExt, stream};
use lockstorm_model::live::Watchers;
use lockstorm_model::result::{RunResult, VariantResult};
use lockstorm_model::scenario::{Scenario, Variant};
use lockstorm_saved::{Pacing, PlannedVariant, RunFolder};
use lockstorm_system::BadInput;
use lockstorm_testbed::Choices;

use super::Runner;

pub enum Trial {
    /// With the folder of its history and logs.
    Judged(Box<VariantResult>, PathBuf),
    /// Why the variant does not fit its driver.
    Refused(String),
    /// Why it could not run.
    Failed(String),
}

pub struct Batch<'a> {
    pub jobs: usize,
    /// Whether a variant that cannot run is one more trial, or the end of the batch.
    pub keeps_going: bool,
    pub out: Option<&'a Path>,
    pub redis_server: Option<&'a Path>,
}

impl Batch<'_> {
    /// Returns each scenario's trials and the folder that they are saved in, and tells `finished` of
    /// each as it ends.
    pub async fn run(
        &self,
        scenarios: &[Scenario],
        finished: impl Fn(&Scenario, &Variant),
    ) -> Result<(Vec<Vec<Trial>>, RunFolder)> {
        let choices = Choices::private(self.redis_server.map(Path::to_path_buf));
        let runner = Runner::new(choices.equip(&mut scenarios.to_vec()).await?)?;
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
                let (path, none) = (folder.create_variant(planned, 0)?, Watchers(Vec::new()));
                let run = runner.run_variant(scenario, variant, path.clone(), none);
                anyhow::Ok(run.await?.map(|result| Trial::Judged(Box::new(result), path)))
            };
            let trial = match judged.await.map_err(|error| error.downcast::<BadInput>()) {
                Ok(trial) => trial?,
                Err(Ok(BadInput(reason))) => Trial::Refused(reason),
                Err(Err(error)) if self.keeps_going => Trial::Failed(format!("{error:#}")),
                Err(Err(error)) => {
                    failure.get_or_init(|| error);
                    return None;
                }
            };
            finished(scenario, variant);
            Some(((column, row), trial))
        };
        let running = stream::iter(turns).map(take_turn);
        let mut trials: Vec<_> =
            running.buffer_unordered(self.jobs).filter_map(async |trial| trial).collect().await;
        if let Some(error) = failure.into_inner() {
            return Err(error);
        } else if runner.interrupt.is_raised() {
            bail!("interrupted. What had run is in {}", folder.path().display());
        }

        trials.sort_by_key(|(place, _)| *place);
        let mut trials = trials.into_iter().map(|(_, trial)| trial);
        let of = |scenario: &Scenario| trials.by_ref().take(scenario.variants.len()).collect();
        let trials: Vec<Vec<Trial>> = scenarios.iter().map(of).collect();
        folder.save(&result(&folder, &trials))?;
        Ok((trials, folder))
    }
}

fn result(folder: &RunFolder, trials: &[Vec<Trial>]) -> RunResult {
    let scenarios = folder.plan().scenarios.iter().zip(trials).map(|(planned, trials)| {
        let variants = planned.variants.iter().zip(trials).map(|(planned, trial)| match trial {
            Trial::Judged(result, _) => (**result).clone(),
            Trial::Refused(reason) | Trial::Failed(reason) => {
                VariantResult::unjudged(planned.name.clone(), reason.clone())
            }
        });
        planned.result(variants.collect())
    });
    RunResult::new(scenarios.collect())
}
