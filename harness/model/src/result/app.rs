//! What the run of an app adds to a variant's result.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Of the jobs that ended after the warm-up, the drain included.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobFigures {
    pub ended: u64,
    pub succeeded: u64,
    pub redelivered: u64,
    /// How many ended with each answer, such as `status 200`, `exit 1` or `no answer`.
    pub answers: BTreeMap<String, u64>,
}

impl JobFigures {
    pub(crate) fn plus(mut self, more: Self) -> Self {
        self.ended += more.ended;
        self.succeeded += more.succeeded;
        self.redelivered += more.redelivered;
        more.answers
            .into_iter()
            .for_each(|(answer, count)| *self.answers.entry(answer).or_default() += count);
        self
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AppResult {
    /// What happened, a sentence each, in the order that it did.
    pub story: Vec<String>,
    /// What `verify` printed, if it gave a verdict.
    pub verify_output: Option<String>,
    /// The stamps between which the story's hold lies, if it is about one.
    pub story_ns: Option<(u64, u64)>,
}

impl AppResult {
    /// The story, and then the output. Its mark keeps it from passing for ours, or for a command to a CI system.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let output = self.verify_output.iter().flat_map(|output| output.lines());
        self.story.iter().cloned().chain(output.map(|line| format!("  | {line}")))
    }
}
