//! `lockstorm completions`: a shell's completion script.

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::{Cli, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell to write for
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        // The generators would offer hidden commands too, and those are not for people.
        let whole = Cli::command();
        let shown = whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
        let mut command =
            Command::new("lockstorm").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, whole.get_name(), &mut script);
        output::print(&String::from_utf8(script)?)
    }
}
