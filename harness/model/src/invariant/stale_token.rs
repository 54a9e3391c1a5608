//! What shows a violation of `rising_tokens`, in a run or in a log.

use super::violation::{Evidence, Violation, Wording};
use crate::attempt::Attempt;
use crate::diagnosis::{Blame, Diagnosis};

pub struct StaleToken {
    pub entrant: Attempt,
    /// The token that its own repeats or falls below.
    pub earlier: u64,
}

impl Evidence for StaleToken {
    fn holds(&self) -> &[Attempt] {
        std::slice::from_ref(&self.entrant)
    }

    fn lines(&self, wording: &Wording<'_>) -> Vec<String> {
        let (Wording { names, key, .. }, Self { entrant, earlier }) = (wording, self);
        let token = entrant.token.map(|token| format!(" with token {token}")).unwrap_or_default();
        vec![
            format!(
                "{} entered key {key} at {}{token}.",
                names.owner(entrant),
                names.moment(entrant.answered)
            ),
            format!("An earlier hold already had token {earlier}."),
        ]
    }

    fn diagnose(&self, _: &Violation, blame: &Blame<'_>) -> Option<Diagnosis> {
        Some(blame.of_token(&self.entrant))
    }
}
