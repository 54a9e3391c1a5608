//! `lockstorm report`: renders a saved run again, from its histories.

use std::path::PathBuf;

use anyhow::Result;
use lockstorm_model::result::RunResult;

use super::{compare, output};
use crate::export::{report, terminal};
use crate::saved::RunFolder;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder of a run, whole or cut short
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let folder = RunFolder::open(&self.folder)?;
        // The histories cannot tell how the run compared with its baseline.
        let comparison = folder.saved_result()?.and_then(|saved| saved.comparison);
        let mut result = RunResult::new(folder.judge()?);
        compare::attach(comparison, &mut result);
        let path = report::write(&folder, &result)?;
        output::print(&terminal::plain(&format!("{}\n", path.display())))
    }
}
