//! `lockstorm doctor`: what is installed, and what each missing piece would unlock.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use lockstorm_output::terminal::plain;
use serde_json::json;

use super::output;
use crate::doctor::{self, Feature, Part, Status};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// The server program [default: redis-server or valkey-server on PATH]
    #[arg(long, value_name = "BIN")]
    redis_server: Option<PathBuf>,
}

impl Arguments {
    /// Only the server decides the status: nobody needs every driver.
    pub async fn execute(self) -> Result<()> {
        let features = doctor::survey(self.redis_server.as_deref()).await;
        let ready = features.iter().all(|feature| feature.ready || !feature.required);
        output::print(&if self.json {
            serde_json::to_string_pretty(&json!({ "ready": ready, "features": features }))? + "\n"
        } else {
            features.iter().map(render).collect()
        })?;
        ensure!(ready, "there is no usable server. Install one, or run with --redis URL.");
        output::remark("\nReady. Start with: lockstorm run lease-vs-watchdog");
        Ok(())
    }
}

fn render(feature: &Feature) -> String {
    let word = match feature {
        Feature { ready: true, .. } => "ok",
        Feature { required: true, .. } => "NEEDED",
        _ => "optional",
    };
    let parts: Vec<String> = feature.parts.iter().map(describe).collect();
    let mut text = format!("{word:10}{:20}{}\n", feature.name, plain(&parts.join(", ")));
    if !feature.ready {
        text += &format!("{:30}Unlocks {}. To get it:\n", "", feature.unlocks);
        text.extend(feature.install.lines().map(|line| format!("{:32}{}\n", "", line.trim())));
    }
    text
}

fn describe(part: &Part) -> String {
    let [version, minimum, error] = [part.version.as_deref(), part.minimum, part.error.as_deref()]
        .map(Option::unwrap_or_default);
    let name = &part.name;
    match part.status {
        Status::Ok => format!("{name} {version}").trim_end().into(),
        Status::Missing => format!("{name} is missing"),
        Status::TooOld => format!("{name} {version} is older than {minimum}"),
        Status::Broken => format!("{name} does not work: {error}"),
    }
}
