//! What the scripts promise for one name, in a few lines. The tests in `tests/redis` hold the real
//! scripts to the same promises.

use std::collections::HashSet;
use std::time::Duration;

use crate::protocol::{Grant, Operation, Reply, Request, Time};

/// A client's number and one of its claims.
pub(super) type Owner = (usize, u64);

struct Queued {
    owner: Owner,
    heard_at: Time,
    sent: Time,
    ttl: Duration,
    tokens: u32,
}

#[derive(Default)]
pub(super) struct Server {
    pub has_replicas: bool,
    lock: Option<(Owner, Time)>,
    queue: Vec<Queued>,
    withdrawn: HashSet<Owner>,
    released: HashSet<Owner>,
    last_token: u64,
}

impl Server {
    pub fn owner(&self, now: Time) -> Option<Owner> {
        self.lock.filter(|(_, expires)| now < *expires).map(|(owner, _)| owner)
    }

    pub fn expires(&self) -> Time {
        self.lock.map_or(Time::ZERO, |(_, expires)| expires)
    }

    /// The reply, and the hand-off that the request caused.
    pub fn run(
        &mut self,
        now: Time,
        client: usize,
        request: &Request,
    ) -> (Reply, Option<(Owner, Grant)>) {
        let owner = (client, request.claim);
        let holds = self.owner(now) == Some(owner);
        let busy = Reply::Busy { free_in: self.expires().checked_sub(now), announced: false };
        let reply = match request.operation {
            Operation::Acquire { .. } if self.withdrawn.contains(&owner) => busy,
            Operation::Acquire { ttl, tokens, joins, .. } => {
                self.queue.retain(|queued| queued.owner != owner);
                if holds || self.owner(now).is_none() {
                    Reply::Granted {
                        token: self.grant(now, owner, ttl, tokens),
                        confirmed: !self.has_replicas,
                    }
                } else {
                    self.queue.extend(joins.then_some(Queued {
                        owner,
                        heard_at: now,
                        sent: request.sent,
                        ttl,
                        tokens,
                    }));
                    busy
                }
            }
            Operation::Renew { ttl } | Operation::Confirm { ttl, .. } if holds => {
                self.lock = Some((owner, self.expires().max(now + ttl)));
                Reply::Held(true)
            }
            Operation::Release { withdraws, resent, .. } => {
                self.withdrawn.extend(withdraws.then_some(owner));
                self.queue.retain(|queued| queued.owner != owner);
                if holds {
                    self.released.insert(owner);
                    return (Reply::Held(true), self.hand_off(now));
                }
                Reply::Held(resent && self.released.contains(&owner))
            }
            _ => Reply::Held(holds),
        };
        (reply, None)
    }

    fn grant(&mut self, now: Time, owner: Owner, ttl: Duration, tokens: u32) -> u64 {
        self.lock = Some((owner, self.expires().max(now + ttl)));
        self.last_token += u64::from(tokens);
        self.last_token - u64::from(tokens) + 1
    }

    fn hand_off(&mut self, now: Time) -> Option<(Owner, Grant)> {
        self.lock = None;
        self.queue.retain(|queued| now - queued.heard_at <= Duration::from_secs(1));
        let Queued { owner, heard_at, sent, ttl, tokens } = self.queue.pop()?;
        let token = self.grant(now, owner, ttl, tokens);
        Some((
            owner,
            Grant {
                since: sent + (now - heard_at),
                ttl,
                token,
                tokens,
                confirmed: !self.has_replicas,
            },
        ))
    }
}
