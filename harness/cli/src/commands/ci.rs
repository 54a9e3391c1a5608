//! What a command leaves for a CI system: a JUnit file, and GitHub's step summary.

use std::env;
use std::fs::{self, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail};
use lockstorm_model::compare::RunComparison;
use lockstorm_model::result::ScenarioResult;
use lockstorm_output::junit;
use lockstorm_system::BadInput;

use super::output;

/// GitHub drops a step's whole summary if it is over 1 MiB.
const SUMMARY_LIMIT_BYTES: usize = 1_000_000;
const SUMMARY_CUT: &str = "\n\nThe rest is too long to show here.";

#[derive(clap::Args)]
pub struct Junit {
    /// Write a JUnit XML report to this file
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Junit {
    /// Empties the file, so that a bad path shows at once and a killed run leaves no earlier pass.
    /// One inside `out` is left alone, since that folder must start empty.
    pub fn reserve(&self, out: Option<&Path>) -> Result<()> {
        let Some(file) = &self.junit else { return Ok(()) };
        // `--junit logs/*` would otherwise empty the first input.
        if has_other_than_xml(file) {
            bail!(BadInput(format!(
                "--junit would overwrite {}, which is not an XML report. Give it a file of its own, \
                 as in --junit junit.xml",
                file.display()
            )));
        }
        let reserve = || match out {
            Some(out) if path::absolute(file)?.starts_with(path::absolute(out)?) => Ok(()),
            _ => write(file, ""),
        };
        reserve().map_err(|error| {
            BadInput::error(format!(
                "cannot write {}: {error}. Choose another file with --junit",
                file.display()
            ))
        })
    }

    pub fn write(
        &self,
        scenarios: &[ScenarioResult],
        compared: Option<&RunComparison>,
    ) -> Result<()> {
        let Some(file) = &self.junit else { return Ok(()) };
        write(file, &junit::render(scenarios, compared)?)
            .with_context(|| format!("cannot write {}", file.display()))
    }
}

fn has_other_than_xml(file: &Path) -> bool {
    let mut start = [0];
    let has_start = file.is_file()
        && fs::File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    has_start && start != *b"<"
}

/// Nobody asked for the summary, so a failure to write it does not change the verdict.
pub fn append_step_summary(markdown: &str) {
    let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else {
        return;
    };
    let append = || {
        let mut file = OpenOptions::new().create(true).append(true).open(&path)?;
        let room = SUMMARY_LIMIT_BYTES.saturating_sub(file.metadata()?.len() as usize);
        writeln!(file, "{}", cut(markdown, room))
    };
    if let Err(error) = append() {
        output::remark(&format!(
            "warning: cannot write the step summary, {}: {error}",
            path.display()
        ));
    }
}

/// Between blocks, so that what is left is whole.
fn cut(markdown: &str, room_bytes: usize) -> String {
    if markdown.len() <= room_bytes {
        return markdown.into();
    }
    let ends = markdown.match_indices("\n\n").map(|(end, _)| end);
    let end = ends.take_while(|&end| end <= room_bytes).last().unwrap_or(0);
    format!("{}{SUMMARY_CUT}", &markdown[..end])
}

fn write(file: &Path, text: &str) -> io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(file, text)
}

#[cfg(test)]
mod tests {
    use super::{SUMMARY_CUT, cut};

    #[test]
    fn a_summary_that_is_too_long_is_cut_between_blocks() {
        assert_eq!(cut("one\n\ntwo\n\nthrée", 14), format!("one\n\ntwo{SUMMARY_CUT}"));
        assert_eq!(cut("one\n\ntwo", 14), "one\n\ntwo");
    }
}
