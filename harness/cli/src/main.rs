//! The `lockstorm` command. Only this file knows exit statuses.

use std::process::ExitCode;

use clap::Parser;
use lockstorm::commands::Cli;
use lockstorm_model::result::Verdict;
use lockstorm_system::{BadInput, secret};

fn main() -> ExitCode {
    let cli = parse();
    #[allow(unsafe_code)]
    // SAFETY: no other thread has been started. It may hold a password, which no child may inherit.
    unsafe {
        std::env::remove_var(lockstorm_testbed::URL_VARIABLE);
    }
    ExitCode::from(match cli.execute() {
        Ok(Verdict::Pass) => 0,
        Ok(Verdict::Fail) => 1,
        Ok(Verdict::Inconclusive) => 3,
        Err(error) => {
            lockstorm::commands::complain(&error);
            if error.is::<BadInput>() { 2 } else { 4 }
        }
    })
}

/// A URL in the wrong place is quoted in the complaint about it, so its password is hidden first.
fn parse() -> Cli {
    std::env::args_os().for_each(|argument| secret::keep_from_url(&argument.to_string_lossy()));
    Cli::try_parse().unwrap_or_else(|error| {
        if !(error.use_stderr() && secret::any_kept()) {
            error.exit();
        }
        eprint!("{}", secret::hide(error.to_string()));
        std::process::exit(error.exit_code())
    })
}
