//! `lockstorm init`: writes a commented scenario to start from.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::Result;
use lockstorm_model::scenario::{APP_STARTER, STARTER};
use lockstorm_system::BadInput;

use super::output;

const DEFAULT_NAME: &str = "scenario.toml";

#[derive(clap::Args)]
pub struct Arguments {
    /// The file to write, or a folder to write scenario.toml in. It is never overwritten
    #[arg(default_value = DEFAULT_NAME, value_name = "FILE")]
    path: PathBuf,
    /// Write one that tests your own service, and not a lock library
    #[arg(long)]
    app: bool,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let is_folder = self.path.is_dir() || self.path.to_string_lossy().ends_with('/');
        let path = if is_folder { self.path.join(DEFAULT_NAME) } else { self.path };
        let name = path.display();
        let unwritable = |error| BadInput::error(format!("cannot write {name}: {error}"));
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(unwritable)?;
        let mut file = File::create_new(&path).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => BadInput::error(format!(
                "{name} exists already, and is left as it is. Name another: lockstorm init FILE"
            )),
            _ => unwritable(error),
        })?;
        let (starter, next) =
            if self.app { (APP_STARTER, "Fill in [app], then run") } else { (STARTER, "Run") };
        file.write_all(starter.as_bytes()).map_err(unwritable)?;
        output::remark(&format!("Wrote {name}. {next} it with: lockstorm run {name}"));
        Ok(())
    }
}
