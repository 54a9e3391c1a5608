//! `lockstorm run`: reads every scenario and finds every program before anything starts.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use lockstorm_model::result::Verdict;
use lockstorm_model::scenario::{Override, Scenario, Variant};

use super::{gating, output};
use crate::export::metrics::{self, Metrics};
use crate::export::progress::Progress;
use crate::export::report;
use crate::lab;
use crate::run::{self, Interrupt};
use crate::saved::{self, RunFolder};
use crate::stage::Watchers;
use crate::{BadInput, catalogue};

#[derive(clap::Args)]
pub struct Arguments {
    /// Scenario files, folders of them, or built-in names
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<PathBuf>,
    /// Override a key in every variant, such as lock.ttl=5s
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Override>,
    /// Run only this variant
    #[arg(long, value_name = "NAME")]
    variant: Vec<String>,
    /// Draw the jobs from this seed. It fixes the schedule, not the interleaving
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    seed: Option<u64>,
    #[command(flatten)]
    gating: gating::Flags,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Save the run in this new or empty folder [default: a new one in lockstorm-runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    servers: lab::Choices,
    #[command(flatten)]
    metrics: metrics::Arguments,
}

impl Arguments {
    pub async fn execute(self) -> Result<Verdict> {
        let mut scenarios = self.scenarios()?;
        // A counter of commands that nothing fed would read as zero.
        if self.metrics.are_wanted() {
            scenarios.iter_mut().for_each(Scenario::proxy_all);
        }
        let equipment = self.servers.equip(&mut scenarios).await?;
        let gating = self.gating.prepare(&scenarios, self.out.as_deref())?;
        let name = saved::new_run_name();
        let metrics = Metrics::open(&self.metrics, &name, &scenarios, gating.pacing)?;
        let interrupt = Interrupt::listen()?;
        let out = self.out.unwrap_or_else(|| saved::default_path(&name));
        let folder = RunFolder::create(Some(&out), &scenarios, gating.pacing)?;

        let watch = |scenario: &Scenario, variant: &Variant| {
            let mut watchers = Watchers(vec![Box::new(Progress::new(scenario, variant))]);
            watchers.0.extend(metrics.watch(scenario, variant));
            watchers
        };
        metrics.begin(&interrupt).await;
        let run::Outcome { result, error } =
            run::run(&scenarios, &Arc::new(equipment), &folder, &interrupt, watch).await;
        let result = gating.conclude(result, &folder)?;
        let mut variants = result.scenarios.iter().flat_map(|scenario| &scenario.variants);
        if self.json || error.is_none() || variants.any(|variant| variant.setting.is_some()) {
            output::print_result(&result, self.json)?;
            output::remark(&format!("Saved in {}", folder.path().display()));
        }
        metrics.end(&result, &interrupt).await;
        let reported = report::write(&folder, &result);
        error.map_or(Ok(()), Err)?;
        output::remark(&format!("Report: {}", reported?.display()));
        Ok(result.verdict)
    }

    fn scenarios(&self) -> Result<Vec<Scenario>> {
        let mut scenarios = Vec::new();
        for target in &self.targets {
            for source in catalogue::find(target)? {
                scenarios.push(catalogue::parse(&source, &self.set)?);
            }
        }
        let names: Vec<&str> = scenarios
            .iter()
            .flat_map(|scenario| &scenario.variants)
            .map(|variant| variant.name.as_str())
            .collect();
        if let Some(unknown) = self.variant.iter().find(|name| !names.contains(&name.as_str())) {
            bail!(BadInput(format!(
                "there is no variant `{unknown}`. The variants are:\n    {}",
                names.join("\n    ")
            )));
        }
        for scenario in &mut scenarios {
            scenario
                .variants
                .retain(|variant| self.variant.is_empty() || self.variant.contains(&variant.name));
            scenario
                .variants
                .iter_mut()
                .for_each(|variant| variant.seed = self.seed.unwrap_or(variant.seed));
        }
        scenarios.retain(|scenario| !scenario.variants.is_empty());
        Ok(scenarios)
    }
}
