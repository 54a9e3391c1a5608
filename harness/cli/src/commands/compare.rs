//! `lockstorm compare`: whether a saved run has regressed from another.

use std::path::{Path, PathBuf};

use anyhow::Result;
use lockstorm_model::compare::{self, Outline, Pairing, Rules, RunComparison};
use lockstorm_model::result::{RunResult, Verdict};
use lockstorm_model::scenario::Figure;
use lockstorm_output::{markdown, terminal};
use lockstorm_saved::RunFolder;
use lockstorm_system::BadInput;

use super::{ci, output};

const DEFAULT_TOLERANCE: f64 = 0.1;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder of the run to measure against
    baseline: PathBuf,
    /// The folder of the run that may have regressed
    candidate: PathBuf,
    #[command(flatten)]
    criteria: Criteria,
    #[command(flatten)]
    junit: ci::Junit,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Criteria {
    /// The change from the baseline that is too small to be a regression [default: 10%]
    #[arg(long, value_name = "PERCENT", value_parser = tolerance, requires = "baseline")]
    tolerance: Option<f64>,
    /// Compare these figures [default: throughput,wait_p50,wait_p99,commands_per_acquire]
    #[arg(long, value_name = "NAME", value_parser = figure, value_delimiter = ',', requires = "baseline")]
    figure: Vec<Figure>,
    /// Compare although this differs from the baseline: a key such as lock.ttl, or name, variants or jobs
    #[arg(long, value_name = "KEY", value_delimiter = ',', requires = "baseline")]
    allow_different: Vec<String>,
}

/// A saved run, found fit to be compared with a candidate.
pub struct Baseline {
    result: RunResult,
    pairing: Pairing,
    rules: Rules,
}

impl Arguments {
    pub fn execute(self) -> Result<Verdict> {
        self.junit.reserve(None)?;
        let candidate = RunFolder::open(&self.candidate)?;
        let (scenarios, result) = candidate.load()?;
        let outline = Outline { scenarios: &scenarios, jobs: candidate.plan().jobs() };
        let comparison = Baseline::open(&self.baseline, outline, &self.criteria)?.compare(&result);
        self.junit.write(&[], Some(&comparison))?;
        ci::append_step_summary(&markdown::render_comparison(&comparison));
        output::print(&if self.json {
            serde_json::to_string_pretty(&comparison)? + "\n"
        } else {
            terminal::render_comparison(&comparison) + &terminal::verdict_line(comparison.verdict)
        })?;
        Ok(comparison.verdict)
    }
}

impl Baseline {
    pub fn open(path: &Path, candidate: Outline, criteria: &Criteria) -> Result<Self> {
        let folder = RunFolder::open(path)?;
        let (scenarios, result) = folder.load()?;
        let outline = Outline { scenarios: &scenarios, jobs: folder.plan().jobs() };
        let pairing =
            Pairing::new(outline, candidate, &criteria.allow_different).map_err(BadInput::error)?;
        let rules = Rules {
            tolerance: criteria.tolerance.unwrap_or(DEFAULT_TOLERANCE),
            figures: Figure::all().filter(|figure| criteria.figure.contains(figure)).collect(),
        };
        Ok(Self { result, pairing, rules })
    }

    /// The fewest usable repetitions that any of the variants to compare has.
    pub fn repetitions(&self) -> usize {
        let variants = self.pairing.baselines(&self.result);
        variants.map(|variant| compare::usable(variant).len()).min().unwrap_or(0)
    }

    pub fn compare(&self, candidate: &RunResult) -> RunComparison {
        compare::compare(&self.pairing, &self.result, candidate, &self.rules)
    }
}

/// A comparison counts towards the verdict of the result that its run is part of.
pub fn attach(comparison: Option<RunComparison>, result: &mut RunResult) {
    let Some(comparison) = comparison else { return };
    result.verdict = result.verdict.max(comparison.verdict);
    let Some(all) = &mut result.comparison else {
        result.comparison = Some(comparison);
        return;
    };
    if comparison.tolerance != all.tolerance {
        all.notes.push("The runs had different tolerances. The one below is the first's.".into());
    }
    all.verdict = all.verdict.max(comparison.verdict);
    all.notes.extend(comparison.notes);
    all.variants.extend(comparison.variants);
}

/// A bare number could be a share or a percentage, so it is not guessed at.
fn tolerance(text: &str) -> Result<f64, String> {
    let percent =
        text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    let share =
        percent.filter(|percent| *percent > 0.0 && *percent < 100.0).map(|percent| percent / 100.0);
    share.ok_or_else(|| "write a percentage between 0% and 100%, such as 10%".into())
}

fn figure(text: &str) -> Result<Figure, String> {
    let known = Figure::all().filter(|&figure| compare::can_compare(figure));
    known.clone().find(|figure| figure.name().eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
        format!("the figures to compare are {}", Vec::from_iter(known.map(Figure::name)).join(", "))
    })
}
