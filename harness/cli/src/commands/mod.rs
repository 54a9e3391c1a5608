//! The command line. Each command is a file with its arguments and an `execute`.

mod batch;
mod captures;
mod check;
mod ci;
mod compare;
mod completions;
mod doctor;
mod driver;
mod explore;
mod gating;
mod init;
mod inputs;
mod list;
mod logs;
mod output;
mod report;
mod run;
mod scoreboard;
mod selection;
mod sharding;
mod traffic;
mod tune;
mod validate;
mod watch;

use anyhow::Result;
use clap::{Parser, Subcommand};
use lockstorm_drivers::{Implementation, implementation};
use lockstorm_model::result::Verdict;
use lockstorm_model::scenario::{DriverName, json_schema};
use lockstorm_system::{BadInput, runtime};
pub use output::complain;

const AFTER_HELP: &str = "Start with: lockstorm run lease-vs-watchdog

Exit status: 0 pass, 1 the gate failed, 2 bad arguments or input, 3 inconclusive, 4 could not run.";

/// Benchmark a Redis lock under faults, and check that it stays safe.
#[derive(Parser)]
#[command(name = "lockstorm", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run scenarios against real Redis servers, and judge them
    Run(Box<run::Arguments>),
    /// Show the built-in scenarios, or print one
    List(list::Arguments),
    /// Check scenario files without running them
    Validate(validate::Arguments),
    /// Show and judge the locks of a running application, from its Redis's traffic
    Watch(Box<watch::Arguments>),
    /// Judge saved runs, your own log of holds, or a capture of MONITOR
    Check(check::Arguments),
    /// Write the report.html of a saved run again
    Report(report::Arguments),
    /// Fail if a saved run has regressed from another
    Compare(compare::Arguments),
    /// Search for the faults that break a lock, and write them as a scenario
    Explore(Box<explore::Arguments>),
    /// Find the lowest or highest value of a key at which the gate passes
    Tune(Box<tune::Arguments>),
    /// Write a commented scenario to start from
    Init(init::Arguments),
    /// Print the JSON Schema of scenario files, for completion in an editor
    Schema,
    /// Print a shell's completion script
    Completions(completions::Arguments),
    /// Start a driver for your own lock from a built-in one, or check a driver
    #[command(subcommand)]
    Driver(driver::Arguments),
    /// Run every driver against every kind of fault, and print the table as Markdown
    Scoreboard(scoreboard::Arguments),
    /// Show what is installed, and what each missing piece would unlock
    Doctor(doctor::Arguments),
    #[command(hide = true)]
    Worker { driver: DriverName },
    #[command(hide = true)]
    Reaper,
    #[command(hide = true)]
    Supervise { words: Vec<String> },
}

impl Cli {
    /// A command that judges nothing passes when it works.
    pub fn execute(self) -> Result<Verdict> {
        match self.command {
            Command::Run(arguments) => return block_on(arguments.execute()),
            Command::Watch(arguments) => return arguments.execute(),
            Command::Check(arguments) => return arguments.execute(),
            Command::Compare(arguments) => return arguments.execute(),
            Command::Explore(arguments) => return arguments.execute(),
            Command::Tune(arguments) => return block_on(arguments.execute()),
            Command::Init(arguments) => arguments.execute()?,
            Command::Schema => output::print(&json_schema())?,
            Command::Completions(arguments) => arguments.execute()?,
            Command::Driver(arguments) => return block_on(arguments.execute()),
            Command::Scoreboard(arguments) => return block_on(arguments.execute()),
            Command::Doctor(arguments) => block_on(arguments.execute())?,
            Command::List(arguments) => arguments.execute()?,
            Command::Report(arguments) => arguments.execute()?,
            Command::Validate(arguments) => arguments.execute()?,
            Command::Worker { driver } => match implementation(driver) {
                Implementation::Worker(worker) => (worker.serve)(driver)?,
                Implementation::Peer(_) => {
                    return Err(BadInput::error(format!("`{driver}` is a program of its own")));
                }
            },
            Command::Reaper => lockstorm_testbed::reap(lockstorm_shards::leave),
            Command::Supervise { words } => lockstorm_testbed::supervise(&words),
        }
        Ok(Verdict::Pass)
    }
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    runtime()?.block_on(work)
}
