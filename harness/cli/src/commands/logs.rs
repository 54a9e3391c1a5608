//! The part of `lockstorm check` that reads a user's own logs.

use std::time::Duration;

use anyhow::{Result, bail};
use lockstorm_model::log::{Action, Alias, Field, Layout, Log, Unit, UtcOffset};
use lockstorm_model::result::ScenarioResult;
use lockstorm_model::scenario::parse_duration;
use lockstorm_model::time::nanos;
use lockstorm_saved as saved;
use lockstorm_system::BadInput;

use super::inputs::{Input, Inputs};

#[derive(clap::Args)]
#[group(id = "logs")]
#[command(next_help_heading = "For your own logs")]
pub struct Flags {
    /// The most that two hosts' clocks differ by
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    clock_skew: Option<Duration>,
    /// What the log calls key, owner, token, enter, exit, time or event, as in key=lock.name.
    /// Several for key or owner are joined
    #[arg(long, value_name = "FIELD=NAME")]
    field: Vec<Alias<Field>>,
    /// What the log calls the event acquired or released, as in 'acquired=got lock'
    #[arg(long, value_name = "EVENT=WORD")]
    event: Vec<Alias<Action>>,
    /// The unit of times that are numbers: s, ms, us or ns [default: the end of the field's name]
    #[arg(long, value_name = "UNIT")]
    time_unit: Option<Unit>,
    /// The offset of dates that have none, such as +00:00
    #[arg(long, value_name = "OFFSET", allow_hyphen_values = true)]
    utc_offset: Option<UtcOffset>,
    /// Skip text between JSON lines, and files that have no hold
    #[arg(long)]
    skip_unrelated: bool,
}

impl Flags {
    /// Without a log, a flag would be ignored in silence.
    pub fn refuse_any(&self) -> Result<()> {
        if self.clock_skew.is_some() {
            bail!(BadInput(
                "--clock-skew is for logs: a saved run has one clock, and shards measure theirs"
                    .into()
            ));
        }
        let given = [
            ("--field", !self.field.is_empty()),
            ("--event", !self.event.is_empty()),
            ("--time-unit", self.time_unit.is_some()),
            ("--utc-offset", self.utc_offset.is_some()),
            ("--skip-unrelated", self.skip_unrelated),
        ];
        match given.iter().find(|(_, is_given)| *is_given) {
            Some((flag, _)) => bail!(BadInput(format!("{flag} is for logs, and none was given"))),
            None => Ok(()),
        }
    }

    /// Judges the files as one log.
    pub fn judge(self, inputs: Inputs) -> Result<ScenarioResult> {
        let layout = Layout {
            fields: self.field,
            events: self.event,
            unit: self.time_unit,
            offset: self.utc_offset,
            skips_unrelated: self.skip_unrelated,
        };
        let (name, mut log) = (inputs.name("logs"), Log::default());
        for input in inputs.open() {
            let Input { path, source } = input?;
            log.read(source, &layout).map_err(|error| saved::unreadable(&path, error))?;
        }
        if let Some(name) = log.unused_token_name(&layout) {
            bail!(BadInput(format!("no hold has the field `{name}`, which --field token= names")));
        }
        let result = log.judge("holds".into(), nanos(self.clock_skew.unwrap_or_default()));
        Ok(ScenarioResult::new(name, String::new(), vec![result]))
    }
}
