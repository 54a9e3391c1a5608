//! The scripts' operations. [`super::queue`] has those on a lock's queue.

use std::time::Duration;

use super::keys::{Binds, Entry, Keys, Ledger, ServerTime, whole_ms};
use super::{Delivery, Message, REDISSON, Receipts, Sender, Server, Subscribers, owner};
use crate::protocol::{Operation, RECEIPT_LIFE, Reply, Request, WITHDRAWAL_LIFE};

const FOREIGN_TURN: Duration = Duration::from_millis(25);
const FOREIGN_TURN_PERIOD: Duration = Duration::from_millis(100);

/// One call of a script.
pub(super) struct Script<'a> {
    pub server: &'a mut Server,
    pub now: ServerTime,
    pub sender: Sender,
    pub subscribers: &'a Subscribers,
    /// The lock at hand.
    pub lock: usize,
    pub first_token: Option<u64>,
    pub deliveries: Vec<Delivery>,
}

impl Script<'_> {
    pub fn run(&mut self, lock: usize, request: &Request) -> Reply {
        self.lock = lock;
        let owner = owner(self.sender.client, request.claim);
        match request.operation {
            Operation::Acquire { ttl, tokens, queue, .. } => {
                let Self { now: heard_at, sender: Sender { client, .. }, .. } = *self;
                let Request { claim, sent, .. } = *request;
                let entry =
                    queue.map(|terms| Entry { client, claim, heard_at, sent, terms, ttl, tokens });
                self.obstacle(&owner, entry)
                    .unwrap_or_else(|| Reply::Granted { token: self.grant(&owner, ttl, tokens) })
            }
            Operation::Confirm { ttl, last_token } => {
                let held = self.lengthen(&owner, ttl, Duration::ZERO);
                if held {
                    self.raise_floor(last_token);
                }
                Reply::Held(held)
            }
            // It writes even when the lease is long enough, so that WAIT vouches for it.
            Operation::Renew { ttl } => {
                Reply::Held(self.lengthen(&owner, ttl, Duration::from_millis(1)))
            }
            Operation::Verify => Reply::Held(self.holder() == Some(&owner)),
            Operation::Release { entered, page, withdraws, resent } => {
                if withdraws {
                    let mut ledger = self.ledger();
                    ledger.withdrawn.insert(owner.clone(), self.now + WITHDRAWAL_LIFE);
                    self.save(ledger, WITHDRAWAL_LIFE);
                }
                let held = self.release(&owner, entered || !self.sender.is_quorum);
                if held && entered {
                    self.write_receipt(page, request.claim);
                }
                Reply::Held(held || entered && resent && self.has_receipt(page, request.claim))
            }
            Operation::Force { ref owner } => Reply::Held(self.release(owner, true)),
            Operation::Inspect => Reply::Holder(self.keys().lock.as_ref().map(|key| {
                // Neither library makes a lock that never expires.
                key.expires.map_or(String::new(), |_| key.owner.clone())
            })),
        }
    }

    pub fn keys(&mut self) -> &mut Keys {
        &mut self.server.locks[self.lock]
    }

    /// Lengthens the owner's lease to `ttl`, and by at least `step`. Says whether it has one.
    fn lengthen(&mut self, owner: &str, ttl: Duration, step: Duration) -> bool {
        let wanted = whole_ms(self.now) + ttl;
        let key = self.keys().lock.as_mut().filter(|key| key.owner == owner);
        key.map(|key| key.expires = key.expires.map(|end| wanted.max(end + step))).is_some()
    }

    fn holder(&self) -> Option<&String> {
        self.server.locks[self.lock].lock.as_ref().map(|key| &key.owner)
    }

    /// Gives the token at which all the grants of this call start.
    fn raise_floor(&mut self, token: u64) -> u64 {
        let clock = self.now.as_micros() as u64;
        let first_token = *self.first_token.get_or_insert(clock.max(self.server.floor + 1));
        self.server.floor = self.server.floor.max(clock).max(token);
        first_token
    }

    pub fn grant(&mut self, owner: &str, ttl: Duration, tokens: u32) -> u64 {
        let (now, tokens) = (self.now, u64::from(tokens));
        self.keys().set(now, owner, Some(ttl));
        if self.sender.shares_counter {
            self.keys().counter += tokens;
            return self.keys().counter - tokens + 1;
        }
        let token = self.raise_floor(0);
        self.raise_floor(token + tokens - 1)
    }

    fn ledger(&mut self) -> Ledger {
        self.keys().claims.ledger.clone().unwrap_or_default()
    }

    fn save(&mut self, mut ledger: Ledger, life: Duration) {
        let now = self.now;
        ledger.withdrawn.retain(|_, forget_at| *forget_at >= now);
        self.keys().claims.keep(now, life);
        self.keys().claims.ledger = Some(ledger);
    }

    /// The reply to an acquire that cannot be granted.
    fn obstacle(&mut self, owner: &str, entry: Option<Entry>) -> Option<Reply> {
        let (now, holder) = (self.now, self.holder().cloned());
        if holder.is_none() && !self.keys().claims.exists() {
            return None;
        }
        let ledger = self.ledger();
        if ledger.withdrawn.contains_key(owner) {
            return Some(Reply::Busy { free_in: None, announced: false });
        }
        let is_bound = [Some(Binds::Everyone), Some(Binds::Client(self.sender.client))]
            .contains(&ledger.turn_binds);
        let turn = ledger.turn_began..ledger.turn_began + FOREIGN_TURN;
        let stands_back = is_bound && holder.is_none() && turn.contains(&now);
        if ledger.turn_binds.is_some() && !stands_back {
            self.save(Ledger { turn_binds: None, ..ledger }, FOREIGN_TURN_PERIOD);
        }
        if holder.as_deref() == Some(owner) {
            return None;
        }
        if let Some(entry) = entry
            && (holder.is_some() || stands_back || !self.keys().order.waiters.is_empty())
        {
            self.join(owner, entry);
        }
        if stands_back {
            let left = whole_ms(turn.end - now + Duration::from_micros(999));
            return Some(Reply::Busy { free_in: Some(left), announced: true });
        }
        if holder.is_some() || self.hand_off(Some(owner)) {
            let announced = holder.is_some_and(|holder| !holder.starts_with("lockstorm."));
            return Some(Reply::Busy { free_in: self.keys().time_left(now), announced });
        }
        self.leave(owner);
        self.wake(false);
        None
    }

    /// Ends a claim, and says whether it held the lock.
    fn release(&mut self, owner: &str, passes_on: bool) -> bool {
        let held = self.keys().lock.take_if(|key| key.owner == owner).is_some();
        match held {
            true if passes_on => self.pass_on(),
            true => {}
            false => self.leave(owner),
        }
        held
    }

    fn pass_on(&mut self) {
        let (listeners, sender) = (&self.subscribers.listeners, self.sender);
        let is_free = !self.keys().claims.exists();
        if is_free && listeners.is_empty() {
            return;
        }
        let ledger = self.ledger();
        let yields = match sender.is_quorum {
            true => listeners.iter().any(|listener| *listener != sender.client),
            false => {
                listeners.contains(&REDISSON)
                    && self.now.abs_diff(ledger.turn_began) > FOREIGN_TURN_PERIOD
            }
        };
        if !yields && self.hand_off(None) {
            return;
        }
        let (lock, message) = (self.lock, Message::Announcement);
        self.deliveries.extend(listeners.iter().map(|&client| Delivery { client, lock, message }));
        if yields {
            let binds =
                if sender.is_quorum { Binds::Client(sender.client) } else { Binds::Everyone };
            let ledger = Ledger { turn_began: self.now, turn_binds: Some(binds), ..ledger };
            self.save(ledger, FOREIGN_TURN_PERIOD);
        }
        self.wake(true);
    }

    fn write_receipt(&mut self, page: u64, claim: u64) {
        let new = Receipts { expires: whole_ms(self.now) + RECEIPT_LIFE, ..Receipts::default() };
        let receipts = self.server.receipts.entry((self.sender.client, page)).or_insert(new);
        receipts.claims.insert(claim);
    }

    fn has_receipt(&mut self, page: u64, claim: u64) -> bool {
        // A write, so that WAIT vouches for the earlier release.
        self.raise_floor(0);
        let receipts = self.server.receipts.get(&(self.sender.client, page));
        receipts.is_some_and(|receipts| receipts.claims.contains(&claim))
    }
}
