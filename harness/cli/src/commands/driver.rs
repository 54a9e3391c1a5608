//! `lockstorm driver`: start a driver of your own from a built-in one, and check it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use lockstorm_drivers::{all_peers, peer};
use lockstorm_model::result::Verdict;
use lockstorm_model::scenario::{Driver, DriverName, Override, Variant};
use lockstorm_output::terminal;
use lockstorm_system::BadInput;

use super::batch::{self, driver_among};
use super::output;
use crate::conformance;
use crate::conformance::Flaw;

#[derive(clap::Subcommand)]
pub enum Arguments {
    /// Write out a built-in driver's sources, to put your own lock in
    Export {
        #[arg(value_parser = driver_among(all_peers().map(|peer| peer.name)))]
        name: DriverName,
        /// No file in it is overwritten
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Check that a driver keeps to the protocol, locks, and can do what it declares
    Test(Test),
}

#[derive(clap::Args)]
pub struct Test {
    /// A built-in driver
    #[arg(value_parser = driver_among(DriverName::all()), required_unless_present = "command")]
    name: Option<DriverName>,
    /// Or else your own program, with its arguments
    #[arg(last = true, conflicts_with = "name")]
    command: Vec<String>,
    /// Override a key in every check, such as lock.options.kind=fenced
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Override>,
    /// Test this release of a built-in driver's library
    #[arg(long, value_name = "VERSION", requires = "name")]
    release: Option<String>,
    #[command(flatten)]
    batch: batch::Flags,
}

impl Arguments {
    pub async fn execute(self) -> Result<Verdict> {
        match self {
            Self::Export { name, folder } => export(name, &folder).map(|()| Verdict::Pass),
            Self::Test(test) => test.execute().await,
        }
    }
}

fn export(name: DriverName, folder: &Path) -> Result<()> {
    let peer = peer(name).expect("only a peer is accepted");
    let command = peer.command_in(folder).map_err(BadInput::error)?;
    peer.unpack(folder, peer.version).map_err(|error| BadInput::error(format!("{error:#}")))?;
    let mut build = vec![shlex::try_join(["cd", &*folder.to_string_lossy()])?];
    for words in peer.build {
        build.push(shlex::try_join(words.iter().copied())?);
    }
    output::print(&format!(
        "Wrote the {name} driver. Put your own client, acquire and release in {}.\n\n\
         Build it:\n    {}\n\n\
         Check it:\n    lockstorm driver test -- {}\n\n\
         Name it under [lock] in a scenario:\n    driver = {{ command = {} }}\n",
        folder.join(peer.lock_file).display(),
        build.join(" && "),
        shlex::try_join(command.iter().map(String::as_str))?,
        // A JSON list of strings is a TOML one too.
        serde_json::to_string(&command)?,
    ))
}

impl Test {
    async fn execute(self) -> Result<Verdict> {
        let driver = match self.name {
            Some(name) => Driver::BuiltIn { name, version: self.release },
            None => Driver::Command(self.command),
        };
        let suite = [conformance::suite(&driver, &self.set)?];
        let progress = |_: &_, check: &Variant| output::remark(&format!("Checked: {}", check.name));
        let (outcomes, folder) = match self.batch.batch().run(&suite, progress).await {
            Ok(finished) => finished,
            Err(error) => {
                let flaw = Flaw::at_start(&error).ok_or(error)?;
                return conclude(&driver, Verdict::Fail, Some(flaw));
            }
        };

        let (mut verdicts, mut text) = (Vec::new(), String::new());
        for (check, outcome) in suite[0].variants.iter().zip(&outcomes[0]) {
            let (verdict, reasons) = conformance::judge(check, outcome);
            let word = verdict.map_or("not declared".into(), |verdict| verdict.to_string());
            text += &format!("{word:14}{}\n", check.name);
            for line in reasons.iter().flat_map(|reason| reason.lines()) {
                text += &format!("{:16}{}\n", "", terminal::plain(line));
            }
            verdicts.extend(verdict);
        }
        output::print(&format!("{text}\n"))?;
        let flaw = Flaw::find(&suite[0].variants, &outcomes[0]);
        let verdict = conclude(&driver, Verdict::worst(verdicts), flaw)?;
        output::remark(&format!("Saved in {}", folder.path().display()));
        Ok(verdict)
    }
}

fn conclude(driver: &Driver, verdict: Verdict, flaw: Option<Flaw>) -> Result<Verdict> {
    // A lock that grants nothing leaves its checks inconclusive, but it does not conform.
    let verdict = if flaw.is_some() { Verdict::Fail } else { verdict };
    let flaw = flaw.map(|flaw| format!("{flaw}\n")).unwrap_or_default();
    output::print(&format!("{}: {verdict}\n{flaw}", terminal::plain(&driver.to_string())))?;
    Ok(verdict)
}
