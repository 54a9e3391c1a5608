//! Runs many variants side by side, and goes on past those that do not fit their driver.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use futures_util::{StreamExt, stream};
use lockstorm_model::result::{RunResult, VariantResult};
use lockstorm_model::scenario::{Scenario, Variant};

use super::{Interrupt, run_variant};
use crate::BadInput;
use crate::lab::Choices;
use crate::saved::{Pacing, RunFolder};
use crate::stage::Watchers;

pub enum Trial {
    /// With the folder of its history and logs.
    Judged(Box<VariantResult>, PathBuf),
    /// Why the variant does not fit its driver.
    Refused(String),
}

pub struct Batch<'a> {
    pub jobs: usize,
    pub out: Option<&'a Path>,
    pub redis_server: Option<&'a Path>,
}

impl Batch<'_> {
    /// Returns each scenario's trials and the folder that they are saved in, and tells `finished` of
    /// each as it ends. Starts no more once one could not run.
    pub async fn run(
        &self,
        scenarios: &[Scenario],
        finished: impl Fn(&Scenario, &Variant),
    ) -> Result<(Vec<Vec<Trial>>, RunFolder)> {
        let choices = Choices::private(self.redis_server.map(Path::to_path_buf));
        let equipment = Arc::new(choices.equip(&mut scenarios.to_vec()).await?);
        let interrupt = Interrupt::listen()?;
        let pacing = Pacing { repetitions: 1, jobs: self.jobs };
        let folder = RunFolder::create(self.out, scenarios, pacing)?;

        let mut turns = Vec::new();
        for (scenario, planned) in scenarios.iter().zip(&folder.plan().scenarios) {
            let variants = scenario.variants.iter().zip(&planned.variants);
            turns.extend(variants.map(|(variant, planned)| (scenario, variant, planned)));
        }
        let failure = std::cell::OnceCell::new();
        let take_turn = async |index: usize| {
            let (scenario, variant, planned) = turns[index];
            if failure.get().is_some() || interrupt.is_raised() {
                return None;
            }
            let trial = async {
                let path = folder.create_variant(planned, 0)?;
                let none = Watchers(Vec::new());
                match run_variant(scenario, variant, &equipment, path.clone(), none, &interrupt)
                    .await
                {
                    Ok(result) => Ok(result.map(|result| Trial::Judged(Box::new(result), path))),
                    Err(error) => Ok(Some(Trial::Refused(error.downcast::<BadInput>()?.0))),
                }
            };
            let trial = trial.await.unwrap_or_else(|error: anyhow::Error| {
                failure.get_or_init(|| error);
                None
            })?;
            finished(scenario, variant);
            Some((index, trial))
        };
        let running = stream::iter(0..turns.len()).map(|index| take_turn(index));
        let mut trials: Vec<_> =
            running.buffer_unordered(self.jobs).filter_map(async |trial| trial).collect().await;
        if let Some(error) = failure.into_inner() {
            return Err(error);
        } else if interrupt.is_raised() {
            bail!("interrupted. What had run is in {}", folder.path().display());
        }

        trials.sort_by_key(|(index, _)| *index);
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
            Trial::Refused(reason) => VariantResult::unjudged(planned.name.clone(), reason.clone()),
        });
        planned.result(variants.collect())
    });
    RunResult::new(scenarios.collect())
}
