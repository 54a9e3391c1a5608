//! `lockstorm report`: renders a saved run again, from its histories.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use lockstorm_output::{report, terminal};
use lockstorm_saved::{RunFolder, shards};

use super::{compare, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder of a run, whole or cut short, or the one that holds its shards' folders
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let fleet = shards::within(&self.folder)?.shards;
        let scratch = (!fleet.is_empty()).then(tempfile::tempdir).transpose()?;
        let folder = match &scratch {
            Some(scratch) => shards::merge(&fleet, scratch.path())?,
            None => RunFolder::open(&self.folder)?,
        };
        let mut path = report::judge_and_write(&folder, |result| {
            compare::attach(lockstorm_saved::comparison(folder.path())?, result);
            Ok(())
        })?;
        if scratch.is_some() {
            let kept = self.folder.join(report::FILE);
            fs::copy(&path, &kept).with_context(|| format!("cannot write {}", kept.display()))?;
            path = kept;
        }
        output::print(&terminal::plain(&format!("{}\n", path.display())))
    }
}
