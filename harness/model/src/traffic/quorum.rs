//! Makes one hold of those that an owner has on a majority of independent servers.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::history::{HoldEnd, HoldId, LockEvent, LockName, Return};
use crate::time::Nanos;

const ENDED_LIMIT: usize = 10_000;

/// A key, and the hash of an owner.
type Claim = (Arc<str>, u64);

pub struct Quorum {
    servers: usize,
    /// For each hold on one server.
    claims: FxHashMap<HoldId, Claim>,
    votes: FxHashMap<Claim, Votes>,
    /// For each key, the holds that lost their majority, with their owners.
    ended: FxHashMap<Arc<str>, Vec<(u64, Return)>>,
    ended_count: usize,
    refusals: usize,
}

#[derive(Default)]
struct Votes {
    holds: Vec<HoldId>,
    grant: Option<Grant>,
    /// The first end that was the owner's doing, or that a gap hid.
    excuse: Option<HoldEnd>,
    is_in_doubt: bool,
}

struct Grant {
    hold: HoldId,
    lock: LockName,
    client: Arc<str>,
    at: Nanos,
}

impl Quorum {
    pub fn new(servers: usize) -> Self {
        let (claims, votes, ended) = Default::default();
        Self { servers, claims, votes, ended, ended_count: 0, refusals: 0 }
    }

    /// What one server's event shows of the lock as a whole, if anything.
    pub fn combine(&mut self, owner: u64, at: Nanos, event: LockEvent) -> Option<LockEvent> {
        match event {
            LockEvent::Granted { hold, lock, client, ttl, is_sure } => {
                let claim = (lock.key.clone(), owner);
                self.claims.insert(hold, claim.clone());
                let votes = self.votes.entry(claim).or_default();
                votes.holds.push(hold);
                votes.is_in_doubt |= !is_sure;
                if votes.grant.is_some() || votes.holds.len() <= self.servers / 2 {
                    return None;
                }
                votes.grant = Some(Grant { hold, lock: lock.clone(), client: client.clone(), at });
                votes.excuse = None;
                if let Some(ended) = self.ended.get_mut(&lock.key) {
                    ended.retain(|(former, _)| *former != owner);
                    for (_, former) in ended {
                        former.successor.get_or_insert_with(|| (client.clone(), at));
                    }
                }
                Some(LockEvent::Granted { hold, lock, client, ttl, is_sure: !votes.is_in_doubt })
            }
            LockEvent::Renewed { hold, ttl, omitted } => {
                let votes = self.votes.get(self.claims.get(&hold)?)?;
                let whole = votes.grant.as_ref()?.hold;
                (votes.holds[0] == hold).then_some(LockEvent::Renewed { hold: whole, ttl, omitted })
            }
            LockEvent::Ended { hold, how } => self.end(hold, at, how),
            LockEvent::Returned(returned) => {
                let ended = self.ended.get_mut(&returned.lock.key)?;
                let place = ended.iter().position(|(former, _)| *former == owner)?;
                Some(LockEvent::Returned(Box::new(ended.remove(place).1)))
            }
            // Each server sees the same request.
            LockEvent::Refused { .. }
            | LockEvent::DeletedLate { .. }
            | LockEvent::CheckedLate { .. } => {
                self.refusals = (self.refusals + 1) % self.servers;
                (self.refusals == 0).then_some(event)
            }
        }
    }

    fn end(&mut self, hold: HoldId, at: Nanos, how: HoldEnd) -> Option<LockEvent> {
        let claim = self.claims.remove(&hold)?;
        let owner = claim.1;
        let Entry::Occupied(mut entry) = self.votes.entry(claim) else { return None };
        let votes = entry.get_mut();
        votes.holds.retain(|&other| other != hold);
        let is_excused = |how| matches!(how, HoldEnd::Released | HoldEnd::Unseen);
        let how = if how == HoldEnd::Released { how } else { votes.excuse.unwrap_or(how) };
        votes.excuse = is_excused(how).then_some(how);
        let grant = votes.grant.take_if(|_| votes.holds.len() <= self.servers / 2);
        // What is left of a released hold must not make a majority with a slow server's late grant.
        if grant.is_some() && how == HoldEnd::Released {
            votes.holds.drain(..).for_each(|spent| _ = self.claims.remove(&spent));
        }
        if votes.holds.is_empty() {
            entry.remove();
        }
        let Grant { hold, lock, client, at: granted } = grant?;
        if !is_excused(how) && how != HoldEnd::Withdrawn {
            self.ended_count += 1;
            if self.ended_count.is_multiple_of(ENDED_LIMIT) {
                self.ended.clear();
            }
            let ended = self.ended.entry(lock.key.clone()).or_default();
            let former = Return { hold, lock, client, granted, ended: at, how, successor: None };
            ended.push((owner, former));
        }
        Some(LockEvent::Ended { hold, how })
    }
}
