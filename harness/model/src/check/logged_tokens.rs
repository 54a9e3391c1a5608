//! `rising_tokens` for a log. It has no asks, so only a release shows that a hold came first, and no
//! entry has to search the tokens of the holds that are still open.

use rustc_hash::FxHashSet;

use super::floors::Floors;
use super::{Cause, Check, Coverage, Finding, Scene, Sighting};
use crate::attempt::{Attempt, Change, Outcome};
use crate::history::Key;
use crate::invariant::Invariant;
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
    fn invariant(&self) -> Invariant {
        Invariant::RisingTokens
    }

    fn change(&mut self, at: Nanos, change: Change, hold: &Attempt, _: &Scene) -> Option<Finding> {
        let (key, token) = (hold.key, hold.token?);
        match change {
            Change::Answered(Outcome::Acquired) => {
                self.saw_pair = self.saw_pair || !self.keys.insert(key);
                let repeated = (!self.unreleased.insert((key, token))).then_some(token);
                let earlier = self.floors.not_exceeded_by(key, token).or(repeated)?;
                let sighting = Sighting::Token { entrant: *hold, earlier };
                return Some(Finding { at, key, cause: Cause::Unknown, sighting });
            }
            Change::Released(_) => {
                self.floors.raise(key, token);
                self.unreleased.remove(&(key, token));
            }
            _ => {}
        }
        None
    }

    fn coverage(&self, _: &Scene) -> Coverage {
        if self.saw_pair { Coverage::Tested } else { Coverage::Irrelevant }
    }
}
