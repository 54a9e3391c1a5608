//! A run's folder. Its plan is written first, so that a run which was cut short cannot look whole.
//!
//! ```text
//! plan.json  result.json  summary.md
//! 1-scenario/scenario.toml
//! 1-scenario/1-variant/history.jsonl.zst  node-0.log  worker-0.log
//! ```
//!
//! A variant that runs more than once has those files in `repetition-1`, `repetition-2` and so on.

mod errors;
mod paths;
mod plan;
pub mod recording;
mod replay;
pub mod scenario_file;
pub mod shards;
pub mod walk;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use errors::{cannot_write, invalid};
pub use errors::{unreadable, unusable};
use lockstorm_model::compare::RunComparison;
use lockstorm_model::history::Header;
use lockstorm_model::result::RunResult;
use lockstorm_model::scenario::Scenario;
use lockstorm_system::BadInput;
pub use paths::{create_empty, default_path, new_run_name, slug};
pub use plan::{Pacing, Plan, PlannedScenario, PlannedShard, PlannedVariant};
pub use replay::{replay, replay_traffic};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub const HISTORY: &str = "history.jsonl.zst";
/// A shard's readings of the server's clock, beside its history.
pub const CLOCK: &str = "clock.jsonl";
const RESULT: &str = "result.json";
const SUMMARY: &str = "summary.md";
const SCENARIO: &str = "scenario.toml";

pub struct RunFolder {
    path: PathBuf,
    plan: Plan,
}

impl RunFolder {
    pub fn create(out: Option<&Path>, scenarios: &[Scenario], pacing: Pacing) -> Result<Self> {
        Self::create_for(None, out, scenarios, pacing)
    }

    pub fn create_for(
        shard: Option<PlannedShard>,
        out: Option<&Path>,
        scenarios: &[Scenario],
        pacing: Pacing,
    ) -> Result<Self> {
        let path = create_empty(out)?;
        let plan = Plan::new(shard, scenarios, pacing);
        plan.save(&path)?;
        for (index, scenario) in scenarios.iter().enumerate() {
            let folder = path.join(slug(index, &scenario.name));
            fs::create_dir(&folder)?;
            fs::write(folder.join(SCENARIO), scenario.to_toml())?;
        }
        Ok(Self { path, plan })
    }

    fn create_for_traffic(out: &Path, name: &str) -> Result<Self> {
        let path = create_empty(Some(out))?;
        let plan = Plan::of_traffic(name);
        plan.save(&path)?;
        Ok(Self { path, plan })
    }

    pub fn open(path: &Path) -> Result<Self> {
        let plan = Plan::read(path)?;
        Ok(Self { path: path.into(), plan })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn create_variant(&self, variant: &PlannedVariant, repetition: usize) -> Result<PathBuf> {
        let path = self.path.join(variant.folder_of(repetition));
        fs::create_dir_all(&path).with_context(|| format!("cannot make {}", path.display()))?;
        Ok(path)
    }

    /// Where a repetition's history is, if it has one.
    pub fn history(&self, variant: &PlannedVariant, repetition: usize) -> Option<PathBuf> {
        let path = self.path.join(variant.folder_of(repetition)).join(HISTORY);
        // A harness that is killed as it creates the file leaves it empty.
        path.metadata().is_ok_and(|file| file.len() > 0).then_some(path)
    }

    pub fn save(&self, result: &RunResult) -> Result<()> {
        self.write(RESULT, &(serde_json::to_string_pretty(result)? + "\n"))
    }

    pub fn save_summary(&self, markdown: &str) -> Result<()> {
        self.write(SUMMARY, markdown)
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.path.join(name);
        fs::write(&path, text).with_context(|| cannot_write(&path))
    }

    /// What was run, and its result, variant for variant. The histories are needed only if the run
    /// was cut short before it saved a result.
    pub fn load(&self) -> Result<(Vec<Scenario>, RunResult)> {
        if self.path.join(Header::TRAFFIC_VARIANT).is_dir() {
            let path = self.path.display();
            bail!(BadInput(format!(
                "{path} is a watch, which has no scenario. Give a run's folder"
            )));
        }
        let scenarios = self.scenarios()?;
        let result = match read_result(&self.path)? {
            Some(result) => result,
            None => RunResult::new(self.judge()?),
        };
        let ran =
            scenarios.iter().map(|one| Vec::from_iter(one.variants.iter().map(|one| &one.name)));
        let judged = result
            .scenarios
            .iter()
            .map(|one| Vec::from_iter(one.variants.iter().map(|one| &one.name)));
        if !ran.eq(judged) {
            return Err(invalid_result(
                &self.path,
                "it is not the result of the scenarios beside it",
            ));
        }
        Ok((scenarios, result))
    }

    fn scenarios(&self) -> Result<Vec<Scenario>> {
        let read = |(index, planned): (usize, &PlannedScenario)| {
            let path = self.path.join(slug(index, &planned.name)).join(SCENARIO);
            scenario_file::parse(&scenario_file::read(&path)?, &[])
        };
        self.plan.scenarios.iter().enumerate().map(read).collect()
    }
}

/// How the run in `folder` compared with its baseline, which its histories cannot tell.
pub fn comparison(folder: &Path) -> Result<Option<RunComparison>> {
    #[derive(Deserialize)]
    struct Compared {
        comparison: Option<RunComparison>,
    }
    Ok(read_result::<Compared>(folder)?.and_then(|saved| saved.comparison))
}

/// Nothing, if the run was cut short before it saved one.
fn read_result<T: DeserializeOwned>(folder: &Path) -> Result<Option<T>> {
    match fs::read(folder.join(RESULT)) {
        Ok(text) => serde_json::from_slice(&text).map_err(|error| invalid_result(folder, error)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(invalid_result(folder, error)),
    }
}

fn invalid_result(folder: &Path, why: impl std::fmt::Display) -> anyhow::Error {
    invalid(&folder.join(RESULT), format!("{why}. Remove it to use the histories alone"))
}
