//! The one error that callers tell apart: the user must change an argument or a file.

/// Any other error means that the harness could not run.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

impl BadInput {
    pub fn error(message: impl ToString) -> anyhow::Error {
        Self(message.to_string()).into()
    }
}
