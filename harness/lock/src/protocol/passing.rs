//! Whom one grant may serve, and when those who passed it on are told that their holds were sound.
//!
//! A grant serves those who were waiting for it. If their holds are so brief that a hand-off costs
//! more than they do, it also serves whoever comes within its *slice*. Its passers come back only
//! once they have their proof, so it may *linger* without a holder while Redis gives that. A passer
//! that then blocks the thread keeps the lock from others, so this is only for callers that have
//! been seen to come straight back.

use std::time::Duration;

use super::{CallerId, Context, Effect, Time};

const BRIEF_HOLD: Duration = Duration::from_micros(100);
const SLICE: Duration = Duration::from_millis(2);
/// After a brief hold the line will probably run out before Redis could answer, so the question
/// waits this long for the others'.
const QUESTION_PAUSE: Duration = Duration::from_millis(1);
/// A client lingers once its callers have come straight back this many times in a row.
const RETURNS_NEEDED: u8 = 4;
/// A caller that takes longer than this has had the thread to itself, or was not the one answered.
pub(super) const PROMPT_RETURN: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Linger {
    No,
    ForProof,
    /// The passers have their answers, and get one turn to run.
    ForCallers,
    InVain,
}

#[derive(Debug)]
pub(super) struct Passing {
    /// Passes left in this round, or `None` once the lease is in doubt or was extended.
    left: Option<usize>,
    slice_ends: Time,
    /// How long Redis last took to answer.
    round_trip: Duration,
    pub last_hold_was_brief: bool,
    linger: Linger,
    /// It would have lingered, had more returns been seen.
    pub missed_chance: bool,
    /// Releases that await proof that the claim outlasted their holds, and when each hold ended.
    unproven: Vec<(CallerId, Time)>,
    proven_until: Time,
}

impl Passing {
    pub fn new(now: Time, waiting: usize, round_trip: Duration) -> Self {
        Self {
            left: Some(waiting),
            slice_ends: now + SLICE,
            round_trip,
            last_hold_was_brief: false,
            linger: Linger::No,
            missed_chance: false,
            unproven: Vec::new(),
            proven_until: Time::ZERO,
        }
    }

    pub fn stop(&mut self) {
        self.left = None;
    }

    pub fn note_hold(&mut self, now: Time, entered: Time, awaited: Option<CallerId>) {
        self.unproven.extend(awaited.map(|call| (call, now)));
        self.last_hold_was_brief = now < entered + BRIEF_HOLD;
    }

    /// Says whether it is the turn of the first of the `waiting`, and if so counts it.
    pub fn admit(&mut self, context: &mut Context, waiting: usize) -> bool {
        let is_lingering = self.is_lingering();
        if self.left == Some(0) && (is_lingering || self.has_slice_at(context.now)) {
            self.left = Some(waiting);
        }
        let Some(left @ 1..) = self.left else { return false };
        (self.left, self.linger) = (Some(left - 1), Linger::No);
        if is_lingering {
            self.settle(context);
        }
        true
    }

    /// Nobody waits, and the last holder awaits its release. Says whether to keep the lock.
    pub fn linger(&mut self, context: &Context) -> bool {
        let has_chance = self.left.is_some()
            && self.unproven.len() > 1
            && self.has_slice_at(context.now + self.round_trip);
        if context.returns < RETURNS_NEEDED {
            self.missed_chance = has_chance;
        } else if has_chance {
            self.linger = Linger::ForProof;
        }
        self.is_lingering()
    }

    pub fn is_lingering(&self) -> bool {
        self.linger != Linger::No
    }

    pub fn lingers_until(&self) -> Option<Time> {
        self.is_lingering().then_some(self.slice_ends)
    }

    pub fn recalled(&mut self) {
        if self.linger == Linger::ForCallers {
            self.linger = Linger::InVain;
        }
    }

    /// While it lingers and nobody waits: says whether to give the lock up.
    pub fn gives_up(&self, now: Time) -> bool {
        self.linger == Linger::InVain || self.left.is_none() || now >= self.slice_ends
    }

    /// When to ask Redis whether the claim still holds the lock.
    pub fn question_due(&self) -> Option<Time> {
        let &(_, left_at) = self.unproven.first()?;
        match self.linger {
            Linger::No if self.last_hold_was_brief => Some(left_at + QUESTION_PAUSE),
            Linger::No | Linger::ForProof => Some(left_at),
            Linger::ForCallers | Linger::InVain => None,
        }
    }

    /// A request that was `sent` then found that the claim held the lock.
    pub fn proven(&mut self, context: &mut Context, sent: Time) {
        self.round_trip = context.now.saturating_sub(sent);
        self.proven_until = self.proven_until.max(sent);
        if !self.is_lingering() {
            self.settle(context);
        } else if self.linger == Linger::ForProof && self.is_all_proven() {
            self.linger = Linger::ForCallers;
            self.settle(context);
        }
    }

    /// Whether Redis has shown every hold whose release is awaited to be sound.
    fn is_all_proven(&self) -> bool {
        self.unproven.last().is_some_and(|(_, left_at)| *left_at <= self.proven_until)
    }

    /// The last holder has its proof, and waits only for the lock to be given up.
    pub fn is_last_hold_proven(&self) -> bool {
        matches!(self.linger, Linger::ForCallers | Linger::InVain)
    }

    /// The releases that the claim's own must answer.
    pub fn end(self) -> Vec<CallerId> {
        self.unproven.into_iter().map(|(call, _)| call).collect()
    }

    fn has_slice_at(&self, time: Time) -> bool {
        self.last_hold_was_brief && time < self.slice_ends
    }

    /// The last holder's release does not return while the lock lingers: its process might exit.
    fn settle(&mut self, context: &mut Context) {
        let others = &self.unproven[..self.unproven.len() - usize::from(self.is_lingering())];
        let sound = others.partition_point(|(_, left_at)| *left_at <= self.proven_until);
        let calls = self.unproven.drain(..sound);
        context.effects.extend(calls.map(|(call, _)| Effect::Settle { call, outcome: Ok(()) }));
    }
}
