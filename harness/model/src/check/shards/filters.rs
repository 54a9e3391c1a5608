//! The checks that compare clients' stamps, held to what is certain across shards.
//!
//! Each wraps the ordinary check. Where one shard's steps alone can show a violation, that shard
//! also has a check to itself, which is exact.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Shards;
use crate::attempt::{Attempt, Change, Ending, Outcome};
use crate::check::loss_reported::LossReported;
use crate::check::no_lost_update::NoLostUpdate;
use crate::check::rising_tokens::RisingTokens;
use crate::check::{Check, Coverage, Finding, Scene, Sighting};
use crate::history::{Client, Key};
use crate::invariant::Invariant;
use crate::scenario::{Resource, ResourceKind, Variant};
use crate::time::Nanos;

/// To other shards, a hold ends and is released a margin later than its stamps say.
pub struct Tokens {
    own: Vec<RisingTokens>,
    across: RisingTokens,
    releases: VecDeque<(Nanos, Change, Attempt)>,
}

impl Tokens {
    pub fn new(shards: &Shards) -> Self {
        let own = (0..shards.count()).map(|_| RisingTokens::default()).collect();
        Self { own, across: RisingTokens::default(), releases: VecDeque::new() }
    }
}

impl Check for Tokens {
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
        let shards = scene.shards.as_ref()?;
        let own = self.own[shards.of(attempt)].change(at, change, attempt, scene);
        if shards.is_blind() {
            return own;
        }
        while let Some(&(due, release, hold)) = self.releases.front()
            && due < at
        {
            self.releases.pop_front();
            self.across.change(due, release, &hold, scene);
        }
        if let Change::Released(_) = change {
            self.releases.push_back((at.saturating_add(shards.margin), change, *attempt));
            return own;
        }
        let latest = Attempt { exit: attempt.exit.saturating_add(shards.margin), ..*attempt };
        own.or(self.across.change(at, change, &latest, scene))
    }

    fn coverage(&self, scene: &Scene) -> Coverage {
        let all = self.own.iter().chain([&self.across]).map(|check| check.coverage(scene));
        let best = all.max_by_key(|&one| (one == Coverage::Tested, one != Coverage::Irrelevant));
        best.unwrap_or(Coverage::Irrelevant)
    }
}

/// Of two writers that surely overlap, one loses an update whichever wrote last, unless a third
/// had already done the work or raised the fence.
pub struct Updates {
    resource: Resource,
    /// Only for a plain counter, where no third can prevent anything.
    own: Vec<NoLostUpdate>,
    across: NoLostUpdate,
    /// The clients whose hold may have found its work done.
    doubted: FxHashSet<Client>,
    /// Each key's latest write that may not have happened.
    doubted_writes: FxHashMap<Key, Nanos>,
    /// For a fenced `once` resource: each key's latest entry, and the keys whose work may have been
    /// done by a write that seems to come just after the fence rose.
    entered: FxHashMap<Key, Nanos>,
    maybe_done: FxHashSet<Key>,
}

impl Updates {
    pub fn new(variant: &Variant, shards: &Shards) -> Self {
        let resource = variant.resource;
        let check = || NoLostUpdate::new(resource);
        let alone = if resource == Resource::default() { shards.count() } else { 0 };
        Self {
            resource,
            own: (0..alone).map(|_| check()).collect(),
            across: check(),
            doubted: FxHashSet::default(),
            doubted_writes: FxHashMap::default(),
            entered: FxHashMap::default(),
            maybe_done: FxHashSet::default(),
        }
    }

    fn follow_doubts(&mut self, change: Change, hold: &Attempt, shards: &Shards) {
        let (is_once, is_fenced) = (self.resource.kind == ResourceKind::Once, self.resource.fenced);
        match change {
            Change::Answered(Outcome::Acquired) if is_once => {
                self.entered.extend(is_fenced.then_some((hold.key, hold.answered)));
                if shards.may_follow_a_write(hold) || self.maybe_done.contains(&hold.key) {
                    self.doubted.insert(hold.client);
                } else {
                    self.doubted.remove(&hold.client);
                }
            }
            Change::Exited(Ending::Finished) => {
                if self.doubted.contains(&hold.client)
                    || (is_fenced && shards.may_follow_a_higher_token(hold))
                {
                    self.doubted_writes.insert(hold.key, hold.exit);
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
    fn invariant(&self) -> Invariant {
        Invariant::NoLostUpdate
    }

    fn coverage(&self, scene: &Scene) -> Coverage {
        self.across.coverage(scene)
    }

    fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        scene: &Scene,
    ) -> Option<Finding> {
        let shards = scene.shards.as_ref()?;
        self.follow_doubts(change, attempt, shards);
        let own = self.own.get_mut(shards.of(attempt));
        let own = own.and_then(|check| check.change(at, change, attempt, scene));
        let is_certain = |finding: &Finding| {
            let Sighting::StaleWrite { overwritten, .. } = finding.sighting else { return false };
            surely_overlap(finding, shards)
                && self.doubted_writes.get(&finding.key).is_none_or(|&at| at < overwritten.exit)
        };
        own.or(self.across.change(at, change, attempt, scene).filter(is_certain))
    }
}

/// Only holders that surely overlapped had anything to be told.
#[derive(Default)]
pub struct Losses {
    across: LossReported,
    found: Vec<Finding>,
}

impl Check for Losses {
    fn invariant(&self) -> Invariant {
        Invariant::LossReported
    }

    fn coverage(&self, scene: &Scene) -> Coverage {
        self.across.coverage(scene)
    }

    fn change(
        &mut self,
        at: Nanos,
        change: Change,
        attempt: &Attempt,
        scene: &Scene,
    ) -> Option<Finding> {
        let shards = scene.shards.as_ref()?;
        let first = self.across.change(at, change, attempt, scene);
        let all = std::iter::successors(first, |_| self.across.also());
        self.found.extend(all.filter(|finding| surely_overlap(finding, shards)));
        self.also()
    }

    fn also(&mut self) -> Option<Finding> {
        self.found.pop()
    }
}

fn surely_overlap(finding: &Finding, shards: &Shards) -> bool {
    matches!(&finding.holds()[..], [first, second]
        if !shards.are_apart(first, second) || shards.surely_overlap(first, second))
}
