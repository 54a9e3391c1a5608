//! The commands around an app's run: `before` and `verify`.

use std::fs::File;
use std::io::Read;

use anyhow::{Result, anyhow, bail};
use lockstorm_model::scenario::format_duration;
use lockstorm_system::secret;
use tokio::time::timeout;

use crate::Testbed;
use crate::tree::Tree;

const VERIFY: &str = "verify";
const OUTPUT_LIMIT_BYTES: u64 = 1 << 20;
const FIRST_LINES: usize = 15;
const LAST_LINES: usize = 5;
const LINE_LIMIT_CHARACTERS: usize = 500;

pub struct Verification {
    pub is_right: bool,
    pub output: String,
}

impl Testbed {
    /// What it leaves in the background, such as a database, runs for as long as the testbed.
    pub async fn run_before(&self) -> Result<()> {
        let Some(words) = &self.app().before else { return Ok(()) };
        match self.run_command(words, "before").await? {
            (0, tree) => {
                self.background.replace(Some(tree));
                Ok(())
            }
            (status, tree) => {
                bail!("`app.before` exited with status {status}.{}", tree.log_tail())
            }
        }
    }

    /// Nothing, if the app has no `verify`. An error says why it gave no verdict.
    pub async fn run_verify(&self) -> Result<Option<Verification>> {
        let Some(words) = &self.app().verify else { return Ok(None) };
        let (status, tree) = self.run_command(words, VERIFY).await?;
        if status > 1 {
            bail!(
                "`app.verify` exited with status {status}, which is neither 0 (right) nor 1 (wrong).{}",
                tree.log_tail()
            );
        }
        let mut output = Vec::new();
        File::open(self.log_of(VERIFY))?.take(OUTPUT_LIMIT_BYTES).read_to_end(&mut output)?;
        Ok(Some(Verification { is_right: status == 0, output: abridged(&secret::hide(output)) }))
    }

    async fn run_command(&self, words: &[String], name: &str) -> Result<(i32, Tree)> {
        let (tree, limit) =
            (self.spawn(words, &self.values_of_commands()?, name)?, self.app().timeout);
        let status = timeout(limit, tree.exited()).await.map_err(|_| {
            anyhow!(
                "`app.{name}` did not end within `app.timeout`, {}, and was killed.{}",
                format_duration(limit),
                tree.log_tail()
            )
        })?;
        Ok((status, tree))
    }
}

/// A list starts with its findings, and a summary or a traceback ends with them.
fn abridged(output: &str) -> String {
    let output = console::strip_ansi_codes(output)
        .replace(|each: char| each.is_control() && each != '\n', " ");
    let lines = output.lines().map(str::trim_end).filter(|line| !line.is_empty());
    let mut lines = Vec::from_iter(
        lines.map(|line| String::from_iter(line.chars().take(LINE_LIMIT_CHARACTERS))),
    );
    let left_out = lines.len().saturating_sub(FIRST_LINES + LAST_LINES);
    if left_out > 1 {
        lines.splice(
            FIRST_LINES..FIRST_LINES + left_out,
            [format!("({left_out} more lines are in {VERIFY}.log)")],
        );
    }
    lines.join("\n")
}
