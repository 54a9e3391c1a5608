//! What Redis stores for one lock, and when each part expires.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::protocol::{QueueTerms, Time};

/// A moment on a server's clock.
pub(crate) type ServerTime = Duration;

/// Expiries are kept in whole milliseconds, and a key lives through the last of them.
pub(super) fn whole_ms(time: ServerTime) -> ServerTime {
    Duration::new(time.as_secs(), time.subsec_millis() * 1_000_000)
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Key {
    /// It is empty for a key that is not a hash.
    pub owner: String,
    pub expires: Option<ServerTime>,
}

/// What a waiting claim asked for, and when.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Entry {
    pub client: usize,
    pub claim: u64,
    pub heard_at: ServerTime,
    pub sent: Time,
    pub terms: QueueTerms,
    pub ttl: Duration,
    pub tokens: u32,
}

/// Who stands back during a foreign client's turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Binds {
    Everyone,
    Client(usize),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Ledger {
    pub turn_began: ServerTime,
    pub turn_binds: Option<Binds>,
    /// Each owner with the time at which it may be forgotten.
    pub withdrawn: BTreeMap<String, ServerTime>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Claims {
    pub entries: BTreeMap<String, Entry>,
    pub ledger: Option<Ledger>,
    pub has_idle: bool,
    expires: ServerTime,
}

impl Claims {
    pub fn exists(&self) -> bool {
        !self.entries.is_empty() || self.ledger.is_some() || self.has_idle
    }

    /// To be called before a write, since a key that is made anew has no expiry to keep.
    pub fn keep(&mut self, now: ServerTime, life: Duration) {
        self.expires = kept(self.exists().then_some(self.expires), now, life);
    }

    /// Like [`Self::keep`], for as long as `order` lasts.
    pub fn outlast(&mut self, order: &Order) {
        self.expires = if self.exists() { self.expires.max(order.expires) } else { order.expires };
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Order {
    /// Sorted by the start of the wait.
    pub waiters: Vec<(ServerTime, String)>,
    expires: ServerTime,
}

impl Order {
    pub fn add(&mut self, now: ServerTime, life: Duration, since: ServerTime, owner: &str) {
        self.expires = kept((!self.waiters.is_empty()).then_some(self.expires), now, life);
        self.remove(owner);
        self.waiters.push((since, owner.into()));
        self.waiters.sort();
    }

    pub fn remove(&mut self, owner: &str) -> bool {
        self.waiters.extract_if(.., |(_, other)| other == owner).count() > 0
    }

    pub fn pop(&mut self) -> Option<String> {
        (!self.waiters.is_empty()).then(|| self.waiters.remove(0).1)
    }
}

fn kept(expires: Option<ServerTime>, now: ServerTime, life: Duration) -> ServerTime {
    let (now, life) = (whole_ms(now), whole_ms(life + Duration::from_micros(999)));
    expires.filter(|expires| *expires >= now + life).unwrap_or(now + 2 * life)
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Keys {
    pub lock: Option<Key>,
    pub(super) claims: Claims,
    pub(super) order: Order,
    pub(super) counter: u64,
}

impl Keys {
    /// The lock's key, unless it has expired.
    pub fn live(&self, now: ServerTime) -> Option<&Key> {
        self.lock.as_ref().filter(|key| key.expires.is_none_or(|end| whole_ms(now) <= end))
    }

    /// As PTTL gives it: nothing for a key that is missing or never expires.
    pub fn time_left(&self, now: ServerTime) -> Option<Duration> {
        Some(self.live(now)?.expires? - whole_ms(now))
    }

    pub fn queue(&self) -> Vec<String> {
        self.order.waiters.iter().map(|(_, owner)| owner.clone()).collect()
    }

    pub fn set(&mut self, now: ServerTime, owner: &str, ttl: Option<Duration>) {
        self.lock = Some(Key { owner: owner.into(), expires: ttl.map(|ttl| whole_ms(now) + ttl) });
    }

    pub(super) fn expire(&mut self, now: ServerTime) {
        if self.live(now).is_none() {
            self.lock = None;
        }
        if self.claims.expires < whole_ms(now) {
            self.claims = Claims::default();
        }
        if self.order.expires < whole_ms(now) {
            self.order = Order::default();
        }
    }
}
