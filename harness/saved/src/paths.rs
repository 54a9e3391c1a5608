//! Where a run is saved, and what its folders are called.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use lockstorm_system::BadInput;

use crate::errors::unusable;
use crate::walk::RUNS;

const SLUG_LIMIT_CHARACTERS: usize = 60;

/// A name that sorts by time, and differs between runs that start together.
pub fn new_run_name() -> String {
    let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    format!("{now}-{:06x}", rand::random::<u32>() >> 8)
}

/// Makes the folder for a command's results: `out`, which must be new or empty, or one named for now.
pub fn create_empty(out: Option<&Path>) -> Result<PathBuf> {
    let path = out.map_or_else(|| default_path(&new_run_name()), Path::to_path_buf);
    let entries = fs::create_dir_all(&path).and_then(|()| fs::read_dir(&path));
    if entries.map_err(|error| unusable(&path, error))?.next().is_some() {
        bail!(BadInput(format!(
            "{} is not empty. Choose a new folder with --out, or remove that one",
            path.display()
        )));
    }
    Ok(path)
}

pub fn default_path(run_name: &str) -> PathBuf {
    Path::new(RUNS).join(run_name)
}

/// A folder name that is unique and harmless, whatever the user's name for the thing.
pub fn slug(index: usize, name: &str) -> String {
    let words =
        name.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    let slug = words
        .filter(|word| !word.is_empty())
        .fold((index + 1).to_string(), |slug, word| slug + "-" + word);
    slug.chars().take(SLUG_LIMIT_CHARACTERS).collect()
}
