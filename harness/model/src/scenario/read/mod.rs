//! Reads scenario files.
//!
//! The file and each `--set` become trees whose values remember where they were written (`tree`).
//! One tree is merged for each variant (`expand`, `matrix`, `merge`), and only then converted
//! (`field`, `table`, and a file for each of the format's tables). So a mistake is shown where it
//! was made, whichever layer it came from.

mod error;
mod expand;
mod fault;
mod field;
mod gate;
mod load;
mod lock;
mod matrix;
mod merge;
mod overrides;
mod redis;
mod table;
mod target;
mod tree;
mod usage;
mod variant;
mod words;

pub use error::ScenarioError;
pub use overrides::Override;
use tree::Node;

use super::{Scenario, limits};

/// The text of a scenario, and where it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// Its path or built-in name, shown in errors.
    pub label: String,
    /// The scenario's name if the text gives none.
    pub default_name: String,
    pub text: String,
}

impl Scenario {
    /// Resolves every variant. Overrides beat the variants and the matrix, and the last one wins.
    pub fn parse(source: &Source, overrides: &[Override]) -> Result<Self, ScenarioError> {
        check_size(source)?;
        let text = source.text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let file = Node::parse_file(&source.label, text)?;
        Ok(expand::scenario(&file, &source.default_name, overrides)?)
    }
}

fn check_size(Source { label, text, .. }: &Source) -> Result<(), ScenarioError> {
    // A failed export leaves such a file. Running the defaults for it would pass a gate by accident.
    if text.trim_start_matches('\u{feff}').trim().is_empty() {
        return Err(ScenarioError::without_line(
            &format!("{label} is empty"),
            "`lockstorm init` writes a scenario to start from",
        ));
    }
    if text.len() > limits::FILE_BYTES {
        return Err(ScenarioError::without_line(
            &format!("{label} is larger than the limit of {} bytes", limits::FILE_BYTES),
            "check that this is a scenario, and split it if so",
        ));
    }
    match text.lines().position(|line| line.len() > limits::LINE_BYTES) {
        Some(index) => Err(ScenarioError::without_line(
            &format!(
                "{label}:{} is longer than the limit of {} bytes",
                index + 1,
                limits::LINE_BYTES
            ),
            "break the line",
        )),
        None => Ok(()),
    }
}
