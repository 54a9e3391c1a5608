//! Reads a scenario from a file: the user's, or the copy in a run's folder.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Result;
use lockstorm_model::limits;
use lockstorm_model::scenario::{Override, Scenario, Source, Variant};
use lockstorm_system::BadInput;

pub fn parse(source: &Source, overrides: &[Override]) -> Result<Scenario> {
    let mut scenario = Scenario::parse(source, overrides).map_err(BadInput::error)?;
    // The proxy costs time, so variants differ in having it only where the scenario says so.
    if scenario.variants.iter().any(Variant::needs_proxy) {
        scenario.proxy_all();
    }
    Ok(scenario)
}

pub fn read(path: &Path) -> Result<Source> {
    // Enough for the reader to see that a file is too large, without loading all of it.
    let mut bytes = Vec::new();
    let read = File::open(path)
        .and_then(|file| file.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| unreadable(path, error))?;
    let text = String::from_utf8(bytes)
        .map_err(|_| unreadable(path, "it is not UTF-8 text. Save it as UTF-8"))?;
    Ok(Source { label: path.display().to_string(), default_name: stem(path), text })
}

/// The name of a scenario that gives none.
pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn unreadable(path: &Path, error: impl std::fmt::Display) -> anyhow::Error {
    BadInput::error(format!("cannot read {}: {error}", path.display()))
}
