//! Looks at what a run left on a server: lock keys, keys with no expiry, and channels.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use lockstorm_model::history::{Key, LeftLock, Note};
use redis::aio::MultiplexedConnection;

const SCAN_BATCH: usize = 5000;
const NO_KEY: i64 = -2;
const NO_EXPIRY: i64 = -1;

#[derive(Default)]
pub struct Leftovers {
    /// Whether each expires.
    locks: BTreeMap<Key, bool>,
    permanent: BTreeSet<Vec<u8>>,
    channels: BTreeSet<Vec<u8>>,
}

/// How the run's names look on a server.
pub struct Naming {
    /// In every name that belongs to the run. It has no character that is special in a pattern.
    pub prefix: String,
    /// What each driver's library puts before that to make a lock's key.
    pub key_prefixes: BTreeSet<String>,
    /// Numbers from this one on are scratch keys.
    pub keys: Key,
}

impl Naming {
    fn lock_of(&self, name: &[u8]) -> Option<Key> {
        let (library, number) = str::from_utf8(name).ok()?.split_once(&self.prefix)?;
        number.parse().ok().filter(|&key| key < self.keys && self.key_prefixes.contains(library))
    }

    /// Whether a name stems from the scratch cycle, which is no part of the run.
    fn is_scratch(&self, name: &[u8]) -> bool {
        let name = String::from_utf8_lossy(name);
        let number = name
            .split_once(&self.prefix)
            .and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
        number.and_then(|digits| digits.parse::<Key>().ok()).is_some_and(|key| key >= self.keys)
    }
}

impl Leftovers {
    /// Adds what one server has.
    pub async fn survey(
        &mut self,
        server: &mut MultiplexedConnection,
        naming: &Naming,
    ) -> Result<()> {
        let pattern = format!("*{}*", naming.prefix);
        let mut cursor = 0u64;
        loop {
            let mut scan = redis::cmd("SCAN");
            scan.arg(cursor).arg("MATCH").arg(&pattern).arg("COUNT").arg(SCAN_BATCH);
            let (next, names): (u64, Vec<Vec<u8>>) = scan.query_async(server).await?;
            self.classify(server, names, naming).await?;
            cursor = next;
            if cursor == 0 {
                break;
            }
        }
        for kind in ["CHANNELS", "SHARDCHANNELS"] {
            let channels: Vec<Vec<u8>> =
                redis::cmd("PUBSUB").arg(kind).arg(&pattern).query_async(server).await?;
            self.channels.extend(channels);
        }
        Ok(())
    }

    /// Whether more waiting could change what is reported. Keys with no expiry stay.
    pub fn may_still_go(&self) -> bool {
        !self.locks.is_empty() || !self.channels.is_empty()
    }

    pub fn note(self) -> Note {
        Note::Leftovers {
            locks: self.locks.into_iter().map(|(key, expires)| LeftLock { key, expires }).collect(),
            permanent_keys: self.permanent.len() as u64,
            channels: self.channels.len() as u64,
        }
    }

    async fn classify(
        &mut self,
        server: &mut MultiplexedConnection,
        names: Vec<Vec<u8>>,
        naming: &Naming,
    ) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let mut pipeline = redis::pipe();
        for name in &names {
            pipeline.cmd("PTTL").arg(name);
        }
        let lifetimes: Vec<i64> = pipeline.query_async(server).await?;
        for (name, lifetime) in
            names.into_iter().zip(lifetimes).filter(|(_, lifetime)| *lifetime != NO_KEY)
        {
            if let Some(key) = naming.lock_of(&name) {
                *self.locks.entry(key).or_insert(true) &= lifetime != NO_EXPIRY;
            }
            if lifetime == NO_EXPIRY && !naming.is_scratch(&name) {
                self.permanent.insert(name);
            }
        }
        Ok(())
    }
}
