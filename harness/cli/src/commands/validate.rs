//! `lockstorm validate`: reads scenarios as `run` would, and starts nothing.

use std::path::PathBuf;

use anyhow::{Context, Result};
use lockstorm_model::scenario::{Override, Source};
use lockstorm_output::terminal::plain;
use lockstorm_saved::scenario_file;
use lockstorm_system::BadInput;
use lockstorm_testbed as testbed;

use super::output;
use crate::catalogue;

#[derive(clap::Args)]
pub struct Arguments {
    /// Scenario files, folders of them, or built-in names
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<PathBuf>,
    /// Override a key, as `run` does
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Override>,
}

impl Arguments {
    /// Goes on past a bad file, so that one call shows a mistake in each.
    pub fn execute(self) -> Result<()> {
        let mut mistakes = Vec::new();
        for target in &self.targets {
            match catalogue::find(target) {
                Ok(sources) => {
                    mistakes.extend(sources.iter().filter_map(|source| self.validate(source).err()))
                }
                Err(mistake) => mistakes.push(mistake),
            }
        }
        let Some(last) = mistakes.pop() else { return Ok(()) };
        mistakes.iter().for_each(output::complain);
        Err(BadInput::error(format!("{last:#}")))
    }

    fn validate(&self, source: &Source) -> Result<()> {
        let mut scenario = scenario_file::parse(source, &self.set)?;
        testbed::admit(std::slice::from_mut(&mut scenario), |variant| {
            testbed::drivers::refusal(variant)
        })
        .with_context(|| source.label.clone())?;
        let variants = match scenario.variants.len() {
            1 => "1 variant".into(),
            count => format!("{count} variants"),
        };
        output::print(&format!("{}: valid, {variants}\n", plain(&source.label)))
    }
}
