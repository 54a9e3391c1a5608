//! The part of `lockstorm check` that reads the saved output of `redis-cli monitor`.

use std::io::BufRead;
use std::path::Path;

use anyhow::{Result, bail};
use lockstorm_model::history::Header;
use lockstorm_model::result::ScenarioResult;
use lockstorm_model::traffic::{Capture, Options, Recogniser, is_capture};
use lockstorm_saved::{self as saved, recording::Recording};
use lockstorm_system::BadInput;

use super::inputs::{Input, Inputs};
use super::traffic;

/// Judges the files as the traffic of one server each, and saves that as a watch in `out`.
pub fn judge(inputs: Inputs, flags: &traffic::Flags, out: &Path) -> Result<Vec<ScenarioResult>> {
    flags.vet()?;
    let (name, mut captures) = (inputs.name("captures"), Vec::new());
    for input in inputs.open() {
        let Input { path, mut source } = input?;
        let unreadable = |error| saved::unreadable(&path, error);
        if !is_capture(source.fill_buf().map_err(|error| unreadable(error.into()))?) {
            let path = path.display();
            bail!(BadInput(format!("{path} is not a capture like the first file. Check it alone")));
        }
        captures.push((Capture::open(source).map_err(unreadable)?, path));
    }
    let origin = captures.iter().filter_map(|(capture, _)| capture.stamp()).min();
    let header = Header::of_traffic(name, "a capture".into(), origin.unwrap_or(0));
    let mut recording = Recording::create(out, header)?;
    let mut recogniser =
        Recogniser::new(&Options { globs: flags.keys.clone(), quorum: None }, origin);
    loop {
        let stamps =
            captures.iter().zip(0..).filter_map(|((one, _), server)| Some((one.stamp()?, server)));
        let Some((_, server)) = stamps.min() else { break };
        let (capture, path) = &mut captures[server];
        capture.feed(server, &mut recogniser).map_err(|error| saved::unreadable(path, error))?;
        recording.record(recogniser.events(), &mut ())?;
    }
    recogniser.finish();
    recording.record(recogniser.events(), &mut ())?;
    let (folder, result) = recording.finish()?;
    flags.conclude(&folder, &result)?;
    Ok(result.scenarios)
}
