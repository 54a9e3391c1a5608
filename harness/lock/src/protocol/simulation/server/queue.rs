//! The part of `lock.lua` that keeps a lock's queue and hands the lock off.

use std::time::Duration;

use super::keys::Entry;
use super::script::Script;
use super::{Delivery, Message};
use crate::protocol::Grant;

const OFFER: Duration = Duration::from_secs(1);
const SKIPS_MAX: usize = 256;

impl Script<'_> {
    pub fn join(&mut self, owner: &str, mut entry: Entry) {
        if self.sender.is_replicated {
            entry.terms.ready_for = Duration::ZERO;
        }
        let (now, terms, keys) = (self.now, entry.terms, self.keys());
        let kept = keys.order.waiters.iter().find(|(_, other)| terms.is_idle && other == owner);
        let since = (now - terms.waited).min(kept.map_or(now, |(since, _)| *since));
        keys.order.add(now, terms.silent_after, since, owner);
        keys.claims.outlast(&keys.order);
        keys.claims.entries.insert(owner.into(), entry);
        keys.claims.has_idle |= terms.is_idle;
    }

    pub fn leave(&mut self, owner: &str) {
        if self.keys().order.remove(owner) {
            self.keys().claims.entries.remove(owner);
        }
    }

    /// Wakes every waiter if any is idle. Otherwise it wakes the first, if that `is_needed` or will
    /// soon be too long unheard of for an outright grant.
    pub fn wake(&mut self, is_needed: bool) {
        let wakes_all = std::mem::take(&mut self.keys().claims.has_idle);
        for owner in self.keys().queue().iter().take(if wakes_all { usize::MAX } else { 1 }) {
            let Some(&entry) = self.keys().claims.entries.get(owner) else { continue };
            let ready_for = entry.terms.ready_for;
            let is_fading = !ready_for.is_zero() && self.now > entry.heard_at + ready_for / 2;
            if wakes_all || is_needed || is_fading {
                self.tell(entry.client, Message::Wake);
            }
        }
    }

    /// Serves the first live waiter before `asker`, and says whether there was one.
    pub fn hand_off(&mut self, asker: Option<&str>) -> bool {
        for _ in 0..SKIPS_MAX {
            let Some(owner) = self.keys().order.pop() else { break };
            let entry = self.keys().claims.entries.remove(&owner);
            if asker == Some(&owner) {
                break;
            }
            if entry.is_some_and(|entry| self.serve(&owner, entry)) {
                self.wake(false);
                return true;
            }
        }
        false
    }

    fn serve(&mut self, owner: &str, entry: Entry) -> bool {
        let (now, Entry { client, claim, heard_at, terms, ttl, tokens, .. }) = (self.now, entry);
        if !self.subscribers.inboxes.contains(&client) {
            return false;
        }
        if (heard_at..heard_at + terms.ready_for).contains(&now) {
            let (since, token) = (entry.sent + (now - heard_at), self.grant(owner, ttl, tokens));
            self.tell(
                client,
                Message::Handed { claim, grant: Grant { since, ttl, token, tokens } },
            );
            return true;
        }
        self.tell(client, Message::Wake);
        let is_alive = now <= heard_at + terms.silent_after;
        if is_alive {
            self.keys().set(now, owner, Some(ttl.min(OFFER)));
        }
        is_alive
    }

    fn tell(&mut self, client: usize, message: Message) {
        if self.subscribers.inboxes.contains(&client) {
            self.deliveries.push(Delivery { client, lock: self.lock, message });
        }
    }
}
