//! Records each change of a key's holder: in the key, among its server's deadlines, and as an event.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::history::{HoldEnd, HoldId, LockEvent, Return};
use crate::time::Nanos;
use crate::traffic::command::{Lease, MILLISECOND, Owner};
use crate::traffic::keys::{Claim, Former, Hold, Key, KeyId};
use crate::traffic::line::{hash, readable};
use crate::traffic::patterns::{FamilyId, Patterns};
use crate::traffic::scripts::Scripts;

/// A command is stamped a little after it ran, so this close to a deadline it may have been on either side.
pub const SLACK: Nanos = 5 * MILLISECOND;
const RECENT_LIMIT: usize = 8192;

pub enum Seen {
    /// `at` is on the server's clock, and so are the stamps inside the event.
    LockEvent { family: FamilyId, owner: u64, at: Nanos, event: LockEvent },
    /// The family has shown itself to be one of locks.
    Lock(FamilyId),
}

#[derive(Default)]
pub struct Server {
    pub deadlines: BTreeSet<(Nanos, u64)>,
    /// A lease that began before this is unknown.
    pub read_since: Nanos,
}

#[derive(Default)]
pub struct Ledger {
    pub patterns: Patterns,
    pub scripts: Scripts,
    pub seen: Vec<Seen>,
    servers: Vec<Server>,
    holds: HoldId,
    /// By the hash of their address.
    clients: FxHashMap<u64, Arc<str>>,
    /// By the hash of an owner that a script has queued, the client that sent it.
    waiters: FxHashMap<u64, Arc<str>>,
    /// The keys that were lately read while absent, each in the place that its hash gives it.
    misses: Vec<u64>,
}

impl Ledger {
    pub fn server(&mut self, server: usize) -> &mut Server {
        if self.servers.len() <= server {
            self.servers.resize_with(server + 1, Server::default);
        }
        &mut self.servers[server]
    }

    pub fn client(&mut self, address: &[u8]) -> Arc<str> {
        if self.clients.len() == RECENT_LIMIT {
            self.clients.clear();
        }
        self.clients.entry(hash(address)).or_insert_with(|| readable(address).into()).clone()
    }

    pub fn note_waiter(&mut self, owner: Owner, address: &[u8]) {
        if self.waiters.len() == RECENT_LIMIT {
            self.waiters.clear();
        }
        let client = self.client(address);
        self.waiters.insert(owner.hash, client);
    }

    pub fn waiter(&mut self, owner: Owner) -> Arc<str> {
        self.waiters.remove(&owner.hash).unwrap_or_else(|| self.client(b"a waiter"))
    }

    pub fn note_miss(&mut self, key: u64) {
        self.misses.resize(RECENT_LIMIT, 0);
        self.misses[key as usize % RECENT_LIMIT] = key;
    }

    pub fn take_miss(&mut self, key: u64) -> bool {
        let place = self.misses.get_mut(key as usize % RECENT_LIMIT);
        place.filter(|missed| **missed == key).map(mem::take).is_some()
    }

    pub fn prove(&mut self, key: &Key) {
        if !mem::replace(&mut self.patterns.families[key.family].is_lock, true) {
            self.seen.push(Seen::Lock(key.family));
        }
    }

    pub fn tell(&mut self, key: &Key, owner: Owner, at: Nanos, event: LockEvent) {
        self.seen.push(Seen::LockEvent { family: key.family, owner: owner.hash, at, event });
    }

    /// Marks the key as taken, with no grant to show.
    pub fn occupy(&mut self, id: KeyId, key: &mut Key, claim: Claim) {
        self.move_deadline(id, key.deadline(), claim.lease);
        key.hold = Some(Hold { id: None, claim, is_sure: true, watcher: None });
    }

    pub fn grant(&mut self, id: KeyId, key: &mut Key, claim: Claim, is_sure: bool) {
        self.holds += 1;
        key.formers.retain(|former| former.claim.owner != claim.owner);
        key.contenders.retain(|contender| contender.owner != claim.owner);
        for former in key.formers.iter_mut().rev().take_while(|one| one.successor.is_none()) {
            former.successor = Some((claim.client.clone(), claim.at));
        }
        let granted = LockEvent::Granted {
            hold: self.holds,
            lock: key.lock.clone(),
            client: claim.client.clone(),
            ttl: claim.lease.map(|lease| lease.ttl),
            is_sure,
        };
        self.tell(key, claim.owner, claim.at, granted);
        self.move_deadline(id, key.deadline(), claim.lease);
        key.hold = Some(Hold { id: Some(self.holds), claim, is_sure, watcher: None });
    }

    pub fn renew(&mut self, id: KeyId, key: &mut Key, at: Nanos, lease: Option<Lease>) {
        let before = key.deadline();
        let Some(hold) = &mut key.hold else { return };
        hold.claim.lease = lease;
        self.move_deadline(id, before, lease);
        if let (Some(hold), owner) = (hold.id, hold.claim.owner) {
            self.tell(
                key,
                owner,
                at,
                LockEvent::Renewed { hold, ttl: lease.map(|one| one.ttl), omitted: 0 },
            );
        }
    }

    /// Ends the key's hold, if it has one. An owner that did not end it may come back.
    pub fn end(&mut self, id: KeyId, key: &mut Key, at: Nanos, how: HoldEnd) {
        self.move_deadline(id, key.deadline(), None);
        let Some(Hold { id: hold, claim, is_sure, .. }) = key.hold.take() else { return };
        key.is_free = Some(match how {
            HoldEnd::Released | HoldEnd::Deleted | HoldEnd::Flushed | HoldEnd::Lost => true,
            HoldEnd::Expired => is_sure,
            HoldEnd::Withdrawn | HoldEnd::Unseen => false,
        });
        let Some(hold) = hold else { return };
        self.tell(key, claim.owner, at, LockEvent::Ended { hold, how });
        match how {
            HoldEnd::Released | HoldEnd::Unseen => key.contenders.clear(),
            HoldEnd::Withdrawn => {
                let successor = Some((claim.client.clone(), claim.at));
                let preceded = key.formers.iter_mut().filter(|one| one.successor == successor);
                preceded.for_each(|former| former.successor = None);
                key.add_contender(claim);
            }
            // The delete may as well have been that of a holder from before the watch.
            HoldEnd::Deleted | HoldEnd::Flushed if !is_sure => {}
            _ => key.add_former(Former {
                id: hold,
                claim,
                ended: at,
                how,
                successor: None,
                has_checked: false,
            }),
        }
    }

    pub fn returned(&mut self, key: &Key, former: Former, at: Nanos) {
        let Former { id: hold, claim, ended, how, successor, .. } = former;
        if claim.owner.is_identity {
            let (lock, client, granted) = (key.lock.clone(), claim.client, claim.at);
            let returned = Return { hold, lock, client, granted, ended, how, successor };
            self.tell(key, claim.owner, at, LockEvent::Returned(Box::new(returned)));
        }
    }

    fn move_deadline(&mut self, (server, key): KeyId, from: Option<Nanos>, to: Option<Lease>) {
        let deadlines = &mut self.server(server).deadlines;
        from.inspect(|&deadline| _ = deadlines.remove(&(deadline, key)));
        deadlines.extend(to.map(|lease| (lease.deadline, key)));
    }
}
