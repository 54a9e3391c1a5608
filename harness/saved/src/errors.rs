//! What the user is told of a file that cannot be read or written.

use std::path::Path;

use lockstorm_model::history::HistoryError;
use lockstorm_system::BadInput;

pub fn unreadable(path: &Path, error: HistoryError) -> anyhow::Error {
    BadInput::error(format!("cannot read {}: {error}", path.display()))
}

pub fn invalid(path: &Path, why: impl Into<String>) -> anyhow::Error {
    unreadable(path, HistoryError::Invalid(why.into()))
}

pub fn unusable(path: &Path, error: std::io::Error) -> anyhow::Error {
    BadInput::error(format!(
        "cannot save the run in {}: {error}. Choose another folder with --out",
        path.display()
    ))
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
