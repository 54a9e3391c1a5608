//! `lockstorm check`: judges saved runs again, or a user's own log of holds.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use lockstorm_model::history::HistoryError;
use lockstorm_model::log::Log;
use lockstorm_model::result::{RunResult, ScenarioResult, Verdict};
use lockstorm_model::scenario::parse_duration;
use lockstorm_model::time::nanos;

use super::{ci, compare, output};
use crate::BadInput;
use crate::export::report;
use crate::saved::{self, RunFolder, shards};

#[derive(clap::Args)]
pub struct Arguments {
    /// Folders of runs or shards, history files, or logs with one JSON hold a line (- is standard input).
    /// All shards are judged together, and so are all logs
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// For logs from several hosts: the most that two of their clocks differ by
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    clock_skew: Option<Duration>,
    /// For shards: save the merged run and its report in this new or empty folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    junit: ci::Junit,
}

impl Arguments {
    pub fn execute(self) -> Result<Verdict> {
        let (runs, logs): (Vec<&PathBuf>, Vec<&PathBuf>) = self
            .paths
            .iter()
            .partition(|path| path.is_dir() || path.extension() == Some("zst".as_ref()));
        if logs.is_empty() && self.clock_skew.is_some() {
            bail!(BadInput(
                "--clock-skew is for logs: a saved run has one clock, and shards measure theirs"
                    .into()
            ));
        }
        self.junit.reserve(self.out.as_deref())?;
        let (mut scenarios, mut fleet) = (Vec::new(), Vec::new());
        for path in runs {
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
        // Before `--out` is refused, since a mistyped folder is taken for a log.
        let logged = (!logs.is_empty())
            .then(|| judge_logs(&logs, self.clock_skew.unwrap_or_default()))
            .transpose()?;
        if !fleet.is_empty() {
            scenarios.extend(judge_shards(&fleet, self.out.as_deref())?);
        } else if self.out.is_some() {
            bail!(BadInput(
                "--out is for shards, and none was given. For another run's report, use `lockstorm report`".into()
            ));
        }
        scenarios.extend(logged);
        let mut result = RunResult::new(scenarios);
        for folder in self.paths.iter().filter(|path| path.is_dir()) {
            compare::attach(saved::comparison(folder)?, &mut result);
        }
        self.junit.write(&result.scenarios, result.comparison.as_ref())?;
        output::print_result(&result, self.json)?;
        Ok(result.verdict)
    }
}

fn judge_shards(fleet: &[RunFolder], out: Option<&Path>) -> Result<Vec<ScenarioResult>> {
    let Some(out) = out else { return shards::merge(fleet, tempfile::tempdir()?.path())?.judge() };
    let merged = shards::merge(fleet, out)?;
    let result = RunResult::new(merged.judge()?);
    merged.save(&result)?;
    output::remark(&format!("Report: {}", report::write(&merged, &result)?.display()));
    Ok(result.scenarios)
}

fn judge_history(path: &Path) -> Result<ScenarioResult> {
    let (judge, ()) = saved::replay(path, |_| ())?;
    let header = judge.header();
    Ok(ScenarioResult::new(
        header.scenario.clone(),
        header.description.clone(),
        vec![judge.result()],
    ))
}

fn judge_logs(paths: &[&PathBuf], skew: Duration) -> Result<ScenarioResult> {
    let mut log = Log::default();
    for path in paths {
        let read = if path.as_os_str() == "-" {
            log.read(io::stdin().lock())
        } else {
            File::open(path)
                .map_err(HistoryError::from)
                .and_then(|file| log.read(BufReader::with_capacity(1 << 16, file)))
        };
        read.map_err(|error| saved::unreadable(path, error))?;
    }
    let name = match paths {
        [only] => only.display().to_string(),
        _ => format!("{} logs", paths.len()),
    };
    Ok(ScenarioResult::new(name, String::new(), vec![log.judge("holds".into(), nanos(skew))]))
}
