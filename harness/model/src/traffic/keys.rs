//! What is known of each key that may be a lock, in a table of bounded size.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::command::{Lease, Owner};
use super::patterns::FamilyId;
use crate::history::{HoldEnd, HoldId, LockName};
use crate::time::Nanos;

/// Keys, former owners and contenders together. Above 28,672 the hash table would take twice the memory.
pub const LIMIT: usize = 28_000;
const FORMERS_LIMIT: usize = 64;
const CONTENDERS_LIMIT: usize = 8;

/// A server, and a key's hash on it.
pub type KeyId = (usize, u64);

pub struct Key {
    pub lock: LockName,
    pub family: FamilyId,
    pub database: u32,
    pub hold: Option<Hold>,
    /// Without a hold, whether it is free. Nothing, if no request has shown that either way.
    pub is_free: Option<bool>,
    /// The owners whose lock ended without their release, oldest first.
    pub formers: Vec<Former>,
    /// Requests that were taken as refused while that was in doubt.
    pub contenders: Vec<Claim>,
    pub used: Nanos,
}

#[derive(Clone)]
pub struct Claim {
    pub owner: Owner,
    pub client: Arc<str>,
    pub at: Nanos,
    pub lease: Option<Lease>,
    /// It asked for the key only if that was absent.
    pub is_exclusive: bool,
    /// The key had just been read and was absent, as when a cache is filled.
    pub follows_miss: bool,
    /// Another client's script gave it the key, so it may never have heard of that.
    pub is_handed_over: bool,
    /// A script made the value, or it names another key, as a job's id does. Any client may ask for it later.
    pub is_reference: bool,
}

pub struct Hold {
    /// Nothing for one that began before the watch, or that is kept for an owner who has not been told.
    pub id: Option<HoldId>,
    pub claim: Claim,
    pub is_sure: bool,
    /// The hash of the client that last sent `WATCH` for it.
    pub watcher: Option<u64>,
}

pub struct Former {
    pub id: HoldId,
    pub claim: Claim,
    pub ended: Nanos,
    pub how: HoldEnd,
    pub successor: Option<(Arc<str>, Nanos)>,
    /// Whether it seems to have asked since who owns the lock.
    pub has_checked: bool,
}

impl Key {
    pub fn holder(&self) -> Option<Owner> {
        self.hold.as_ref().map(|hold| hold.claim.owner)
    }

    pub fn deadline(&self) -> Option<Nanos> {
        Some(self.hold.as_ref()?.claim.lease?.deadline)
    }

    pub fn add_former(&mut self, former: Former) {
        push_bounded(&mut self.formers, former, FORMERS_LIMIT);
    }

    pub fn add_contender(&mut self, claim: Claim) {
        self.contenders.retain(|other| other.owner != claim.owner);
        push_bounded(&mut self.contenders, claim, CONTENDERS_LIMIT);
    }

    pub fn take_former(&mut self, is_it: impl Fn(&Former) -> bool) -> Option<Former> {
        Some(self.formers.remove(self.formers.iter().rposition(is_it)?))
    }

    pub fn weight(&self) -> usize {
        1 + self.formers.len() + self.contenders.len()
    }
}

fn push_bounded<T>(items: &mut Vec<T>, item: T, limit: usize) {
    if items.len() == limit {
        items.remove(0);
    }
    items.reserve_exact(1);
    items.push(item);
}

#[derive(Default)]
pub struct Keys {
    pub table: FxHashMap<KeyId, Key>,
    /// No less than the weight of the table.
    pub weight: usize,
}

impl Keys {
    /// The keys to forget, if it is full: first those that say least, and of those the oldest.
    pub fn surplus(&mut self, is_lock: impl Fn(FamilyId) -> bool) -> Vec<KeyId> {
        if self.weight < LIMIT {
            return Vec::new();
        }
        let rank = |(&id, key): (&KeyId, &Key)| {
            let is_in_use = key.hold.is_some() || !key.formers.is_empty();
            let worth = (is_in_use, is_lock(key.family), key.hold.is_some(), key.used);
            (worth, key.weight(), id)
        };
        let mut ranked: Vec<_> = self.table.iter().map(rank).collect();
        self.weight = ranked.iter().map(|(_, weight, _)| weight).sum();
        let mut surplus = Vec::new();
        let mut rest = &mut ranked[..];
        while self.weight > LIMIT * 3 / 4 {
            let count = rest.len() / 4;
            rest.select_nth_unstable_by_key(count, |(worth, ..)| *worth);
            let (least, others) = rest.split_at_mut(count + 1);
            self.weight -= least.iter().map(|(_, weight, _)| weight).sum::<usize>();
            surplus.extend(least.iter().map(|(.., id)| id));
            rest = others;
        }
        surplus
    }
}
