//! `lockstorm run`: reads every scenario and finds every program before anything starts.

use std::path::PathBuf;

use anyhow::Result;
use lockstorm_model::live::LiveOutputs;
use lockstorm_model::result::Verdict;
use lockstorm_model::scenario::{Scenario, Variant};
use lockstorm_output::metrics::{self, Metrics};
use lockstorm_output::progress::Progress;
use lockstorm_output::report;
use lockstorm_runner::{self as run, Runner};
use lockstorm_saved::{self as saved, RunFolder};
use lockstorm_testbed as testbed;

use super::selection::Selection;
use super::{gating, output, sharding};

#[derive(clap::Args)]
pub struct Arguments {
    /// Scenario files, folders of them, or built-in names
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    gating: gating::Flags,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Save the run in this new or empty folder [default: a new one in lockstorm-runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    servers: testbed::ServerFlags,
    #[command(flatten)]
    sharding: sharding::Flags,
    #[command(flatten)]
    metrics: metrics::Arguments,
}

impl Arguments {
    pub async fn execute(self) -> Result<Verdict> {
        self.gating.junit.reserve(self.out.as_deref())?;
        let mut scenarios = self.selection.scenarios(&self.targets)?;
        // A counter of commands that nothing fed would read as zero.
        if self.metrics.are_wanted() {
            scenarios.iter_mut().for_each(Scenario::proxy_all);
        }
        self.sharding.admit(&mut scenarios)?;
        let environment = self.servers.prepare(&mut scenarios).await?;
        let gating = self.gating.prepare(&scenarios)?;
        testbed::admit(&mut scenarios, |variant| testbed::drivers::refusal(variant))?;
        let name = saved::new_run_name();
        let metrics = Metrics::open(&self.metrics, &name, &scenarios, gating.pacing)?;
        let mut runner = Runner::new(environment)?;
        let interrupt = runner.interrupt.clone();
        let out = self.out.unwrap_or_else(|| saved::default_path(&name));
        let folder =
            RunFolder::create_for(self.sharding.planned(), Some(&out), &scenarios, gating.pacing)?;
        if let Err(error) = self.sharding.meet(&mut runner, &scenarios, &folder).await {
            return sharding::conclude(Some(error), &interrupt);
        }

        let watch = |scenario: &Scenario, variant: &Variant| {
            let mut outputs = LiveOutputs(vec![Box::new(Progress::new(scenario, variant))]);
            outputs.0.extend(metrics.meter(scenario, variant));
            outputs
        };
        metrics.begin(&interrupt).await;
        let run::Outcome { mut result, error } =
            run::run(&runner, &scenarios, &folder, watch).await;
        // A result that cannot be saved is still shown.
        let saved = gating.conclude(&mut result, &folder);
        let mut variants = result.scenarios.iter().flat_map(|scenario| &scenario.variants);
        if self.json || error.is_none() || variants.any(|variant| variant.setting.is_some()) {
            output::print_result(&result, self.json)?;
            if saved.is_ok() {
                output::remark(&format!("Saved in {}", folder.path().display()));
            }
        }
        metrics.end(&result, &interrupt).await;
        saved?;
        let reported = report::write(&folder, &result);
        if folder.plan().shard.is_some() {
            return sharding::conclude(error.or(reported.err()), &interrupt);
        }
        match error {
            // Its variant did not pass, and the verdict says more than a clean-up that was bound to fail.
            Some(error) if error.is::<run::ServerDown>() => output::complain(&error),
            Some(error) => return Err(error),
            None => {}
        }
        output::remark(&format!("Report: {}", reported?.display()));
        Ok(result.verdict)
    }
}
