//! The flags of `run` that make it one shard of several, and what they do before and after the run.

use std::time::Duration;

use anyhow::{Result, bail};
use clap::builder::NonEmptyStringValueParser;
use lockstorm_model::history::Shard;
use lockstorm_model::result::Verdict;
use lockstorm_model::scenario::{Scenario, parse_duration};
use lockstorm_runner::Runner;
use lockstorm_saved::{PlannedShard, RunFolder};
use lockstorm_shards::{Coordinator, Disconnected, Fingerprint, JoinOptions};
use lockstorm_system::Interrupt;
use lockstorm_testbed::{self as testbed};

use super::output;

#[derive(clap::Args)]
#[group(id = "sharding")]
pub struct Flags {
    /// Run part I, from 0, of a load that N processes share on one Redis. `check` gives their verdict
    #[arg(long, value_name = "I/N", requires = "redis", conflicts_with_all = ["jobs", "junit", "baseline"])]
    shard: Option<Shard>,
    /// The name by which the shards find each other. Runs that may start together need one each
    #[arg(long, value_name = "NAME", default_value = "default", requires = "shard", value_parser = NonEmptyStringValueParser::new())]
    run_id: String,
    /// How long to wait for the other shards to arrive
    #[arg(long, value_name = "DURATION", default_value = "120s", requires = "shard", value_parser = parse_duration)]
    shard_wait: Duration,
}

impl Flags {
    /// Refuses what cannot be divided.
    pub fn admit(&self, scenarios: &mut [Scenario]) -> Result<()> {
        testbed::admit(scenarios, |variant| lockstorm_model::shards::refusal(self.shard?, variant))
    }

    pub fn planned(&self) -> Option<PlannedShard> {
        Some(PlannedShard { shard: self.shard?, run_id: self.run_id.clone() })
    }

    /// Returns once all shards have arrived, or at once if the run has none.
    pub async fn meet(
        &self,
        runner: &mut Runner,
        scenarios: &[Scenario],
        folder: &RunFolder,
    ) -> Result<()> {
        let Some(shard) = self.shard else { return Ok(()) };
        let variants = scenarios.iter().flat_map(|scenario| &scenario.variants);
        let options = JoinOptions {
            shard,
            run_id: self.run_id.clone(),
            fingerprint: Fingerprint::of(scenarios, folder.plan().repetitions()),
            patience: self.shard_wait,
            longest_turn: variants
                .map(|one| one.warmup + one.duration + one.drain)
                .max()
                .unwrap_or_default(),
        };
        output::remark(&format!(
            "Shard {shard} of the run `{}` waits for the others.",
            self.run_id
        ));
        runner.coordinator = tokio::select! {
            joined = Coordinator::join(&runner.environment, options) => joined?,
            () = runner.interrupt.raised() => bail!(Disconnected("interrupted before the shards had met".into())),
        };
        Ok(())
    }
}

/// A shard's status says whether it did its part. Were it to fail on a finding, a scheduler would
/// end the other shards, and the evidence with them.
pub fn conclude(error: Option<anyhow::Error>, interrupt: &Interrupt) -> Result<Verdict> {
    match error {
        Some(error) if error.is::<Disconnected>() => {
            output::complain(&error);
            Ok(Verdict::Inconclusive)
        }
        Some(error) => Err(error),
        None if interrupt.is_raised() => Ok(Verdict::Inconclusive),
        None => {
            output::remark(
                "This shard has done its part. The run's verdict is `lockstorm check`'s.",
            );
            Ok(Verdict::Pass)
        }
    }
}
