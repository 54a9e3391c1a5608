//! Reads a scenario from a file: the user's, or the copy in a run's folder.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use lockstorm_model::limits;
use lockstorm_model::scenario::{NamedIn, Override, Scenario, Source, Variant};
use lockstorm_system::BadInput;

use crate::errors::{invalid, unreadable};

pub fn parse(source: &Source, overrides: &[Override]) -> Result<Scenario> {
    let folder = Path::new(&source.label).parent().map(PathBuf::from).unwrap_or_default();
    let open = Box::new(move |path: &str, named_in| measurements(&folder, path, named_in));
    let mut scenario =
        Scenario::parse_with_files(source, overrides, open).map_err(BadInput::error)?;
    // The proxy costs time, so variants differ in having it only where the scenario says so.
    if scenario.variants.iter().any(Variant::needs_proxy) {
        scenario.proxy_all();
    }
    Ok(scenario)
}

pub fn read(path: &Path) -> Result<Source> {
    let bytes = load(path, limits::FILE_BYTES).map_err(|error| unreadable(path, error.into()))?;
    let text = String::from_utf8(bytes)
        .map_err(|_| invalid(path, "it is not UTF-8 text. Save it as UTF-8"))?;
    Ok(Source { label: path.display().to_string(), default_name: stem(path), text })
}

/// The name of a scenario that gives none.
pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// A file that the scenario in `folder` names.
fn measurements(folder: &Path, path: &str, named_in: NamedIn) -> Result<Vec<u8>, String> {
    // A shell completes a path from the current folder.
    let is_here = named_in == NamedIn::CommandLine && Path::new(path).exists();
    let path = if is_here { path.into() } else { folder.join(path) };
    match load(&path, limits::MEASURED_FILE_BYTES) {
        Ok(bytes) if bytes.len() > limits::MEASURED_FILE_BYTES => Err(format!(
            "it is larger than the limit of {} MiB. Keep only the column of durations, or a sample \
             of the rows that has the slowest",
            limits::MEASURED_FILE_BYTES >> 20
        )),
        Ok(bytes) => Ok(bytes),
        Err(error) => Err(format!(
            "{error}. A path starts from the scenario's folder, so this one is {}",
            std::path::absolute(&path).unwrap_or(path).display()
        )),
    }
}

/// Enough to see that a file is over its limit, without loading all of it.
fn load(path: &Path, limit_bytes: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit_bytes as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
