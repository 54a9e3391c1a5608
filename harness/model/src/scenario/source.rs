//! Reads a scenario from its text.

use super::variant::Variant;
use super::{Scenario, expand, outline};
use crate::format::tree::Node;
use crate::format::{Files, Opener, Override, ScenarioError};
use crate::history::{Header, HistoryError};
use crate::limits;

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
        Self::expand(source, overrides, Files::default())
    }

    /// The same, for a scenario that may name files.
    pub fn parse_with_files(
        source: &Source,
        overrides: &[Override],
        open: Opener,
    ) -> Result<Self, ScenarioError> {
        Self::expand(source, overrides, Files::new(open))
    }

    fn expand(
        source: &Source,
        overrides: &[Override],
        files: Files,
    ) -> Result<Self, ScenarioError> {
        check_size(source)?;
        let text = source.text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let file = Node::parse_file(&source.label, text)?;
        expand::scenario(&file, &source.default_name, overrides, files).map_err(|mut mistake| {
            if let Some(home) = mistake.unknown_key.as_deref().and_then(outline::home_of) {
                mistake.fix = home;
            }
            mistake.into()
        })
    }

    /// The variant that a history is of.
    pub(crate) fn of_history(header: &Header) -> Result<Variant, HistoryError> {
        let (default_name, text) = (header.scenario.clone(), header.variant.clone());
        let scenario =
            Self::parse(&Source { label: "its scenario".into(), default_name, text }, &[]);
        let scenario = scenario.map_err(|error| HistoryError::Invalid(error.to_string()))?;
        Ok(scenario.variants.into_iter().next().unwrap_or_default())
    }
}

impl Variant {
    /// This variant as `--set` would change it.
    pub fn with(&self, overrides: &[Override]) -> Result<Self, ScenarioError> {
        let (label, default_name) = (format!("the variant {}", self.name), self.name.clone());
        let source = Source { label, default_name, text: self.to_toml() };
        Ok(Scenario::parse(&source, overrides)?.variants.remove(0))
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
