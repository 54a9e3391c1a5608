//! `lockstorm check`: judges saved runs again, a user's own log of holds, or a capture of traffic.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use lockstorm_model::result::{RunResult, ScenarioResult, Verdict};
use lockstorm_output::report;
use lockstorm_saved::{self as saved, RunFolder, shards, walk};
use lockstorm_system::BadInput;

use super::inputs::Inputs;
use super::{captures, ci, compare, logs, output, traffic};

#[derive(clap::Args)]
pub struct Arguments {
    /// Folders of runs or shards, history files, or your own logs: files or folders of JSON lines or
    /// CSV, plain or under gzip (- is standard input). Or the saved output of `redis-cli monitor`.
    /// All shards are judged together, and so are all logs and all captures
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// For shards, logs and captures: save the report in this new or empty folder [default for logs and captures: a new one in lockstorm-runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    junit: ci::Junit,
    #[command(flatten)]
    logs: logs::Flags,
    #[command(flatten)]
    traffic: traffic::Flags,
}

impl Arguments {
    pub fn execute(self) -> Result<Verdict> {
        let (runs, logs): (Vec<&PathBuf>, Vec<&PathBuf>) =
            self.paths.iter().partition(|path| is_saved(path));
        let mut inputs = Inputs::find(&logs)?;
        let are_captures = inputs.as_mut().map(Inputs::are_captures).transpose()?;
        if are_captures != Some(false) {
            self.logs.refuse_any()?;
        }
        if are_captures != Some(true) {
            self.traffic.refuse_any()?;
        }
        self.junit.reserve(self.out.as_deref())?;
        let (mut scenarios, mut fleet) = (Vec::new(), Vec::new());
        for &path in &runs {
            let found = shards::find(path)?;
            if !found.shards.is_empty() {
                fleet.extend(found.shards);
                for other in found.others {
                    output::remark(&format!(
                        "{} is not a shard, and is left out. Name it to judge it.",
                        other.path().display()
                    ));
                }
            } else if path.is_dir() {
                scenarios.extend(RunFolder::open(path)?.judge()?);
            } else {
                scenarios.push(judge_history(path)?);
            }
        }
        let out = self.out.as_deref().filter(|_| fleet.is_empty());
        let folder =
            out.map_or_else(|| saved::default_path(&saved::new_run_name()), Path::to_path_buf);
        let logged = match inputs {
            Some(inputs) if are_captures == Some(true) => {
                captures::judge(inputs, &self.traffic, &folder)?
            }
            Some(inputs) => report_log(self.logs.judge(inputs)?, &folder, out.is_some())?,
            None => Vec::new(),
        };
        if !fleet.is_empty() {
            scenarios.extend(judge_shards(&fleet, self.out.as_deref())?);
        } else if self.out.is_some() && logged.is_empty() {
            bail!(BadInput(
                "--out is for shards, logs and captures, and none was given. For another run's report, use `lockstorm report`".into()
            ));
        }
        scenarios.extend(logged);
        let mut result = RunResult::new(scenarios);
        for folder in runs.iter().filter(|path| path.is_dir()) {
            compare::attach(saved::comparison(folder)?, &mut result);
        }
        self.junit.write(&result.scenarios, result.comparison.as_ref())?;
        output::print_result(&result, self.json)?;
        Ok(result.verdict)
    }
}

/// Whether it is a history, or a folder with any part of a run in it. Everything else is a log.
fn is_saved(path: &Path) -> bool {
    if !path.is_dir() {
        return path.extension() == Some("zst".as_ref());
    }
    let is_of_run = |file: &PathBuf| file.ends_with(saved::HISTORY) || file.ends_with(walk::PLAN);
    path.join(walk::PLAN).exists() || walk::files(path).is_ok_and(|all| all.iter().any(is_of_run))
}

fn judge_shards(fleet: &[RunFolder], out: Option<&Path>) -> Result<Vec<ScenarioResult>> {
    let Some(out) = out else { return shards::merge(fleet, tempfile::tempdir()?.path())?.judge() };
    let merged = shards::merge(fleet, out)?;
    let result = RunResult::new(merged.judge()?);
    merged.save(&result)?;
    output::remark(&format!("Report: {}", report::write(&merged, &result)?.display()));
    Ok(result.scenarios)
}

/// A report that nobody asked for must not cost the verdict, as it would in a read-only folder.
fn report_log(
    log: ScenarioResult,
    folder: &Path,
    is_asked_for: bool,
) -> Result<Vec<ScenarioResult>> {
    let result = RunResult::new(vec![log]);
    let written = saved::create_empty(Some(folder))
        .and_then(|folder| report::write_without_charts(&folder, &result));
    match written {
        Ok(path) => output::remark(&format!("Report: {}", path.display())),
        Err(error) if is_asked_for => return Err(error),
        Err(error) => output::remark(&format!("warning: no report was written: {error:#}")),
    }
    Ok(result.scenarios)
}

fn judge_history(path: &Path) -> Result<ScenarioResult> {
    if let Some(judge) = saved::replay_traffic(path)? {
        let name = judge.header().scenario.clone();
        return Ok(ScenarioResult::new(name, String::new(), vec![judge.result()]));
    }
    let (judge, ()) = saved::replay(path, |_| ())?;
    let header = judge.header();
    Ok(ScenarioResult::new(
        header.scenario.clone(),
        header.description.clone(),
        vec![judge.result()],
    ))
}
