//! What one request's effect on one key means.
//!
//! A script's calls are evidence: one that compares the owner and then writes has found that owner
//! there. Such evidence overrules what was worked out from the clock.

use std::ops::RangeInclusive;

use super::ledger::{Ledger, SLACK};
use crate::history::{HoldEnd, LockEvent};
use crate::traffic::command::{Condition, Lease, Owner, Place, Removal};
use crate::traffic::keys::{Claim, Former, Hold, Key, KeyId};
use crate::traffic::line::hash;
use crate::traffic::patterns::Family;
use crate::traffic::request::{Effect, Request, UNIQUE_BYTES};
use crate::traffic::scripts::Habits;

/// From a random id to one with a date and a host's name.
const TOKEN_BYTES: RangeInclusive<u32> = UNIQUE_BYTES..=160;

pub struct Turn<'a> {
    pub id: KeyId,
    pub key: &'a mut Key,
    pub request: &'a Request,
    pub effect: &'a Effect,
    pub ledger: &'a mut Ledger,
}

impl Turn<'_> {
    pub fn take(mut self) {
        let Effect { removal, store, expiry, .. } = *self.effect;
        if self.effect.is_data {
            return self.treat_as_data();
        }
        let has_written = removal.is_some() || expiry.is_some();
        if self.effect.compared && has_written && store.is_none() {
            self.believe_script();
        } else {
            self.expire_if_due();
        }
        match removal {
            Some(Removal::Key) => self.delete(),
            Some(Removal::Of(owner)) => self.remove(owner),
            None => {}
        }
        match store {
            Some((owner, Place::Value(Condition::Absent))) => self.store_if_absent(owner),
            Some((owner, Place::Value(Condition::Present))) => self.store_if_present(owner),
            Some((owner, Place::Value(Condition::Equal(old)))) => self.store_if_equal(owner, old),
            Some((owner, place)) => self.store(owner, place),
            None if expiry.is_some() => self.set_expiry(),
            None if removal.is_none() => self.look(),
            None => {}
        }
    }

    fn believe_script(&mut self) {
        let (request, effect) = (self.request, self.effect);
        let is_named = |claim: &Claim| request.compares(effect, claim.owner);
        if let Some(hold) = self.key.hold.as_mut().filter(|hold| is_named(&hold.claim)) {
            hold.is_sure = true;
            self.learn(|habits| habits.writes = true);
            return;
        }
        let was_alive = self.key.take_former(|former| is_named(&former.claim)).is_some();
        let contender = self.key.contenders.iter().find(|claim| is_named(claim)).cloned();
        if self.key.hold.as_ref().is_some_and(|hold| !hold.is_sure) {
            self.end(HoldEnd::Withdrawn);
        } else if was_alive || contender.is_some() {
            self.end(HoldEnd::Unseen);
        }
        if let Some(claim) = contender {
            self.ledger.grant(self.id, self.key, claim, true);
        }
    }

    /// A holder whose own request is too close to call gets the benefit of the doubt.
    fn expire_if_due(&mut self) {
        let is_holders = match (self.effect.removal, self.effect.store) {
            (Some(Removal::Key), _) => true,
            (Some(Removal::Of(owner)), _) => self.key.holder() == Some(owner),
            (_, Some((owner, Place::Value(Condition::Always)))) => {
                self.effect.compared && self.key.holder() == Some(owner)
            }
            (_, Some((_, place))) => {
                matches!(place, Place::Value(Condition::Present | Condition::Equal(_)))
            }
            (None, None) => self.effect.expiry.is_some(),
        };
        if let Some(deadline) = self.key.deadline().filter(|&end| end <= self.request.stamp)
            && !is_holders
        {
            self.ledger.end(self.id, self.key, deadline, HoldEnd::Expired);
        }
    }

    fn delete(&mut self) {
        let sender = &self.request.client[..];
        let hold = self.key.hold.as_ref();
        if hold.is_some_and(|hold| self.request.compares(self.effect, hold.claim.owner)) {
            return self.release();
        }
        // A transaction fails if the key changes after `WATCH`, so the client's own check still stands.
        if hold.is_some_and(|hold| hold.watcher == Some(hash(sender))) {
            return self.release();
        }
        let is_free = hold.is_none();
        let is_holders = hold.is_some_and(|hold| hold.claim.client.as_bytes() == sender);
        let is_late = |former: &Former| {
            former.how == HoldEnd::Expired && (is_free || former.claim.client.as_bytes() == sender)
        };
        if !is_holders
            && !self.effect.compared
            && let Some(former) = self.key.take_former(is_late)
        {
            self.tell(former.claim.owner, LockEvent::DeletedLate { lock: self.key.lock.clone() });
        }
        if is_holders && self.is_held_by_token() {
            self.ledger.prove(self.key);
        }
        let holder = self.key.holder();
        self.end(HoldEnd::Deleted);
        if is_holders {
            self.key.take_former(|former| Some(former.claim.owner) == holder);
        }
        self.key.is_free = Some(true);
    }

    /// Whether the key was leased, if free, with a token that nobody reads. A cache is there to be read.
    fn is_held_by_token(&mut self) -> bool {
        let Family { has_data, is_read, .. } = *self.family();
        let is_token = |claim: &Claim| {
            claim.is_exclusive && claim.lease.is_some() && TOKEN_BYTES.contains(&claim.owner.length)
        };
        !has_data && !is_read && self.key.hold.as_ref().is_some_and(|hold| is_token(&hold.claim))
    }

    fn remove(&mut self, owner: Owner) {
        if self.key.holder() == Some(owner) {
            self.release();
        } else {
            self.come_back_unchecked(owner);
        }
    }

    fn release(&mut self) {
        if self.key.hold.as_ref().is_some_and(|hold| hold.id.is_some()) {
            self.ledger.prove(self.key);
        }
        self.end(HoldEnd::Released);
    }

    fn store_if_absent(&mut self, owner: Owner) {
        let now = self.request.stamp;
        let follows_miss = self.ledger.take_miss(self.effect.key);
        self.family().is_read |= follows_miss;
        let is_reference = self.request.script.is_some()
            && (!self.request.carries(owner) || self.request.names_a_key(owner));
        let claim = Claim { follows_miss, is_reference, ..self.claim(owner, true) };
        let is_close = |deadline: u64| deadline.abs_diff(now) < SLACK;
        let has_just_ended = self.key.formers.last().is_some_and(|former| {
            former.how == HoldEnd::Expired && former.successor.is_none() && is_close(former.ended)
        });
        // An owner that asks anew has given up its old hold, and one that asks again did not get it.
        self.key.take_former(|former| former.claim.owner == owner);
        if self.key.hold.as_ref().is_some_and(|hold| !hold.is_sure && hold.claim.owner == owner)
            && owner.length >= UNIQUE_BYTES
        {
            self.end(HoldEnd::Withdrawn);
        }
        if let Some(hold) = &self.key.hold {
            if !hold.is_sure || self.key.deadline().is_some_and(is_close) {
                self.key.add_contender(claim);
            }
            return self.refuse();
        }
        let is_sure = self.is_surely_free() && !has_just_ended;
        self.ledger.grant(self.id, self.key, claim, is_sure);
    }

    /// Of a key with no known holder. A lease like this one from before the watch would have run out.
    fn is_surely_free(&mut self) -> bool {
        let read_for = self.request.stamp.saturating_sub(self.ledger.server(self.id.0).read_since);
        self.key.is_free.unwrap_or(self.lease().is_some_and(|lease| lease.ttl < read_for))
    }

    fn store_if_present(&mut self, owner: Owner) {
        if self.key.holder() != Some(owner) {
            if let Some(former) = self.key.take_former(|former| former.claim.owner == owner) {
                self.ledger.returned(self.key, former, self.request.stamp);
            }
            if self.key.hold.is_some() && !self.family().is_lock {
                return self.treat_as_data();
            }
            if let Some(hold) = &mut self.key.hold {
                hold.claim.owner = Owner { is_identity: false, ..owner };
            }
        }
        self.renew();
    }

    fn store_if_equal(&mut self, owner: Owner, old: Owner) {
        if owner != old {
            self.treat_as_data();
        } else if self.key.holder() == Some(owner) {
            self.ledger.prove(self.key);
            self.renew();
        } else {
            self.come_back_unchecked(owner);
        }
    }

    /// The store itself is sure to succeed, so any condition was the script's.
    fn store(&mut self, owner: Owner, place: Place) {
        let Effect { compared, checked_existence, asked, .. } = *self.effect;
        let is_carried = self.request.carries(owner);
        match &self.key.hold {
            Some(hold) if hold.claim.owner == owner && hold.id.is_some() => return self.renew(),
            _ if place == Place::Member && asked != Some(owner) => return,
            None if place == Place::Field && !is_carried => return self.hand_over(owner),
            _ if !is_carried || self.lease().is_none() => return self.treat_as_data(),
            Some(hold) if hold.id.is_some() => {
                let is_replaced = self.request.carries(hold.claim.owner);
                let has_found_none =
                    checked_existence || (compared && matches!(place, Place::Value(_)));
                if self.key.deadline().is_some_and(|end| end < self.request.stamp + SLACK) {
                    self.end(HoldEnd::Expired);
                } else if has_found_none && !is_replaced && self.family().is_lock {
                    self.end(HoldEnd::Lost);
                } else {
                    return self.treat_as_data();
                }
            }
            _ => {}
        }
        // Otherwise it may be the renewal of a lock from before the watch.
        if checked_existence || (compared && self.is_surely_free()) {
            let family = self.key.family;
            self.learn(|habits| habits.note_grant(family));
        }
        let claim = self.claim(owner, checked_existence && owner.length >= UNIQUE_BYTES);
        self.ledger.grant(self.id, self.key, claim, true);
    }

    /// A script stored an owner that it had from a queue. That is a grant once the owner is told.
    fn hand_over(&mut self, owner: Owner) {
        let client = self.ledger.waiter(owner);
        let claim = Claim { client, is_handed_over: true, ..self.claim(owner, false) };
        if claim.lease.is_some() && self.request.announces(owner) {
            self.ledger.grant(self.id, self.key, claim, true);
        } else if claim.lease.is_some() {
            self.ledger.occupy(self.id, self.key, claim);
        }
    }

    fn set_expiry(&mut self) {
        match &self.key.hold {
            Some(hold) => {
                if hold.claim.is_exclusive && self.request.compares(self.effect, hold.claim.owner) {
                    self.ledger.prove(self.key);
                }
                self.renew();
            }
            None if self.effect.compared && self.lease().is_some() => {
                let claim = self.claim(Owner::default(), false);
                self.ledger.occupy(self.id, self.key, claim);
            }
            None => {}
        }
    }

    /// The request left the key as it was.
    fn look(&mut self) {
        let (request, effect) = (self.request, self.effect);
        if let Some(hold) = self.key.hold.as_mut().filter(|_| effect.watched) {
            hold.watcher = Some(hash(&request.client));
        }
        let Some(script) = request.script else { return };
        let habits = self.ledger.scripts.habits(script);
        let is_named = |former: &Former| request.compares(effect, former.claim.owner);
        if habits.grants {
            self.key.take_former(|former| request.carries(former.claim.owner));
            // A script that takes keys of one family may only inspect those of another.
            let is_wanted = |hold: &Hold| hold.id.is_none() || habits.grants_in(self.key.family);
            let wanted = self.key.hold.as_ref().filter(|hold| is_wanted(hold));
            if wanted.is_some_and(|hold| !request.carries(hold.claim.owner)) {
                self.refuse();
            }
        } else if habits.looks && !habits.writes {
            self.check_owner();
        } else if let Some(former) = self.key.take_former(is_named) {
            // A waiter that missed its turn asks again, and that looks for any holder, not for itself.
            if !former.claim.is_handed_over || effect.asked.is_some() {
                self.come_back(former);
            }
        } else if let Some(hold) = &self.key.hold
            && request.compares(effect, hold.claim.owner)
        {
            if hold.is_sure {
                self.learn(|habits| habits.looks = true);
            } else {
                self.end(HoldEnd::Withdrawn);
            }
        }
    }

    /// The request only asks who holds the lock. A late holder that finds it lost may never release.
    pub fn check_owner(&mut self) {
        let (request, effect) = (self.request, self.effect);
        let is_holders = self.key.hold.as_ref().is_some_and(|hold| {
            hold.claim.client.as_bytes() == request.client
                || request.compares(effect, hold.claim.owner)
        });
        if !effect.compared || self.family().has_data {
            return;
        }
        // A plain `GET` names no owner, and a pool may send it on any connection of the holder's host.
        let is_plain = request.script.is_none() && effect.asked.is_none();
        let is_sender = |claim: &Claim| {
            request.compares(effect, claim.owner)
                || (is_plain
                    && !is_holders
                    && host(claim.client.as_bytes()) == host(&request.client))
        };
        let late = self.key.formers.iter_mut().rfind(|former| {
            former.how == HoldEnd::Expired && !former.has_checked && is_sender(&former.claim)
        });
        if let Some(former) = late {
            former.has_checked = true;
            let owner = former.claim.owner;
            self.tell(owner, LockEvent::CheckedLate { lock: self.key.lock.clone() });
        }
    }

    /// Nothing shows whether the command found its owner. One that seemed lost may only have shared the key.
    fn come_back_unchecked(&mut self, owner: Owner) {
        let former = self.key.take_former(|former| former.claim.owner == owner);
        if let Some(former) = former.filter(|former| former.how != HoldEnd::Lost) {
            self.come_back(former);
        }
    }

    fn come_back(&mut self, former: Former) {
        if former.claim.is_reference {
            return;
        }
        if former.claim.is_exclusive && former.claim.owner.is_identity && !self.family().has_data {
            self.ledger.prove(self.key);
        }
        self.ledger.returned(self.key, former, self.request.stamp);
    }

    fn refuse(&mut self) {
        let held = self.key.hold.as_ref().map(|hold| &hold.claim);
        if held.is_some_and(|claim| claim.is_exclusive && !claim.follows_miss)
            && !self.family().has_data
        {
            self.ledger.prove(self.key);
        }
        self.tell(Owner::default(), LockEvent::Refused { lock: self.key.lock.clone() });
    }

    fn renew(&mut self) {
        let current = self.key.hold.as_ref().and_then(|hold| hold.claim.lease);
        if let Some(expiry) = self.effect.expiry.filter(|expiry| expiry.applies(current)) {
            self.ledger.renew(self.id, self.key, self.request.stamp, expiry.lease);
        }
    }

    fn treat_as_data(&mut self) {
        self.family().has_data = true;
        self.end(HoldEnd::Unseen);
        self.key.formers.clear();
        self.key.is_free = Some(false);
    }

    fn claim(&mut self, owner: Owner, is_exclusive: bool) -> Claim {
        let client = self.ledger.client(&self.request.client);
        Claim {
            owner,
            client,
            at: self.request.stamp,
            lease: self.lease(),
            is_exclusive,
            follows_miss: false,
            is_handed_over: false,
            is_reference: false,
        }
    }

    fn lease(&self) -> Option<Lease> {
        self.effect.expiry?.lease
    }

    fn family(&mut self) -> &mut Family {
        &mut self.ledger.patterns.families[self.key.family]
    }

    fn learn(&mut self, learn: impl FnOnce(&mut Habits)) {
        if let Some(script) = self.request.script {
            learn(self.ledger.scripts.learn(script));
        }
    }

    fn end(&mut self, how: HoldEnd) {
        self.ledger.end(self.id, self.key, self.request.stamp, how);
    }

    fn tell(&mut self, owner: Owner, event: LockEvent) {
        self.ledger.tell(self.key, owner, self.request.stamp, event);
    }
}

/// A client's address without its port.
fn host(client: &[u8]) -> &[u8] {
    &client[..client.iter().rposition(|&byte| byte == b':').unwrap_or(client.len())]
}
