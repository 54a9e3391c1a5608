//! A run's folder. Its plan is written first, so that a run which was cut short cannot look whole.
//!
//! ```text
//! plan.json  result.json  summary.md
//! 1-scenario/scenario.toml
//! 1-scenario/1-variant/history.jsonl.zst  node-0.log  worker-0.log
//! ```
//!
//! A variant that runs more than once has those files in `repetition-1`, `repetition-2` and so on.

pub mod recording;
pub mod scenario_file;
pub mod shards;
pub mod walk;

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use lockstorm_model::compare::RunComparison;
use lockstorm_model::history::{FORMAT, Header, HistoryError, Reader, Shard};
use lockstorm_model::judge::{Judge, Observer};
use lockstorm_model::repeat;
use lockstorm_model::result::{RunResult, ScenarioResult, VariantResult};
use lockstorm_model::scenario::{Scenario, Variant};
use lockstorm_model::traffic;
use lockstorm_system::BadInput;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::walk::{PLAN, RUNS};

pub const HISTORY: &str = "history.jsonl.zst";
/// A shard's readings of the server's clock, beside its history.
pub const CLOCK: &str = "clock.jsonl";
const RESULT: &str = "result.json";
const SUMMARY: &str = "summary.md";
const SCENARIO: &str = "scenario.toml";
const SLUG_LIMIT_CHARACTERS: usize = 60;

pub struct RunFolder {
    path: PathBuf,
    plan: Plan,
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    format: u32,
    /// Present if the folder is one shard's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<PlannedShard>,
    pub scenarios: Vec<PlannedScenario>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PlannedShard {
    #[serde(flatten)]
    pub shard: Shard,
    pub run_id: String,
}

#[derive(Serialize, Deserialize)]
pub struct PlannedScenario {
    pub name: String,
    pub description: String,
    pub jobs: usize,
    pub variants: Vec<PlannedVariant>,
}

#[derive(Serialize, Deserialize)]
pub struct PlannedVariant {
    pub name: String,
    /// From the run's folder.
    pub folder: PathBuf,
    pub repetitions: usize,
}

/// How often each variant runs, and how many run at once.
#[derive(Clone, Copy)]
pub struct Pacing {
    pub repetitions: usize,
    pub jobs: usize,
}

impl Pacing {
    /// Counts no more jobs than there is work for, so that a run which is serial says so.
    pub fn new(scenarios: &[Scenario], repetitions: usize, jobs: usize) -> Self {
        let variants: usize = scenarios.iter().map(|scenario| scenario.variants.len()).sum();
        Self { repetitions, jobs: jobs.min(variants * repetitions) }
    }
}

impl Plan {
    fn save(&self, folder: &Path) -> Result<()> {
        let file = File::create_new(folder.join(PLAN)).map_err(|error| unusable(folder, error))?;
        Ok(serde_json::to_writer_pretty(file, self)?)
    }

    pub fn jobs(&self) -> usize {
        self.scenarios.iter().map(|scenario| scenario.jobs).max().unwrap_or(1)
    }

    pub fn repetitions(&self) -> usize {
        let variants = self.scenarios.iter().flat_map(|scenario| &scenario.variants);
        variants.map(|variant| variant.repetitions).max().unwrap_or(1)
    }
}

impl PlannedScenario {
    pub fn result(&self, variants: Vec<VariantResult>) -> ScenarioResult {
        let result = ScenarioResult::new(self.name.clone(), self.description.clone(), variants);
        ScenarioResult { jobs: self.jobs, ..result }
    }
}

impl PlannedVariant {
    pub fn did_not_run(&self) -> VariantResult {
        VariantResult::unjudged(self.name.clone(), "It did not run.".into())
    }

    /// From the run's folder. `repetition` counts from 0.
    pub fn folder_of(&self, repetition: usize) -> PathBuf {
        match self.repetitions {
            1 => self.folder.clone(),
            _ => self.folder.join(format!("repetition-{}", repetition + 1)),
        }
    }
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
        let planned = |(index, scenario)| plan_scenario(index, scenario, pacing);
        let plan = Plan {
            format: FORMAT,
            shard,
            scenarios: scenarios.iter().enumerate().map(planned).collect(),
        };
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
        let variant = Header::TRAFFIC_VARIANT;
        let variants =
            vec![PlannedVariant { name: variant.into(), folder: variant.into(), repetitions: 1 }];
        let scenario =
            PlannedScenario { name: name.into(), description: String::new(), jobs: 1, variants };
        let plan = Plan { format: FORMAT, shard: None, scenarios: vec![scenario] };
        plan.save(&path)?;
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
        let plan: Plan = serde_json::from_value(plan).map_err(|error| not_a_run(&error))?;
        let mut variants = plan.scenarios.iter().flat_map(|scenario| &scenario.variants);
        if variants.any(|variant| !(1..=repeat::LIMIT).contains(&variant.repetitions)) {
            return Err(not_a_run(&"its number of repetitions is out of range"));
        }
        // `report` writes into these, and the run may have come from anywhere.
        let variants = plan.scenarios.iter().flat_map(|scenario| &scenario.variants);
        let mut parts = variants.flat_map(|variant| variant.folder.components());
        if !parts.all(|part| matches!(part, Component::Normal(_))) {
            return Err(not_a_run(&"a variant's folder is not inside it"));
        }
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

    pub fn save(&self, result: &RunResult) -> Result<()> {
        self.write(RESULT, &(serde_json::to_string_pretty(result)? + "\n"))
    }

    pub fn save_summary(&self, markdown: &str) -> Result<()> {
        self.write(SUMMARY, markdown)
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.path.join(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))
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

    /// Judges the whole run again, from its histories alone.
    pub fn judge(&self) -> Result<Vec<ScenarioResult>> {
        self.judge_by(|variant| self.judge_variant(variant))
    }

    /// [`Self::judge`], where `judge` gives each variant's result, in the order of the plan.
    pub fn judge_by(
        &self,
        mut judge: impl FnMut(&PlannedVariant) -> Result<VariantResult>,
    ) -> Result<Vec<ScenarioResult>> {
        let scenario = |planned: &PlannedScenario| {
            Ok(planned.result(planned.variants.iter().map(&mut judge).collect::<Result<_>>()?))
        };
        self.plan.scenarios.iter().map(scenario).collect()
    }

    /// Judges every repetition of a variant again, and sums them up.
    pub fn judge_variant(&self, variant: &PlannedVariant) -> Result<VariantResult> {
        self.judge_variant_by(variant, |repetition| {
            Ok(self.replay_repetition(variant, repetition, |_| ())?.map(|(judge, ())| judge))
        })
    }

    /// [`Self::judge_variant`], where `replay` replays each repetition. A watch has none.
    pub fn judge_variant_by(
        &self,
        variant: &PlannedVariant,
        mut replay: impl FnMut(usize) -> Result<Option<Judge>>,
    ) -> Result<VariantResult> {
        if let Some(path) = self.history(variant, 0)
            && let Some(judge) = replay_traffic(&path)?
        {
            return Ok(judge.result());
        }
        let judge = |repetition| {
            Ok(replay(repetition)?.map_or_else(|| variant.did_not_run(), |judge| judge.result()))
        };
        Ok(repeat::combine((0..variant.repetitions).map(judge).collect::<Result<_>>()?))
    }

    /// Where a repetition's history is, if it has one.
    pub fn history(&self, variant: &PlannedVariant, repetition: usize) -> Option<PathBuf> {
        let path = self.path.join(variant.folder_of(repetition)).join(HISTORY);
        // A harness that is killed as it creates the file leaves it empty.
        path.metadata().is_ok_and(|file| file.len() > 0).then_some(path)
    }

    /// Judges a repetition's history again, if it has one.
    pub fn replay_repetition<O: Observer>(
        &self,
        variant: &PlannedVariant,
        repetition: usize,
        observer: impl FnOnce(&Variant) -> O,
    ) -> Result<Option<(Judge, O)>> {
        let Some(path) = self.history(variant, repetition) else { return Ok(None) };
        let (judge, observer) = replay(&path, observer)?;
        if judge.variant().name != variant.name {
            let found = format!(
                "it is the history of the variant `{}`, not of `{}`",
                judge.variant().name,
                variant.name
            );
            return Err(unreadable(&path, HistoryError::Invalid(found)));
        }
        Ok(Some((judge, observer)))
    }
}

pub fn replay<O: Observer>(
    history: &Path,
    observer: impl FnOnce(&Variant) -> O,
) -> Result<(Judge, O)> {
    let file = File::open(history).map_err(HistoryError::from);
    file.and_then(|file| Judge::replay(file, observer)).map_err(|error| unreadable(history, error))
}

/// Judges a history again if it is that of a watch.
pub fn replay_traffic(history: &Path) -> Result<Option<traffic::Judge>> {
    let replay = || {
        let (header, events) = Reader::open(File::open(history)?)?;
        header.is_of_traffic().then(|| traffic::Judge::replay(header, events)).transpose()
    };
    replay().map_err(|error| unreadable(history, error))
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
    let why = format!("{why}. Remove it to use the histories alone");
    unreadable(&folder.join(RESULT), HistoryError::Invalid(why))
}

pub fn unreadable(path: &Path, error: HistoryError) -> anyhow::Error {
    BadInput::error(format!("cannot read {}: {error}", path.display()))
}

/// A name that sorts by time, and differs between runs that start together.
pub fn new_run_name() -> String {
    let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    format!("{now}-{:06x}", rand::random::<u32>() >> 8)
}

/// Makes the folder for a command's results: `out`, which must be new or empty, or one named for now.
pub fn create_empty(out: Option<&Path>) -> Result<PathBuf> {
    let path = out.map_or_else(|| default_path(&new_run_name()), Path::to_path_buf);
    let entries = fs::create_dir_all(&path).and_then(|()| fs::read_dir(&path));
    if entries.map_err(|error| unusable(&path, error))?.next().is_some() {
        bail!(BadInput(format!(
            "{} is not empty. Choose a new folder with --out, or remove that one",
            path.display()
        )));
    }
    Ok(path)
}

pub fn unusable(path: &Path, error: std::io::Error) -> anyhow::Error {
    BadInput::error(format!(
        "cannot save the run in {}: {error}. Choose another folder with --out",
        path.display()
    ))
}

pub fn default_path(run_name: &str) -> PathBuf {
    Path::new(RUNS).join(run_name)
}

fn plan_scenario(index: usize, scenario: &Scenario, pacing: Pacing) -> PlannedScenario {
    let parent = PathBuf::from(slug(index, &scenario.name));
    let variant = |(index, variant): (usize, &Variant)| PlannedVariant {
        name: variant.name.clone(),
        folder: parent.join(slug(index, &variant.name)),
        repetitions: pacing.repetitions,
    };
    PlannedScenario {
        name: scenario.name.clone(),
        description: scenario.description.clone(),
        jobs: pacing.jobs,
        variants: scenario.variants.iter().enumerate().map(variant).collect(),
    }
}

/// A folder name that is unique and harmless, whatever the user's name for the thing.
pub fn slug(index: usize, name: &str) -> String {
    let words =
        name.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    let slug = words
        .filter(|word| !word.is_empty())
        .fold((index + 1).to_string(), |slug, word| slug + "-" + word);
    slug.chars().take(SLUG_LIMIT_CHARACTERS).collect()
}
