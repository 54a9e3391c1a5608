//! `rising_tokens`: a key's token never repeats, or falls below that of a hold which certainly
//! came first.
//!
//! Entry order alone does not say which grant came first: A is granted 5, its reply is slow, its
//! lease runs out, B is granted 6 and enters, then A enters. So a hold counts as earlier only if it
//! was released cleanly before this one entered, or had ended before this one was asked for.

use super::Invariant;
use super::check::{Check, Declaration, Scope};
use super::coverage::Coverage;
use super::floors::Floors;
use super::logged_tokens::LoggedTokens;
use super::stale_token::StaleToken;
use super::state::CheckState;
use super::violation::Violation;
use crate::attempt::{Attempt, Change, NOT_YET, Outcome, Release};
use crate::by_key::ByKey;
use crate::history::Key;
use crate::time::Nanos;

pub const DECLARATION: Declaration = Declaration {
    broken_when: "A key's token repeats, or is lower than that of a hold which certainly came first",
    tested_when: "A key was granted twice, with tokens",
    headline: "A token did not rise",
    kept: "kept its tokens rising",
    scope: Scope::Order,
    for_run: |_, _| Some(Box::<RisingTokens>::default()),
    for_log: || Some(Box::<LoggedTokens>::default()),
};

#[derive(Default)]
pub struct RisingTokens {
    /// Each key's highest token among the holds that were released cleanly.
    floors: Floors,
    /// Tokens above the floor, each with the earliest end of a hold that had it.
    above: ByKey<Nanos>,
    saw_token: bool,
    /// Whether any key has had a second token.
    saw_pair: bool,
}

impl RisingTokens {
    /// Returns the earlier token that this one repeats or falls below.
    fn enter(&mut self, hold: &Attempt, token: u64) -> Option<u64> {
        self.saw_token = true;
        self.saw_pair =
            self.saw_pair || self.floors.has(hold.key) || self.above.highest(hold.key).is_some();
        if let Some(floor) = self.floors.not_exceeded_by(hold.key, token) {
            return Some(floor);
        }
        let earlier = (self.above.upwards(hold.key, token))
            .find(|&(other, &ended)| other == token || ended < hold.asked)
            .map(|(other, _)| other);
        self.above.add(hold.key, token, NOT_YET);
        earlier
    }

    fn raise_floor(&mut self, key: Key, token: u64) {
        self.floors.raise(key, token);
        while let Some(lowest) = self.above.lowest(key).filter(|&lowest| lowest <= token) {
            self.above.remove(key, lowest);
        }
    }
}

impl Check for RisingTokens {
    fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        state: &CheckState,
        found: &mut Vec<Violation>,
    ) {
        let Some(token) = attempt.token else { return };
        match change {
            Change::Answered(Outcome::Acquired) => {
                found.extend(self.enter(attempt, token).map(|earlier| {
                    let (cause, evidence) =
                        (state.causes.of_token(attempt), StaleToken { entrant: *attempt, earlier });
                    Violation::new(Invariant::RisingTokens, at, attempt.key, cause, evidence)
                }))
            }
            Change::Released(Release::Clean) => self.raise_floor(attempt.key, token),
            Change::Exited(_) => {
                if let Some(ended) = self.above.get_mut(attempt.key, token) {
                    *ended = attempt.exit.min(*ended);
                }
            }
            _ => {}
        }
    }

    fn coverage(&self, state: &CheckState) -> Coverage {
        if !self.saw_token {
            return Coverage::Irrelevant;
        }
        state.contention.given(self.saw_pair, "No key was granted twice. Lower `keys` or `hold`.")
    }
}
