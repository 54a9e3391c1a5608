//! The checks that compare clients' stamps, held to what is certain across shards.
//!
//! Each wraps the ordinary check. Where one shard's steps alone can show a violation, that shard
//! also has a check to itself, which is exact.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::clocks::{ShardOrder, SharedOrder};
use crate::attempt::{Attempt, Change, Ending, Outcome};
use crate::history::{Client, Key};
use crate::invariant::loss_reported::LossReported;
use crate::invariant::no_lost_update::NoLostUpdate;
use crate::invariant::rising_tokens::RisingTokens;
use crate::invariant::{Check, CheckState, Coverage, Violation};
use crate::scenario::{Resource, ResourceKind};
use crate::time::Nanos;

/// To other shards, a hold ends and is released a margin later than its stamps say.
pub struct Tokens {
    order: SharedOrder,
    own: Vec<RisingTokens>,
    across: RisingTokens,
    releases: VecDeque<(Nanos, Change, Attempt)>,
}

impl Tokens {
    pub fn new(order: SharedOrder) -> Self {
        let own = (0..order.borrow().count()).map(|_| RisingTokens::default()).collect();
        Self { order, own, across: RisingTokens::default(), releases: VecDeque::new() }
    }
}

impl Check for Tokens {
    fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        state: &CheckState,
        found: &mut Vec<Violation>,
    ) {
        let order = self.order.clone();
        let shards = &*order.borrow();
        let before = found.len();
        self.own[shards.of(attempt)].change(at, change, attempt, state, found);
        if shards.is_blind() {
            return;
        }
        while let Some(&(due, release, hold)) = self.releases.front()
            && due < at
        {
            self.releases.pop_front();
            self.across.change(due, release, &hold, state, found);
        }
        if let Change::Released(_) = change {
            self.releases.push_back((at.saturating_add(shards.margin), change, *attempt));
            return;
        }
        let latest = Attempt { exit: attempt.exit.saturating_add(shards.margin), ..*attempt };
        self.across.change(at, change, &latest, state, found);
        // Both may have found the same.
        found.truncate(before + 1);
    }

    fn coverage(&self, state: &CheckState) -> Coverage {
        let all = self.own.iter().chain([&self.across]).map(|check| check.coverage(state));
        let best = all.max_by_key(|&one| (one == Coverage::Tested, one != Coverage::Irrelevant));
        best.unwrap_or(Coverage::Irrelevant)
    }
}

/// Of two writers that surely overlap, one loses an update whichever wrote last, unless a third
/// had already done the work or raised the fence.
pub struct Updates {
    order: SharedOrder,
    resource: Resource,
    /// Only for a plain counter, where no third can prevent anything.
    own: Vec<NoLostUpdate>,
    across: NoLostUpdate,
    /// The clients whose hold may have found its work done.
    uncertain: FxHashSet<Client>,
    /// Each key's latest write that may not have happened.
    uncertain_writes: FxHashMap<Key, Nanos>,
    /// For a fenced `once` resource: each key's latest entry, and the keys whose work may have been
    /// done by a write that seems to come just after the fence rose.
    entered: FxHashMap<Key, Nanos>,
    maybe_done: FxHashSet<Key>,
}

impl Updates {
    pub fn new(resource: Resource, order: SharedOrder) -> Self {
        let check = || NoLostUpdate::new(resource);
        let alone = if resource == Resource::default() { order.borrow().count() } else { 0 };
        Self {
            order,
            resource,
            own: (0..alone).map(|_| check()).collect(),
            across: check(),
            uncertain: FxHashSet::default(),
            uncertain_writes: FxHashMap::default(),
            entered: FxHashMap::default(),
            maybe_done: FxHashSet::default(),
        }
    }

    fn follow_uncertainty(&mut self, change: Change, hold: &Attempt, shards: &ShardOrder) {
        let (is_once, is_fenced) = (self.resource.kind == ResourceKind::Once, self.resource.fenced);
        match change {
            Change::Answered(Outcome::Acquired) if is_once => {
                self.entered.extend(is_fenced.then_some((hold.key, hold.answered)));
                if shards.may_follow_a_write(hold) || self.maybe_done.contains(&hold.key) {
                    self.uncertain.insert(hold.client);
                } else {
                    self.uncertain.remove(&hold.client);
                }
            }
            Change::Exited(Ending::Finished) => {
                if self.uncertain.contains(&hold.client)
                    || (is_fenced && shards.may_follow_a_higher_token(hold))
                {
                    self.uncertain_writes.insert(hold.key, hold.exit);
                }
                if self.entered.get(&hold.key).is_some_and(|&at| hold.exit - at <= shards.margin) {
                    self.maybe_done.insert(hold.key);
                }
            }
            _ => {}
        }
    }
}

impl Check for Updates {
    fn coverage(&self, state: &CheckState) -> Coverage {
        self.across.coverage(state)
    }

    fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        state: &CheckState,
        found: &mut Vec<Violation>,
    ) {
        let order = self.order.clone();
        let shards = &*order.borrow();
        self.follow_uncertainty(change, attempt, shards);
        let (before, mut across) = (found.len(), Vec::new());
        if let Some(own) = self.own.get_mut(shards.of(attempt)) {
            own.change(at, change, attempt, state, found);
        }
        self.across.change(at, change, attempt, state, &mut across);
        let is_certain = |violation: &Violation| {
            surely_overlap(violation, shards)
                && self
                    .uncertain_writes
                    .get(&violation.key)
                    .is_none_or(|&at| at < violation.holds()[0].exit)
        };
        found.extend(across.into_iter().filter(is_certain));
        // Both may have found the same.
        found.truncate(before + 1);
    }
}

/// Only holders that surely overlapped had anything to be told.
pub struct Losses {
    order: SharedOrder,
    across: LossReported,
}

impl Losses {
    pub fn new(order: SharedOrder) -> Self {
        Self { order, across: LossReported::default() }
    }
}

impl Check for Losses {
    fn coverage(&self, state: &CheckState) -> Coverage {
        self.across.coverage(state)
    }

    fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        state: &CheckState,
        found: &mut Vec<Violation>,
    ) {
        let mut across = Vec::new();
        self.across.change(at, change, attempt, state, &mut across);
        found.extend(
            across.into_iter().filter(|violation| surely_overlap(violation, &self.order.borrow())),
        );
    }
}

fn surely_overlap(violation: &Violation, shards: &ShardOrder) -> bool {
    matches!(violation.holds(), [first, second] if !shards.are_apart(first, second) || shards.surely_overlap(first, second))
}
