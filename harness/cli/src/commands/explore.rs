//! `lockstorm explore`: searches for the faults that break a lock, and writes them as scenarios.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::builder::PossibleValuesParser;
use indicatif::{ProgressBar, ProgressStyle};
use lockstorm_model::explore::{Bounds, KINDS, Options, explore};
use lockstorm_model::history::FORMAT;
use lockstorm_model::limits;
use lockstorm_model::result::Verdict;
use lockstorm_model::scenario::{Scenario, Variant, format_duration, parse_duration};
use lockstorm_output::terminal;
use lockstorm_runner::{JOBS_LIMIT, Runner};
use lockstorm_saved as saved;
use lockstorm_system::{BadInput, runtime};
use lockstorm_testbed::ServerFlags;
use serde_json::json;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::gating::from_one_to;
use super::output;
use super::selection::Selection;
use crate::explore::report::{Folders, Report};
use crate::explore::{Probe, ServerTrials, probe, probe_app};

const REPORT: &str = "exploration.json";
/// The folder of an app's first run.
const NO_FAULTS: &str = "no-faults";
/// Drivers that take longer than this to start keep a core busy for much of a trial.
const QUICK_START: Duration = Duration::from_millis(700);
const JOBS_PER_CORE: usize = 3;
const MOST_JOBS_BY_DEFAULT: usize = 16;

#[derive(clap::Args)]
pub struct Arguments {
    /// A scenario file or a built-in name. Its lock or app, and its servers, are explored
    target: PathBuf,
    #[command(flatten)]
    selection: Selection,
    /// How long to search and shrink, shared among the variants
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = between(Duration::from_secs(1), limits::DURATION))]
    budget: Duration,
    /// Write the findings in this new or empty folder [default: a new one in lockstorm-runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Try only these kinds of fault [default: all]
    #[arg(long, value_name = "KIND", value_delimiter = ',', ignore_case = true, value_parser = kinds())]
    faults: Vec<String>,
    /// Leave these kinds out
    #[arg(long, value_name = "KIND", value_delimiter = ',', ignore_case = true, value_parser = kinds(), hide_possible_values = true)]
    without: Vec<String>,
    /// Strike only workers and their links, never a server
    #[arg(long)]
    spare_servers: bool,
    /// Count as a finding what every lease lock does, too
    #[arg(long)]
    strict: bool,
    /// Stop at the first finding that reproduces reliably
    #[arg(long)]
    first: bool,
    /// The lock's ttl in trials. Holds and faults are scaled to it. An app keeps its own
    #[arg(long, value_name = "DURATION", default_value = "600ms", value_parser = between(Duration::from_millis(300), Duration::from_secs(30)))]
    ttl: Duration,
    /// Run this many trials at once [default: three a core, or one for a driver that is slow to start]
    #[arg(long, value_name = "N", value_parser = from_one_to(JOBS_LIMIT))]
    jobs: Option<usize>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// The server program [default: redis-server or valkey-server on PATH]
    #[arg(long, value_name = "BIN")]
    redis_server: Option<PathBuf>,
}

/// What the explorations of a scenario's variants share.
struct Session {
    runtime: Runtime,
    scenario: Scenario,
    runner: Runner,
    out: PathBuf,
}

impl Arguments {
    pub fn execute(self) -> Result<Verdict> {
        let mut scenarios = self.selection.scenarios(std::slice::from_ref(&self.target))?;
        if scenarios.len() > 1 {
            bail!(BadInput(format!(
                "{} has several scenarios. Name one of them",
                self.target.display()
            )));
        }
        if self.kinds().is_empty() {
            bail!(BadInput("--without leaves no kind of fault to try".into()));
        }
        for variant in scenarios[0].variants.iter_mut().filter(|variant| !variant.faults.is_empty())
        {
            output::remark(&format!(
                "The faults of variant {} are left out: explore draws its own.",
                variant.name
            ));
            variant.faults.clear();
        }
        let mut apps = scenarios[0].variants.iter().filter_map(|variant| variant.app.as_ref());
        if !self.strict && apps.any(|app| app.verify.is_none()) {
            bail!(BadInput("with no `app.verify`, nothing could count as a flaw. Add one, or pass --strict to count a lost lease".into()));
        }
        let runtime = runtime()?;
        let environment = runtime
            .block_on(ServerFlags::private(self.redis_server.clone()).prepare(&mut scenarios))?;
        let runner = runtime.block_on(async { Runner::new(environment) })?;
        let session = Session {
            runtime,
            scenario: scenarios.remove(0),
            runner,
            out: saved::create_empty(self.out.as_deref())?,
        };
        let out = &session.out;

        let (mut reports, end) = (Vec::new(), Instant::now() + self.budget);
        let variants = &session.scenario.variants;
        for (index, variant) in
            variants.iter().enumerate().take_while(|_| !session.runner.interrupt.is_raised())
        {
            let share =
                end.saturating_duration_since(Instant::now()) / (variants.len() - index) as u32;
            let out = if variants.len() > 1 {
                out.join(saved::slug(index, &variant.name))
            } else {
                out.clone()
            };
            let report = self.explore(&session, variant, share, &out).with_context(|| {
                format!("cannot explore {}, variant {}", session.scenario.name, variant.name)
            })?;
            if !self.json {
                output::print(&terminal::plain(&(report.lines().join("\n") + "\n\n")))?;
            }
            reports.push(report);
        }

        let mut verdict = Verdict::worst(reports.iter().map(|report| report.verdict));
        let interrupted = session.runner.interrupt.is_raised();
        if interrupted {
            output::remark("The search was interrupted, so it cannot pass.");
            verdict = verdict.max(Verdict::Inconclusive);
        }
        let name = &session.scenario.name;
        let whole = json!({"format": FORMAT, "verdict": verdict, "scenario": name, "interrupted": interrupted, "variants": reports});
        let (whole, path) = (format!("{whole:#}\n"), out.join(REPORT));
        fs::write(&path, &whole).with_context(|| format!("cannot write {}", path.display()))?;
        output::print(&if self.json { whole } else { terminal::verdict_line(verdict) })?;
        output::remark(&format!("Saved in {}", out.display()));
        Ok(verdict)
    }

    fn explore(
        &self,
        session: &Session,
        variant: &Variant,
        budget: Duration,
        out: &Path,
    ) -> Result<Report> {
        let Session { runtime, scenario, runner, out: whole } = session;
        let deadline = Instant::now() + budget;
        let trials = TempDir::with_prefix_in("trials-", whole)
            .map_err(|error| saved::unusable(whole, error))?;
        let Probe { polls, mut impossible, start_up, expiry } = match variant.app {
            Some(_) => {
                runtime.block_on(probe_app(scenario, variant, runner, &out.join(NO_FAULTS)))?
            }
            None => runtime.block_on(probe(variant, &runner.environment, trials.path()))?,
        };
        let mut kinds = self.kinds();
        impossible.retain(|kind, _| kinds.remove(kind));
        if let Some((kind, why)) = impossible.first_key_value().filter(|_| !self.faults.is_empty())
        {
            bail!(BadInput(format!("cannot try {kind}: {why}")));
        }
        let (mut base, mut ttl) =
            (variant.clone(), Duration::from_millis(self.ttl.as_millis() as u64));
        if let Some((app, expiry)) = variant.app.as_ref().zip(expiry) {
            // A fault must outlast the wait for a redelivery too, or nobody takes the lock over.
            ttl = expiry.ttl().max(app.redeliver_after.unwrap_or_default());
            base.lock.expiry = expiry;
            output::remark(&format!(
                "The app's lease is {}. Each trial takes over three times {}.",
                format_duration(expiry.ttl()),
                format_duration(ttl)
            ));
        }
        let options = Options {
            base,
            bounds: Bounds { kinds, spares_servers: self.spare_servers, ttl, polls },
            seed: variant.seed,
            is_strict: self.strict,
            stops_at_first: self.first,
        };
        let style = ProgressStyle::with_template("{spinner} {elapsed} {pos} trials, {msg}")?;
        let mut trial_runner = ServerTrials {
            runtime,
            scenario,
            runner,
            trials: trials.path(),
            jobs: self.jobs.unwrap_or_else(|| default_jobs(start_up)),
            deadline,
            progress: ProgressBar::new_spinner().with_style(style),
            remark: output::remark,
            is_strict: self.strict,
        };
        let exploration = explore(&options, &mut trial_runner);
        trial_runner.progress.finish_and_clear();
        let name = format!("{}, {}", scenario.name, variant.name);
        Report::save(name, exploration, impossible, &Folders { trials: trials.path(), out })
    }

    fn kinds(&self) -> BTreeSet<&'static str> {
        let names =
            |list: &[String], kind: &str| list.iter().any(|name| name.eq_ignore_ascii_case(kind));
        let is_in = |kind: &&str| {
            (self.faults.is_empty() || names(&self.faults, kind)) && !names(&self.without, kind)
        };
        KINDS.iter().copied().filter(is_in).collect()
    }
}

fn default_jobs(start_up: Duration) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    (cores * if start_up < QUICK_START { JOBS_PER_CORE } else { 1 }).min(MOST_JOBS_BY_DEFAULT)
}

fn kinds() -> PossibleValuesParser {
    PossibleValuesParser::new(KINDS.iter().copied())
}

pub fn between(
    least: Duration,
    most: Duration,
) -> impl Fn(&str) -> Result<Duration, String> + Clone {
    move |text| {
        let duration = parse_duration(text)?;
        let [from, to] = [least, most].map(format_duration);
        (least..=most)
            .contains(&duration)
            .then_some(duration)
            .ok_or_else(|| format!("it must be from {from} to {to}"))
    }
}
