//! `rising_tokens` for a log. It has no asks, so only a release shows that a hold came first, and no
//! entry has to search the tokens of the holds that are still open.

use rustc_hash::FxHashSet;

use super::Invariant;
use super::check::Check;
use super::coverage::Coverage;
use super::floors::Floors;
use super::stale_token::StaleToken;
use super::state::CheckState;
use super::violation::Violation;
use crate::attempt::{Attempt, Change, Outcome};
use crate::cause::Cause;
use crate::history::Key;
use crate::time::Nanos;

#[derive(Default)]
pub struct LoggedTokens {
    /// Each key's highest token among the holds that were released.
    floors: Floors,
    unreleased: FxHashSet<(Key, u64)>,
    keys: FxHashSet<Key>,
    /// Whether any key has had a second token.
    saw_pair: bool,
}

impl Check for LoggedTokens {
    fn change(
        &mut self,
        at: Nanos,
        change: Change,
        hold: &Attempt,
        _: &CheckState,
        found: &mut Vec<Violation>,
    ) {
        let (key, Some(token)) = (hold.key, hold.token) else { return };
        match change {
            Change::Answered(Outcome::Acquired) => {
                self.saw_pair = self.saw_pair || !self.keys.insert(key);
                let repeated = (!self.unreleased.insert((key, token))).then_some(token);
                found.extend(self.floors.not_exceeded_by(key, token).or(repeated).map(|earlier| {
                    Violation::new(
                        Invariant::RisingTokens,
                        at,
                        key,
                        Cause::Unknown,
                        StaleToken { entrant: *hold, earlier },
                    )
                }));
            }
            Change::Released(_) => {
                self.floors.raise(key, token);
                self.unreleased.remove(&(key, token));
            }
            _ => {}
        }
    }

    fn coverage(&self, _: &CheckState) -> Coverage {
        if self.saw_pair { Coverage::Tested } else { Coverage::Irrelevant }
    }
}
