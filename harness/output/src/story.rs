//! The story of an app's run as lines of text, for the terminal, JUnit and Markdown alike.

use lockstorm_model::result::VariantResult;
use lockstorm_system::quote::one_line;

use crate::rows::count;

/// Nothing, for a variant that has no app.
pub fn lines(variant: &VariantResult) -> Vec<String> {
    let Some(app) = &variant.app else { return Vec::new() };
    app.lines().map(|line| one_line(&line)).chain(answers(variant)).collect()
}

/// How the jobs ended, if some succeeded and some did not. With no success, the gate's reason says it.
fn answers(variant: &VariantResult) -> Option<String> {
    let jobs =
        variant.figures.jobs.as_ref().filter(|jobs| (1..jobs.ended).contains(&jobs.succeeded))?;
    let answers =
        jobs.answers.iter().map(|(answer, times)| format!("{} with {answer}", count(*times)));
    Some(format!("Jobs ended: {}.", Vec::from_iter(answers).join(", ")))
}
