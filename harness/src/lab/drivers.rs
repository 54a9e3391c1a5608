//! Finds the program behind each driver.

use anyhow::{Context, Result};
use lockstorm_model::scenario::Driver;

use crate::{peers, worker};

/// The program and its arguments.
pub fn command(driver: &Driver) -> Result<Vec<String>> {
    match driver {
        Driver::Command(command) => Ok(command.clone()),
        Driver::BuiltIn { name, .. } if worker::NAMES.contains(&name.as_str()) => {
            let program = std::env::current_exe()?;
            let program = program.to_str().context("the path of lockstorm is not UTF-8")?;
            Ok(vec![program.into(), "worker".into(), name.clone()])
        }
        Driver::BuiltIn { name, version } => peers::command(name, version.as_deref()),
    }
}
