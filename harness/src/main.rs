//! The `lockstorm` command. Only this file knows exit statuses.

use std::process::ExitCode;

use clap::Parser;
use lockstorm::BadInput;
use lockstorm::cli::Cli;
use lockstorm_model::result::Verdict;

fn main() -> ExitCode {
    ExitCode::from(match Cli::parse().execute() {
        Ok(Verdict::Pass) => 0,
        Ok(Verdict::Fail) => 1,
        Ok(Verdict::Inconclusive) => 3,
        Err(error) => {
            lockstorm::cli::complain(&error);
            if error.is::<BadInput>() { 2 } else { 4 }
        }
    })
}
