//! The flags of `run` that make it a gate in CI, and what they do before and after the run.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::builder::RangedU64ValueParser;
use lockstorm_model::compare::{FEWEST_REPETITIONS, Outline};
use lockstorm_model::repeat;
use lockstorm_model::result::RunResult;
use lockstorm_model::scenario::Scenario;
use lockstorm_output::markdown;
use lockstorm_runner::JOBS_LIMIT;
use lockstorm_saved::{Pacing, RunFolder};
use lockstorm_system::BadInput;

use super::ci;
use super::compare::{self, Baseline, Criteria};

#[derive(clap::Args)]
#[group(id = "gating")]
pub struct Flags {
    /// Run each variant this many times, interleaved, and give confidence intervals
    /// [default: 1, or as many as the baseline has]
    #[arg(long, value_name = "N", value_parser = from_one_to(repeat::LIMIT))]
    repeat: Option<usize>,
    /// Run this many variants at once. They share the machine, so it is for mostly idle scenarios
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = from_one_to(JOBS_LIMIT))]
    jobs: usize,
    #[command(flatten)]
    pub junit: ci::Junit,
    /// Fail on a regression from the run saved in this folder
    #[arg(long, value_name = "DIR")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    criteria: Criteria,
}

pub struct Gating<'a> {
    pub pacing: Pacing,
    baseline: Option<Baseline>,
    junit: &'a ci::Junit,
}

impl Flags {
    /// Finds all that would keep the run from being gated, before it starts.
    pub fn prepare(&self, scenarios: &[Scenario]) -> Result<Gating<'_>> {
        let pacing =
            |repetitions| Pacing::new(scenarios, self.repeat.unwrap_or(repetitions), self.jobs);
        let Some(path) = &self.baseline else {
            return Ok(Gating { pacing: pacing(1), baseline: None, junit: &self.junit });
        };
        let pacing = pacing(RunFolder::open(path)?.plan().repetitions());
        let baseline =
            Baseline::open(path, Outline { scenarios, jobs: pacing.jobs }, &self.criteria)?;
        for (side, count) in
            [("the baseline", baseline.repetitions()), ("this run", pacing.repetitions)]
        {
            if count < FEWEST_REPETITIONS {
                bail!(BadInput(format!(
                    "too few repetitions to tell a regression from noise: {side} has {count} to \
                     compare. Run it with --repeat {FEWEST_REPETITIONS} or more"
                )));
            }
        }
        Ok(Gating { pacing, baseline: Some(baseline), junit: &self.junit })
    }
}

impl Gating<'_> {
    /// Holds the result against the baseline, then saves it and writes what CI reads.
    pub fn conclude(&self, result: &mut RunResult, folder: &RunFolder) -> Result<()> {
        let comparison = self.baseline.as_ref().map(|baseline| baseline.compare(result));
        compare::attach(comparison, result);
        folder.save(result)?;
        let summary = markdown::render(result);
        folder.save_summary(&summary)?;
        ci::append_step_summary(&summary);
        self.junit.write(&result.scenarios, result.comparison.as_ref())
    }
}

pub fn from_one_to(limit: usize) -> RangedU64ValueParser<usize> {
    (1..=limit as u64).into()
}
