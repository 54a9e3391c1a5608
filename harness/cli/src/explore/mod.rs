//! Runs the trials of an exploration, as `run` runs variants, and keeps what they find.
//!
//! ```text
//! exploration.json
//! released-by-another.toml
//! released-by-another/history.jsonl.zst  node-0.log  worker-0.log
//! ```

mod probe;
pub mod report;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use indicatif::ProgressBar;
use lockstorm_model::explore::{Observation, Outcome, Purpose, TrialObserver, TrialRunner};
use lockstorm_model::live::LiveOutputs;
use lockstorm_model::scenario::{Scenario, Variant};
use lockstorm_runner::Runner;
use lockstorm_saved as saved;
pub use probe::{Probe, probe, probe_app};
use tokio::runtime::Runtime;

/// A runner of real servers and workers.
pub struct ServerTrials<'a> {
    pub runtime: &'a Runtime,
    pub scenario: &'a Scenario,
    pub runner: &'a Runner,
    /// Has a folder for each trial that is running or may be wanted as evidence.
    pub trials: &'a Path,
    pub jobs: usize,
    pub deadline: Instant,
    /// Counts the trials, and is hidden off a terminal.
    pub progress: ProgressBar,
    pub remark: fn(&str),
    pub is_strict: bool,
}

impl TrialRunner for ServerTrials<'_> {
    fn width(&self) -> usize {
        self.jobs
    }

    fn has_time(&self) -> bool {
        Instant::now() < self.deadline && !self.runner.interrupt.is_raised()
    }

    fn run(&mut self, trials: &[Variant], purpose: Purpose) -> Vec<Outcome> {
        self.progress.set_message(match purpose {
            Purpose::Search => "searching",
            Purpose::Shrink => "shrinking",
            Purpose::Measure => "measuring",
        });
        let numbered = async |(index, variant)| (index, self.try_once(variant, purpose).await);
        let running = stream::iter(trials.iter().enumerate()).map(numbered);
        let mut outcomes: Vec<_> =
            self.runtime.block_on(running.buffer_unordered(self.jobs).collect());
        outcomes.sort_by_key(|(index, _)| *index);
        outcomes.into_iter().map(|(_, outcome)| outcome).collect()
    }

    fn say(&mut self, news: String) {
        self.progress.suspend(|| (self.remark)(&news));
    }
}

impl ServerTrials<'_> {
    async fn try_once(&self, variant: &Variant, purpose: Purpose) -> Outcome {
        if self.runner.interrupt.is_raised() || (purpose != Purpose::Measure && !self.has_time()) {
            return Outcome::Skipped;
        }
        self.progress.inc(1);
        let trial = self.progress.position() as usize;
        let folder = trial_folder(self.trials, trial);
        let outcome = match self.observe(variant, &folder).await {
            _ if self.runner.interrupt.is_raised() => Outcome::Skipped,
            Ok(observation) => Outcome::Ran { trial, observation },
            // Its folder is about to go, and would make one reason look like many.
            Err(error) => Outcome::CouldNotRun(
                error.root_cause().to_string().replace(&format!("{}/", folder.display()), ""),
            ),
        };
        if !matches!(&outcome, Outcome::Ran { observation, .. } if self.may_be_wanted(observation))
        {
            // All of them go at the end, so one that stays now costs only room.
            let _ = fs::remove_dir_all(folder);
        }
        outcome
    }

    async fn observe(&self, variant: &Variant, folder: &Path) -> Result<Observation> {
        fs::create_dir(folder)?;
        let no_outputs = LiveOutputs(Vec::new());
        self.runner.run_variant(self.scenario, variant, folder.into(), no_outputs).await?;
        let (judge, observer) = saved::replay(&folder.join(saved::HISTORY), TrialObserver::new)?;
        Ok(observer.conclude(&judge))
    }

    fn may_be_wanted(&self, observation: &Observation) -> bool {
        let mut violations = observation.violations.iter();
        !observation.inconclusive_reasons.is_empty()
            || violations.any(|violation| self.is_strict || violation.diagnosis.is_flaw())
    }
}

fn trial_folder(trials: &Path, trial: usize) -> PathBuf {
    trials.join(trial.to_string())
}
