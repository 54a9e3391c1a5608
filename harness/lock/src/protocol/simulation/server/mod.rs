//! A Redis server that runs the scripts, in Rust. [`crate::conformance`] holds it to the real ones.

mod keys;
mod queue;
mod script;

use std::collections::{BTreeMap, BTreeSet};

use crate::protocol::{Grant, Reply, Request};
pub(crate) use keys::{Keys, ServerTime};
use script::Script;

/// Locks are known by their numbers.
pub(crate) const LOCKS: usize = 2;
/// Stands among the clients' numbers for a client of another library.
pub(crate) const REDISSON: usize = 9;

pub(crate) fn client_id(client: usize) -> String {
    format!("lockstorm.{client:x}")
}

pub(crate) fn owner(client: usize, claim: u64) -> String {
    format!("{}:{claim}", client_id(client))
}

/// Who calls a script, and with what settings.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sender {
    pub client: usize,
    pub is_quorum: bool,
    /// Its grants must be waited for, so it takes none unasked.
    pub is_replicated: bool,
    pub shares_counter: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Subscribers {
    pub inboxes: BTreeSet<usize>,
    /// Those on Redisson's channels.
    pub listeners: BTreeSet<usize>,
}

/// What is published about a lock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Message {
    Wake,
    Handed {
        claim: u64,
        grant: Grant,
    },
    /// On Redisson's channel: the lock is free.
    Announcement,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Delivery {
    pub client: usize,
    pub lock: usize,
    pub message: Message,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Receipts {
    claims: BTreeSet<u64>,
    expires: ServerTime,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Server {
    pub locks: [Keys; LOCKS],
    /// What the next token must exceed.
    pub floor: u64,
    /// By the client, and the number of the page.
    receipts: BTreeMap<(usize, u64), Receipts>,
}

impl Server {
    pub fn expire(&mut self, now: ServerTime) {
        self.locks.iter_mut().for_each(|keys| keys.expire(now));
        let now = keys::whole_ms(now);
        self.receipts.retain(|_, receipts| receipts.expires >= now);
    }

    /// Deletes a client's pages of receipts before `first_needed`.
    pub fn forget_receipts(&mut self, client: usize, first_needed: u64) {
        self.receipts.retain(|&(its_client, page), _| its_client != client || page >= first_needed);
    }

    /// One script call, for requests of one kind, each with its lock.
    pub fn call(
        &mut self,
        now: ServerTime,
        sender: Sender,
        subscribers: &Subscribers,
        requests: &[(usize, Request)],
    ) -> (Vec<Reply>, Vec<Delivery>) {
        self.expire(now);
        let mut script = Script {
            server: self,
            now,
            sender,
            subscribers,
            lock: 0,
            first_token: None,
            deliveries: Vec::new(),
        };
        let replies = requests.iter().map(|(lock, request)| script.run(*lock, request)).collect();
        (replies, script.deliveries)
    }
}
