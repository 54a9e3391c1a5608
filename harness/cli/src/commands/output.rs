//! What commands print. Results go to standard output, and everything else to standard error.

use std::io::{self, Write};

use anyhow::{Context, Result};
use lockstorm_model::result::RunResult;
use lockstorm_output::terminal;
use lockstorm_system::secret;

/// A reader that has stopped reading, as `head` does, must not change the verdict.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

pub fn print_result(result: &RunResult, as_json: bool) -> Result<()> {
    print(&if as_json {
        serde_json::to_string_pretty(result)? + "\n"
    } else {
        terminal::render(result)
    })
}

pub fn remark(text: &str) {
    let _ = writeln!(io::stderr(), "{}", terminal::plain(text));
}

pub fn complain(error: &anyhow::Error) {
    let text = secret::hide(format!("{error:#}"));
    remark(&format!("error: {}", text.strip_prefix("error: ").unwrap_or(&text)));
}
