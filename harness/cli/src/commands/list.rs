//! `lockstorm list`: the built-in scenarios.

use std::path::PathBuf;

use anyhow::Result;
use lockstorm_saved::scenario_file;

use super::output;
use crate::catalogue;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print this scenario's file, to read it or to start from it
    name: Option<PathBuf>,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        if let Some(name) = self.name {
            return catalogue::find(&name)?
                .iter()
                .try_for_each(|source| output::print(&source.text));
        }
        let sources = catalogue::built_in();
        let width = sources.iter().map(|source| source.label.len()).max().unwrap_or(0);
        sources.iter().try_for_each(|source| {
            output::print(&format!(
                "{:width$}  {}\n",
                source.label,
                scenario_file::parse(source, &[])?.description
            ))
        })
    }
}
