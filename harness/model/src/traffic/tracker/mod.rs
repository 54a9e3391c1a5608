//! Follows the keys that may be locks. The traffic has no replies, so it works out each outcome.
//!
//! `rules` reads a request's effect on a key, and `ledger` records what follows from it.

mod ledger;
mod rules;

pub use ledger::Seen;
use ledger::{Ledger, SLACK};
use rules::Turn;
use wildmatch::WildMatch;

use super::command::{Condition, Place};
use super::keys::{Key, KeyId, Keys};
use super::line::readable;
use super::patterns::FamilyId;
use super::request::{Effect, Request};
use super::scripts::Scripts;
use crate::history::{HoldEnd, LockName};
use crate::time::Nanos;

#[derive(Default)]
pub struct Tracker {
    pub keys: Keys,
    ledger: Ledger,
    globs: Vec<WildMatch>,
    /// The holds of locks that were forgotten for lack of room.
    pub forgotten: u64,
}

impl Tracker {
    /// With `globs`, it follows only the keys that match one.
    pub fn new(globs: &[String]) -> Self {
        Self { globs: globs.iter().map(|glob| WildMatch::new(glob)).collect(), ..Self::default() }
    }

    pub fn scripts(&mut self) -> &mut Scripts {
        &mut self.ledger.scripts
    }

    pub fn seen(&mut self) -> &mut Vec<Seen> {
        &mut self.ledger.seen
    }

    /// From here on, the server's traffic is read.
    pub fn open(&mut self, server: usize, now: Nanos) {
        self.ledger.server(server).read_since = now;
    }

    pub fn apply(&mut self, server: usize, request: &Request) {
        if request.is_opaque {
            self.forget_all(server, request.stamp);
            return self.open(server, request.stamp);
        }
        for effect in &request.effects {
            let id = (server, effect.key);
            if request.script.is_none() && effect.compared {
                let key = self.keys.table.get_mut(&id);
                if key.as_ref().is_none_or(|key| key.hold.is_none()) {
                    self.ledger.note_miss(effect.key);
                }
                if let Some(key) = key {
                    self.ledger.patterns.families[key.family].is_read = true;
                    Turn { id, key, request, effect, ledger: &mut self.ledger }.check_owner();
                }
                continue;
            }
            if let Some((owner, Place::Member)) = effect.store
                && request.carries(owner)
            {
                self.ledger.note_waiter(owner, &request.client);
            }
            if may_be_lock(request, effect) && !self.keys.table.contains_key(&id) {
                self.add(id, request, effect);
            }
            let Some(key) = self.keys.table.get_mut(&id) else { continue };
            let weight = key.weight();
            key.used = request.stamp;
            Turn { id, key, request, effect, ledger: &mut self.ledger }.take();
            self.keys.weight += key.weight().saturating_sub(weight);
        }
        self.make_room(request.stamp);
    }

    /// Ends the leases that have surely run out.
    pub fn advance(&mut self, server: usize, now: Nanos) {
        while let Some(&(deadline, hash)) = self.ledger.server(server).deadlines.first()
            && deadline + SLACK <= now
        {
            self.ledger.server(server).deadlines.pop_first();
            if let Some(key) = self.keys.table.get_mut(&(server, hash)) {
                self.ledger.end((server, hash), key, deadline, HoldEnd::Expired);
                self.keys.weight += 1;
            }
        }
    }

    /// Of one database, or of all.
    pub fn flush(&mut self, server: usize, database: Option<u32>, now: Nanos) {
        for (&id, key) in &mut self.keys.table {
            if id.0 == server && database.is_none_or(|database| database == key.database) {
                self.keys.weight += usize::from(key.hold.is_some());
                self.ledger.end(id, key, now, HoldEnd::Flushed);
            }
        }
    }

    /// Nothing that was known of the server can be trusted after a gap.
    pub fn forget_all(&mut self, server: usize, now: Nanos) {
        for (id, mut key) in self.keys.table.extract_if(|id, _| id.0 == server) {
            self.ledger.end(id, &mut key, now, HoldEnd::Unseen);
        }
    }

    fn add(&mut self, id: KeyId, request: &Request, effect: &Effect) {
        let name = readable(request.name(effect));
        if !self.globs.is_empty() && !self.globs.iter().any(|glob| glob.matches(&name)) {
            return;
        }
        let family = self.ledger.patterns.family_of(&name);
        let pattern = self.ledger.patterns.families[family].pattern.clone();
        let key = Key {
            lock: LockName { family: pattern, key: name.into() },
            family,
            database: request.database,
            hold: None,
            is_free: None,
            formers: Vec::new(),
            contenders: Vec::new(),
            used: request.stamp,
        };
        self.keys.table.insert(id, key);
        self.keys.weight += 1;
    }

    fn make_room(&mut self, now: Nanos) {
        let is_lock = |ledger: &Ledger, family: FamilyId| ledger.patterns.families[family].is_lock;
        for id in self.keys.surplus(|family| is_lock(&self.ledger, family)) {
            let Some(mut key) = self.keys.table.remove(&id) else { continue };
            if key.hold.is_some() && is_lock(&self.ledger, key.family) {
                self.forgotten += 1;
                self.open(id.0, now);
            }
            self.ledger.end(id, &mut key, now, HoldEnd::Unseen);
        }
    }
}

/// Whether it takes a key as a lock would, or renews one that was taken before the watch began.
fn may_be_lock(request: &Request, effect: &Effect) -> bool {
    let has_lease = effect.expiry.is_some_and(|expiry| expiry.lease.is_some());
    let is_scripted = request.script.is_some() && has_lease;
    match effect.store {
        Some((_, Place::Value(Condition::Absent))) => true,
        Some((owner, Place::Member)) => is_scripted && effect.asked == Some(owner),
        Some((owner, _)) => is_scripted && (effect.removal.is_some() || request.carries(owner)),
        None => is_scripted && effect.compared,
    }
}
