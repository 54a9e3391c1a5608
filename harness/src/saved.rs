//! A run's folder. Its plan is written first, so that a run which was cut short cannot look whole.
//!
//! ```text
//! plan.json  result.json
//! 1-scenario/scenario.toml
//! 1-scenario/1-variant/history.jsonl.zst  node-0.log  worker-0.log
//! ```

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use lockstorm_model::history::{FORMAT, HistoryError};
use lockstorm_model::judge::{Judge, Observer};
use lockstorm_model::result::{RunResult, ScenarioResult, VariantResult};
use lockstorm_model::scenario::{Scenario, Variant};
use serde::{Deserialize, Serialize};

use crate::BadInput;

pub const HISTORY: &str = "history.jsonl.zst";
const PLAN: &str = "plan.json";
const RESULT: &str = "result.json";
const DEFAULT_PARENT: &str = "lockstorm-runs";
const SLUG_LIMIT_CHARACTERS: usize = 60;

pub struct RunFolder {
    path: PathBuf,
    plan: Plan,
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    format: u32,
    pub scenarios: Vec<PlannedScenario>,
}

#[derive(Serialize, Deserialize)]
pub struct PlannedScenario {
    pub name: String,
    pub description: String,
    pub variants: Vec<PlannedVariant>,
}

#[derive(Serialize, Deserialize)]
pub struct PlannedVariant {
    pub name: String,
    /// From the run's folder.
    pub folder: PathBuf,
}

impl PlannedScenario {
    pub fn result(&self, variants: Vec<VariantResult>) -> ScenarioResult {
        ScenarioResult::new(self.name.clone(), self.description.clone(), variants)
    }
}

impl PlannedVariant {
    pub fn did_not_run(&self) -> VariantResult {
        VariantResult::unjudged(self.name.clone(), "It did not run.".into())
    }
}

impl RunFolder {
    /// Makes the folder of a new run: `out`, which must be new or empty, or else one named for now.
    pub fn create(out: Option<&Path>, scenarios: &[Scenario]) -> Result<Self> {
        let path = out.map_or_else(default_path, Path::to_path_buf);
        let unusable = |error| {
            BadInput::error(format!(
                "cannot save the run in {}: {error}. Choose another folder with --out",
                path.display()
            ))
        };
        fs::create_dir_all(&path).map_err(unusable)?;
        if fs::read_dir(&path).map_err(unusable)?.next().is_some() {
            bail!(BadInput(format!(
                "{} is not empty. Choose a new folder with --out, or remove that one",
                path.display()
            )));
        }
        let plan = Plan {
            format: FORMAT,
            scenarios: scenarios.iter().enumerate().map(plan_scenario).collect(),
        };
        serde_json::to_writer_pretty(File::create_new(path.join(PLAN)).map_err(unusable)?, &plan)?;
        for (index, scenario) in scenarios.iter().enumerate() {
            let folder = path.join(slug(index, &scenario.name));
            fs::create_dir(&folder)?;
            fs::write(folder.join("scenario.toml"), scenario.to_toml())?;
        }
        Ok(Self { path, plan })
    }

    pub fn open(path: &Path) -> Result<Self> {
        let not_a_run = |error: &dyn std::fmt::Display| {
            BadInput::error(format!(
                "{} is not the folder of a run: {PLAN}: {error}",
                path.display()
            ))
        };
        let text = fs::read(path.join(PLAN)).map_err(|error| not_a_run(&error))?;
        let plan: serde_json::Value =
            serde_json::from_slice(&text).map_err(|error| not_a_run(&error))?;
        if let Some(format) = plan["format"].as_u64().filter(|&format| format != u64::from(FORMAT))
        {
            return Err(unreadable(path, HistoryError::Format(format as u32)));
        }
        Ok(Self {
            path: path.into(),
            plan: serde_json::from_value(plan).map_err(|error| not_a_run(&error))?,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn create_variant(&self, variant: &PlannedVariant) -> Result<PathBuf> {
        let path = self.path.join(&variant.folder);
        fs::create_dir(&path).with_context(|| format!("cannot make {}", path.display()))?;
        Ok(path)
    }

    pub fn save(&self, result: &RunResult) -> Result<()> {
        let path = self.path.join(RESULT);
        fs::write(&path, serde_json::to_string_pretty(result)? + "\n")
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Judges a variant's history again, if it has one.
    pub fn replay<O: Observer>(
        &self,
        variant: &PlannedVariant,
        observer: impl FnOnce(&Variant) -> O,
    ) -> Result<Option<(Judge, O)>> {
        let path = self.path.join(&variant.folder).join(HISTORY);
        path.exists().then(|| replay(&path, observer)).transpose()
    }

    /// Judges the whole run again, from its histories alone.
    pub fn judge(&self) -> Result<Vec<ScenarioResult>> {
        let variant = |planned: &PlannedVariant| {
            Ok(self
                .replay(planned, |_| ())?
                .map_or_else(|| planned.did_not_run(), |(judge, ())| judge.result()))
        };
        let scenario = |planned: &PlannedScenario| {
            Ok(planned.result(planned.variants.iter().map(variant).collect::<Result<_>>()?))
        };
        self.plan.scenarios.iter().map(scenario).collect()
    }
}

pub fn replay<O: Observer>(
    history: &Path,
    observer: impl FnOnce(&Variant) -> O,
) -> Result<(Judge, O)> {
    let file = File::open(history).map_err(HistoryError::from);
    file.and_then(|file| Judge::replay(file, observer)).map_err(|error| unreadable(history, error))
}

pub fn unreadable(path: &Path, error: HistoryError) -> anyhow::Error {
    BadInput::error(format!("cannot read {}: {error}", path.display()))
}

fn default_path() -> PathBuf {
    let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    Path::new(DEFAULT_PARENT).join(format!("{now}-{:06x}", rand::random::<u32>() >> 8))
}

fn plan_scenario((index, scenario): (usize, &Scenario)) -> PlannedScenario {
    let parent = PathBuf::from(slug(index, &scenario.name));
    let variant = |(index, variant): (usize, &Variant)| PlannedVariant {
        name: variant.name.clone(),
        folder: parent.join(slug(index, &variant.name)),
    };
    PlannedScenario {
        name: scenario.name.clone(),
        description: scenario.description.clone(),
        variants: scenario.variants.iter().enumerate().map(variant).collect(),
    }
}

/// A folder name that is unique and harmless, whatever the user's name for the thing.
fn slug(index: usize, name: &str) -> String {
    let words =
        name.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    let slug = words
        .filter(|word| !word.is_empty())
        .fold((index + 1).to_string(), |slug, word| slug + "-" + word);
    slug.chars().take(SLUG_LIMIT_CHARACTERS).collect()
}
