//! `rising_tokens`: a key's token never repeats, or falls below that of a hold which certainly
//! came first.
//!
//! Entry order alone does not say which grant came first: A is granted 5, its reply is slow, its
//! lease runs out, B is granted 6 and enters, then A enters. So a hold counts as earlier only if it
//! was released cleanly before this one entered, or had ended before this one was asked for.

use super::by_key::ByKey;
use super::floors::Floors;
use super::{Check, Coverage, Finding, Scene, Sighting};
use crate::attempt::{Attempt, Change, NOT_YET, Outcome, Release};
use crate::history::Key;
use crate::invariant::Invariant;
use crate::time::Nanos;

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
    fn invariant(&self) -> Invariant {
        Invariant::RisingTokens
    }

    fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        scene: &Scene,
    ) -> Option<Finding> {
        let token = attempt.token?;
        match change {
            Change::Answered(Outcome::Acquired) => {
                let sighting =
                    Sighting::Token { entrant: *attempt, earlier: self.enter(attempt, token)? };
                let cause = scene.circumstances.of_token(attempt);
                return Some(Finding { at, key: attempt.key, cause, sighting });
            }
            Change::Released(Release::Clean) => self.raise_floor(attempt.key, token),
            Change::Exited(_) => {
                if let Some(ended) = self.above.get_mut(attempt.key, token) {
                    *ended = attempt.exit.min(*ended);
                }
            }
            _ => {}
        }
        None
    }

    fn coverage(&self, _: &Scene) -> Coverage {
        if !self.saw_token {
            return Coverage::Irrelevant;
        }
        Coverage::given(self.saw_pair, "No key was granted twice. Lower `keys` or `hold`.")
    }
}
