//! The flags that pick and change variants, for every command that runs them.

use std::path::PathBuf;

use anyhow::{Result, bail};
use lockstorm_model::scenario::{Override, Scenario};
use lockstorm_saved::scenario_file;
use lockstorm_system::BadInput;

use crate::catalogue;

#[derive(Clone, clap::Args)]
pub struct Selection {
    /// Override a key in every variant, such as lock.ttl=5s
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Override>,
    /// Run only this variant
    #[arg(long, value_name = "NAME")]
    variant: Vec<String>,
    /// Draw the schedule from this seed. It does not fix the interleaving
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    seed: Option<u64>,
}

impl Selection {
    /// With one more `--set`, after the others.
    pub fn and(&self, setting: Override) -> Self {
        Self { set: [&self.set[..], &[setting]].concat(), ..self.clone() }
    }

    pub fn scenarios(&self, targets: &[PathBuf]) -> Result<Vec<Scenario>> {
        let mut scenarios = Vec::new();
        for target in targets {
            for source in catalogue::find(target)? {
                scenarios.push(scenario_file::parse(&source, &self.set)?);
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
