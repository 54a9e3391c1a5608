//! What `watch` and `check` share for a server's traffic: its flags, and what is written at its end.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use lockstorm_model::result::RunResult;
use lockstorm_model::traffic::scenario_of;
use lockstorm_output::report;
use lockstorm_saved::RunFolder;
use lockstorm_system::BadInput;

use super::output;

#[derive(clap::Args)]
#[group(id = "traffic")]
#[command(next_help_heading = "For a server's traffic")]
pub struct Flags {
    /// Follow only the keys that match this pattern, in which * is any text and ? any character
    #[arg(long, value_name = "GLOB")]
    pub keys: Vec<String>,
    /// Write a scenario with the rate, keys, hold times and ttl that were seen to this new file
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
}

impl Flags {
    /// Without a capture, a flag would be ignored in silence.
    pub fn refuse_any(&self) -> Result<()> {
        let given = [("--keys", !self.keys.is_empty()), ("--scenario", self.scenario.is_some())];
        match given.iter().find(|(_, is_given)| *is_given) {
            Some((flag, _)) => {
                bail!(BadInput(format!("{flag} is for captures, and none was given")))
            }
            None => Ok(()),
        }
    }

    /// Finds a mistake before a long watch, and not after it.
    pub fn vet(&self) -> Result<()> {
        if self.keys.iter().any(|glob| glob.is_empty() || glob.contains('[')) {
            bail!(BadInput(
                "--keys takes a pattern with * and ?, such as 'order:*'. Write ? for a [, and \
                 give --keys again for another pattern"
                    .into()
            ));
        }
        let Some(path) = &self.scenario else { return Ok(()) };
        File::create_new(path).and_then(|_| std::fs::remove_file(path)).map_err(|error| {
            let path = path.display();
            BadInput::error(format!("cannot write {path}: {error}. Give --scenario a new file"))
        })
    }

    /// Writes the report, and the scenario if one is wanted.
    pub fn conclude(&self, folder: &RunFolder, result: &RunResult) -> Result<()> {
        output::remark(&format!("Report: {}", report::write(folder, result)?.display()));
        let Some(path) = &self.scenario else { return Ok(()) };
        let Some(text) = scenario_of(&result.scenarios[0].variants[0]) else {
            output::remark(
                "No scenario was written, since no lock was seen from grant to release.",
            );
            return Ok(());
        };
        let written = File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        output::remark(&format!("Scenario: {}", path.display()));
        Ok(())
    }
}
