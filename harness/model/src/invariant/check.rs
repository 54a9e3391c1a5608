//! What each invariant must provide.

use super::coverage::Coverage;
use super::state::CheckState;
use super::violation::Violation;
use crate::attempt::{Attempt, Change};
use crate::history::Note;
use crate::setup::Setup;
use crate::time::Nanos;

pub struct Declaration {
    #[cfg_attr(not(test), expect(dead_code, reason = "only the manual reads it"))]
    pub broken_when: &'static str,
    #[cfg_attr(not(test), expect(dead_code, reason = "only the manual reads it"))]
    pub tested_when: &'static str,
    pub headline: &'static str,
    pub kept: &'static str,
    pub scope: Scope,
    /// Its check, if it applies to the run. The flag says whether the gate expects a violation.
    pub for_run: fn(&Setup, bool) -> Option<Box<dyn Check>>,
    /// The same for a log, which has only holds, or for a server's traffic if that is its scope.
    pub for_log: fn() -> Option<Box<dyn Check>>,
}

/// What a violation is made of, which decides whether shards can show one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// One client's stamps.
    Client,
    /// The overlaps that [`CheckState`] finds.
    Overlaps,
    /// The order of several clients' stamps.
    Order,
    /// What the servers have at the end.
    Servers,
    /// What a server's traffic shows. No driver's run or log has it.
    Traffic,
    /// What an app's own `verify` says.
    Data,
}

/// Watches for violations of one invariant, and adds them to `found`.
pub trait Check {
    fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        state: &CheckState,
        found: &mut Vec<Violation>,
    );

    fn note(&mut self, _at: Nanos, _note: &Note, _state: &CheckState, _found: &mut Vec<Violation>) {
    }

    /// Whether what it has seen so far could have broken the invariant.
    fn coverage(&self, state: &CheckState) -> Coverage;
}
