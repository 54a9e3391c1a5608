//! What each Redis command does to a key, as far as a lock is concerned.

use super::line::{Words, hash};
use crate::time::Nanos;

pub const MILLISECOND: Nanos = 1_000_000;
/// A longer value is data.
const OWNER_LIMIT_BYTES: usize = 512;
/// A shorter number is a flag or a count, which many clients may use.
const IDENTITY_DIGITS: usize = 6;
/// Far enough to mean never, and near enough to be added to.
const DEADLINE_LIMIT_MS: i64 = 1 << 43;

/// A value, a field or a member that may name an owner. The text itself is never kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Owner {
    pub hash: u64,
    pub length: u32,
    /// Whether a request that carries it can be taken to come from the one that stored it.
    pub is_identity: bool,
}

impl Owner {
    pub fn of(word: &[u8]) -> Option<Self> {
        let is_count = word.len() < IDENTITY_DIGITS && word.iter().all(u8::is_ascii_digit);
        (word.len() <= OWNER_LIMIT_BYTES).then(|| Self {
            hash: hash(word),
            length: word.len() as u32,
            is_identity: !is_count && !word.eq_ignore_ascii_case(b"true"),
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Reads what may be the owner, or asks for this one.
    Compare(Option<Owner>),
    /// Asks whether the key is there.
    Exists,
    Watch,
    Store(Owner, Place),
    Remove(Removal),
    Expire(Expiry),
    /// A write that no lock makes.
    Data,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Value(Condition),
    Field,
    Member,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Always,
    Absent,
    Present,
    Equal(Owner),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    Key,
    /// Does nothing unless the key has this owner.
    Of(Owner),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Expiry {
    /// Nothing takes the expiry away.
    pub lease: Option<Lease>,
    pub only: Option<Only>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Lease {
    pub ttl: Nanos,
    /// The first moment at which the key is gone.
    pub deadline: Nanos,
}

/// The options `NX`, `XX`, `GT` and `LT` of `EXPIRE`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Only {
    First,
    Again,
    Later,
    Sooner,
}

impl Expiry {
    pub fn applies(self, current: Option<Lease>) -> bool {
        let end = |lease: Option<Lease>| lease.map_or(Nanos::MAX, |lease| lease.deadline);
        match self.only {
            None => true,
            Some(Only::First) => current.is_none(),
            Some(Only::Again) => current.is_some(),
            Some(Only::Later) => end(self.lease) > end(current),
            Some(Only::Sooner) => end(self.lease) < end(current),
        }
    }
}

/// A command's name or option in lower case. It is empty if it is too long to be one of ours.
pub struct Keyword([u8; 16], usize);

impl Keyword {
    pub fn of(word: &[u8]) -> Self {
        let mut letters = [0; 16];
        let Some(used) = letters.get_mut(..word.len()) else { return Self(letters, 0) };
        used.copy_from_slice(word);
        letters.make_ascii_lowercase();
        Self(letters, word.len())
    }

    pub fn get(&self) -> &[u8] {
        &self.0[..self.1]
    }
}

/// Tells `act` of each key and what is done to it. A command that the server must have refused does nothing.
pub fn actions<'a>(
    name: &[u8],
    mut words: Words<'a>,
    now: Nanos,
    mut act: impl FnMut(&'a [u8], Action),
) -> Option<()> {
    let mut each = |action| words.for_each(|key| act(key, action));
    match name {
        b"get" | b"mget" => each(Action::Compare(None)),
        b"exists" => each(Action::Exists),
        b"watch" => each(Action::Watch),
        b"del" | b"unlink" | b"getdel" => each(Action::Remove(Removal::Key)),
        b"rename" | b"renamenx" => each(Action::Data),
        b"getrange" | b"hrandfield" => act(words.next()?, Action::Compare(None)),
        b"hexists" | b"hget" | b"zscore" => {
            act(words.next()?, Action::Compare(Owner::of(words.next()?)))
        }
        b"set" => set(words.next()?, words.next()?, words, now, act)?,
        b"setex" | b"psetex" => {
            let (key, unit) = (words.next()?, if name == b"setex" { b"ex" } else { b"px" });
            let lease = lease(unit, words.next()?, now).filter(|lease| lease.ttl > 0)?;
            act(key, store(words.next()?, Place::Value(Condition::Always)));
            act(key, expire(Some(lease)));
        }
        b"setnx" | b"msetnx" | b"mset" => {
            let condition = if name == b"mset" { Condition::Always } else { Condition::Absent };
            loop {
                let key = words.next()?;
                act(key, store(words.next()?, Place::Value(condition)));
            }
        }
        b"hset" | b"hsetnx" | b"hincrby" => {
            let (key, field) = (words.next()?, words.next()?);
            // An owner's field holds how often it has entered.
            if words.eq([b"1"]) {
                act(key, store(field, Place::Field));
            }
        }
        b"zadd" => act(words.next()?, store(words.last()?, Place::Member)),
        b"hdel" | b"zrem" | b"delifeq" => {
            act(words.next()?, Action::Remove(Removal::Of(Owner::of(words.next()?)?)))
        }
        b"delex" => {
            let key = words.next()?;
            let action = match words.next().map(Keyword::of).as_ref().map(Keyword::get) {
                None => Action::Remove(Removal::Key),
                Some(b"ifeq") => Action::Remove(Removal::Of(Owner::of(words.next()?)?)),
                Some(_) => Action::Data,
            };
            act(key, action);
        }
        b"expire" | b"pexpire" | b"expireat" | b"pexpireat" => {
            let (key, lease) = (words.next()?, lease(name, words.next()?, now)?);
            let only = words.next().and_then(|word| match Keyword::of(word).get() {
                b"nx" => Some(Only::First),
                b"xx" => Some(Only::Again),
                b"gt" => Some(Only::Later),
                b"lt" => Some(Only::Sooner),
                _ => None,
            });
            if lease.ttl == 0 && only.is_none() {
                act(key, Action::Remove(Removal::Key));
            } else {
                act(key, Action::Expire(Expiry { lease: Some(lease), only }));
            }
        }
        b"persist" => act(words.next()?, expire(None)),
        b"incr" | b"incrby" | b"incrbyfloat" | b"decr" | b"decrby" | b"append" | b"setrange"
        | b"setbit" | b"getset" | b"getex" | b"move" | b"restore" | b"restore-asking" => {
            act(words.next()?, Action::Data)
        }
        _ => {}
    }
    Some(())
}

fn set<'a>(
    key: &'a [u8],
    value: &[u8],
    mut options: Words<'a>,
    now: Nanos,
    mut act: impl FnMut(&'a [u8], Action),
) -> Option<()> {
    let (mut condition, mut expiry) = (Condition::Always, Some(expire(None)));
    while let Some(option) = options.next() {
        match Keyword::of(option).get() {
            b"nx" => condition = Condition::Absent,
            b"xx" => condition = Condition::Present,
            b"ifeq" => condition = Condition::Equal(Owner::of(options.next()?)?),
            b"keepttl" => expiry = None,
            b"get" => {}
            unit @ (b"ex" | b"px" | b"exat" | b"pxat") => {
                let lease = lease(unit, options.next()?, now).filter(|lease| lease.ttl > 0)?;
                expiry = Some(expire(Some(lease)));
            }
            _ => {
                act(key, Action::Data);
                return None;
            }
        }
    }
    act(key, store(value, Place::Value(condition)));
    act(key, expiry?);
    Some(())
}

fn store(word: &[u8], place: Place) -> Action {
    Owner::of(word).map_or(Action::Data, |owner| Action::Store(owner, place))
}

fn expire(lease: Option<Lease>) -> Action {
    Action::Expire(Expiry { lease, only: None })
}

/// `unit` is a command or an option: it starts with `p` for milliseconds, and ends in `at` for a date.
fn lease(unit: &[u8], amount: &[u8], now: Nanos) -> Option<Lease> {
    let amount: i64 = str::from_utf8(amount).ok()?.parse().ok()?;
    let amount_ms = if unit.starts_with(b"p") { amount } else { amount.checked_mul(1000)? };
    let now_ms = (now / MILLISECOND) as i64;
    let end_ms = if unit.ends_with(b"at") { amount_ms } else { now_ms.checked_add(amount_ms)? };
    let end_ms = end_ms.clamp(now_ms, DEADLINE_LIMIT_MS) as Nanos;
    // The server counts whole milliseconds, and keeps a key through its last one.
    Some(Lease {
        ttl: (end_ms - now_ms as Nanos) * MILLISECOND,
        deadline: (end_ms + 1) * MILLISECOND,
    })
}
