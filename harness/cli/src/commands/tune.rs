//! `lockstorm tune`: finds the lowest or highest value of a key at which the gate passes.
//!
//! ```text
//! tune.json  tune.html
//! 1-variant/1-lock-ttl-2-4s/    a saved run for each trial
//! ```

use std::fs;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use lockstorm_model::history::FORMAT;
use lockstorm_model::live::LiveOutputs;
use lockstorm_model::result::{VariantResult, Verdict};
use lockstorm_model::scenario::{Scenario, Variant};
use lockstorm_model::tune::{Goal, Plan, Range, Stop, Tuner};
use lockstorm_model::{limits, repeat};
use lockstorm_output::progress::Progress;
use lockstorm_output::{terminal, tuning};
use lockstorm_runner::{self as run, Runner};
use lockstorm_saved::{self as saved, Pacing, RunFolder};
use lockstorm_system::BadInput;
use lockstorm_testbed::{self as testbed, ServerFlags};
use serde_json::json;

use super::explore::between;
use super::gating::from_one_to;
use super::output;
use super::selection::Selection;

const RESULT: &str = "tune.json";
const PAGE: &str = "tune.html";

#[derive(clap::Args)]
pub struct Arguments {
    /// A scenario file or a built-in name
    target: PathBuf,
    #[command(flatten)]
    aim: Aim,
    #[command(flatten)]
    selection: Selection,
    /// How long to search, shared among the variants
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = between(Duration::from_secs(1), limits::DURATION))]
    budget: Duration,
    /// Run both sides of the edge this many times, with a new seed each time
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = from_one_to(repeat::LIMIT))]
    repeat: usize,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Save the result and the trials in this new or empty folder [default: a new one in lockstorm-runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    servers: ServerFlags,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Aim {
    /// Find the lowest value that passes, as in lock.ttl=100ms..30s
    #[arg(long, value_name = "KEY=LOW..HIGH")]
    lowest: Option<Range>,
    /// Find the highest value that passes, as in load.rate=1..1000
    #[arg(long, value_name = "KEY=LOW..HIGH")]
    highest: Option<Range>,
}

/// What the searches of a scenario's variants share.
struct Session<'a> {
    scenario: &'a Scenario,
    runner: Runner,
    out: PathBuf,
}

impl Arguments {
    pub async fn execute(self) -> Result<Verdict> {
        let (goal, range) = match (&self.aim.lowest, &self.aim.highest) {
            (Some(range), _) => (Goal::Lowest, range),
            (None, range) => (Goal::Highest, range.as_ref().context("there is no range")?),
        };
        let mut ends = [self.scenario_at(range, range.low)?, self.scenario_at(range, range.high)?];
        let environment = self.servers.prepare(&mut ends).await?;
        testbed::admit(&mut ends, |variant| testbed::drivers::refusal(variant))?;
        let pairs = differing(&ends, range)?;
        let out = saved::create_empty(self.out.as_deref())?;
        let session = Session { scenario: &ends[0], runner: Runner::new(environment)?, out };

        let (mut tunings, end) = (Vec::new(), Instant::now() + self.budget);
        // It ends all searches, and is reported once their trials so far are saved.
        let mut error = None;
        for (index, &pair) in pairs.iter().enumerate() {
            let share =
                end.saturating_duration_since(Instant::now()) / (pairs.len() - index) as u32;
            let mut tuner = Tuner::new(pair, range, goal, self.repeat);
            let mut stop = Some(Stop::Error);
            if error.is_none() {
                match session
                    .search(&mut tuner, (index, &pair[0].name), Instant::now() + share)
                    .await
                {
                    Ok(early) => stop = early,
                    Err(failure) => error = Some(failure),
                }
            }
            let tuning = tuner.conclude(stop);
            if !self.json {
                output::print(&tuning::render(&tuning))?;
            }
            tunings.push(tuning);
        }

        let (verdict, name) =
            (Verdict::worst(tunings.iter().map(|one| one.verdict)), &ends[0].name);
        let whole =
            json!({"format": FORMAT, "verdict": verdict, "scenario": name, "variants": tunings});
        let whole = format!("{whole:#}\n");
        output::print(&if self.json { whole.clone() } else { terminal::verdict_line(verdict) })?;
        for (file, text) in [(RESULT, whole), (PAGE, tuning::page(name, verdict, &tunings))] {
            let path = session.out.join(file);
            fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        }
        output::remark(&format!("Saved in {}", session.out.display()));
        output::remark(&format!("Plot: {}", session.out.join(PAGE).display()));
        error.map_or(Ok(verdict), Err)
    }

    fn scenario_at(&self, range: &Range, value: f64) -> Result<Scenario> {
        let selection = self.selection.and(range.setting(value));
        match <[Scenario; 1]>::try_from(selection.scenarios(std::slice::from_ref(&self.target))?) {
            Ok([scenario]) => Ok(scenario),
            Err(_) => bail!(BadInput(format!(
                "{} has several scenarios. Name one of them",
                self.target.display()
            ))),
        }
    }
}

/// Each variant at both ends of the range, unless the key has no effect on it.
fn differing<'a>([low, high]: &'a [Scenario; 2], range: &Range) -> Result<Vec<[&'a Variant; 2]>> {
    let pairs = low.variants.iter().zip(&high.variants).map(<[_; 2]>::from);
    let (same, differing): (Vec<_>, Vec<_>) = pairs.partition(|[low, high]| low == high);
    if differing.is_empty() {
        bail!(BadInput(format!(
            "`{}` changes nothing in these variants. Tune a key that they use",
            range.key
        )));
    }
    for [variant, _] in same {
        output::remark(&format!(
            "The variant {} is left out: `{}` has no effect on it.",
            variant.name, range.key
        ));
    }
    Ok(differing)
}

impl Session<'_> {
    /// Returns why it ended early, if it did.
    async fn search(
        &self,
        tuner: &mut Tuner,
        (index, name): (usize, &str),
        deadline: Instant,
    ) -> Result<Option<Stop>> {
        let (parent, began) = (PathBuf::from(saved::slug(index, name)), Instant::now());
        // The least that a trial was seen to take beyond its load, to start and to drain.
        let mut overhead: Option<Duration> = None;
        for number in 0.. {
            let Some(plan) = tuner.plan().map_err(BadInput::error)? else { break };
            let load: Duration = plan.variants.iter().map(|one| one.warmup + one.duration).sum();
            let started = Instant::now();
            if started + load + overhead.unwrap_or_default() > deadline {
                return Ok(Some(Stop::Budget));
            }
            let folder = parent.join(saved::slug(number, &plan.setting));
            let results = self.run(&plan, &folder).await;
            let Some(results) = results
                .with_context(|| format!("cannot try {} in the variant {name}", plan.setting))?
            else {
                return Ok(Some(Stop::Interrupted));
            };
            let extra = started.elapsed().saturating_sub(load);
            overhead = Some(overhead.map_or(extra, |least| least.min(extra)));
            let verdict = tuner.record(&plan, results, folder).verdict;
            let (trial, seconds) = (number + 1, began.elapsed().as_secs());
            output::remark(&format!(
                "{name}: trial {trial}, after {seconds} s: {}: {verdict}",
                plan.setting
            ));
        }
        Ok(None)
    }

    /// Runs a trial into a folder of its own. Returns nothing if it was interrupted.
    async fn run(&self, plan: &Plan, folder: &Path) -> Result<Option<Vec<VariantResult>>> {
        if self.runner.interrupt.is_raised() {
            return Ok(None);
        }
        let (name, variants) = (self.scenario.name.clone(), plan.variants.clone());
        let scenarios = [Scenario { name, description: plan.setting.clone(), variants }];
        let folder = RunFolder::create(
            Some(&self.out.join(folder)),
            &scenarios,
            Pacing::new(&scenarios, 1, 1),
        )?;
        let watch = |scenario: &Scenario, variant: &Variant| {
            let mut outputs = LiveOutputs(Vec::new());
            // Elsewhere it would print a verdict that the trial's own may overrule.
            if io::stderr().is_terminal() {
                outputs.0.push(Box::new(Progress::new(scenario, variant)));
            }
            outputs
        };
        let run::Outcome { mut result, error } =
            run::run(&self.runner, &scenarios, &folder, watch).await;
        folder.save(&result)?;
        match error {
            _ if self.runner.interrupt.is_raised() => Ok(None),
            Some(error) => Err(error),
            None => Ok(Some(result.scenarios.remove(0).variants)),
        }
    }
}
