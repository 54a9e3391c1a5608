//! Lists the files under a folder that the user named, so that none is left out unnoticed.

use std::path::{Path, PathBuf};

use anyhow::Result;
use lockstorm_system::BadInput;
use walkdir::WalkDir;

use crate::errors::invalid;

/// The file that marks a saved run's folder.
pub const PLAN: &str = "plan.json";
/// Where runs are saved by default.
pub const RUNS: &str = "lockstorm-runs";

/// Every file at any depth, in the order of the paths. Links are followed, and one that leads nowhere
/// is an error. Hidden names are left out, as editors and Kubernetes keep copies under them, and so
/// is the folder in which runs are saved by default.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_left_out = |path: &Path| {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        path != folder && (name.starts_with(b".") || name == RUNS.as_bytes())
    };
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in entries.filter_entry(|entry| !is_left_out(entry.path())) {
        match entry {
            Ok(entry) => files.extend(entry.file_type().is_file().then(|| entry.into_path())),
            Err(error) if error.path().is_some_and(is_left_out) => {}
            Err(error) => {
                let path = error.path().unwrap_or(folder);
                refuse_dangling(path)?;
                let why = error.io_error().map(ToString::to_string);
                let why = why.unwrap_or("it is a link to a folder that holds it".into());
                return Err(invalid(path, why));
            }
        }
    }
    Ok(files)
}

pub fn refuse_dangling(path: &Path) -> Result<()> {
    match path.read_link() {
        Ok(target) if matches!(path.try_exists(), Ok(false)) => Err(BadInput::error(format!(
            "{} is a link to {}, which does not exist. Mend the link, or remove it",
            path.display(),
            target.display()
        ))),
        _ => Ok(()),
    }
}
