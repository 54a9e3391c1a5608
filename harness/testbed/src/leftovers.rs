//! Looks at what a run left on a server: lock keys, keys with no expiry, and channels.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use lockstorm_model::history::{Key, LeftLock, Note};
use lockstorm_model::scenario::Topology;
use redis::RedisResult;

use super::Testbed;
use super::admin::{Admin, Connection, if_allowed};
use super::key_search::Affixes;

/// Small enough not to hold up a server that has other work.
const SCAN_BATCH: usize = 1000;
const NO_KEY: i64 = -2;
const NO_EXPIRY: i64 = -1;

#[derive(Default)]
pub struct Leftovers {
    /// Whether each expires.
    locks: BTreeMap<Key, bool>,
    permanent: BTreeSet<Vec<u8>>,
    channels: BTreeSet<Vec<u8>>,
    /// Whether a server would not list its channels.
    missed_channels: bool,
}

/// How the run's names look on a server.
pub struct Naming {
    /// In every name that belongs to the run. It has no character that is special in a pattern.
    pub prefix: String,
    /// What each driver's library puts around a lock's name to make its key.
    pub affixes: BTreeSet<Affixes>,
    /// Numbers from this one on are scratch keys.
    pub keys: Key,
}

impl Naming {
    /// Matches all of the run's names.
    pub fn pattern(&self) -> String {
        pattern(&self.prefix)
    }

    pub fn lock_of(&self, name: &[u8]) -> Option<Key> {
        let (before, rest) = str::from_utf8(name).ok()?.split_once(&self.prefix)?;
        let mut known = self.affixes.iter().filter(|affixes| affixes.before == before);
        known
            .find_map(|known| rest.strip_suffix(&known.after)?.parse().ok())
            .filter(|&key| key < self.keys)
    }

    /// Whether a name stems from the scratch cycle, which is no part of the run.
    fn is_scratch(&self, name: &[u8]) -> bool {
        let name = String::from_utf8_lossy(name);
        let number = name
            .split_once(&self.prefix)
            .and_then(|(_, rest)| rest.split(|next: char| !next.is_ascii_digit()).next());
        number.and_then(|digits| digits.parse::<Key>().ok()).is_some_and(|key| key >= self.keys)
    }
}

impl Testbed {
    /// What the run has left on the primaries, or nothing if none can be asked. What a replica or a
    /// deposed primary still has keeps nobody from a lock.
    pub async fn leftovers(&self, naming: &Naming) -> Result<Option<Leftovers>> {
        let mut surveys = Vec::new();
        for set in self.replica_sets().await?.iter().filter(|set| self.is_awake(set.primary)) {
            match survey(
                &self.endpoints.nodes[set.primary].admin,
                naming,
                self.has_private_servers(),
            )
            .await
            {
                Ok(survey) => surveys.push(survey),
                // The cluster is in the middle of a failover.
                Err(error) if error.is_cluster_error() => return Ok(None),
                Err(_) if self.maxclients_reached().await.is_some() => return Ok(None),
                Err(error) => return Err(error).context("a server cannot be asked"),
            }
        }
        let blocking = match self.variant.redis.topology {
            Topology::Quorum { nodes } => nodes.div_ceil(2),
            _ => 1,
        };
        Ok((surveys.len() >= blocking).then(|| Leftovers::merge(surveys, blocking)))
    }
}

/// Walks over a server's keys that have the run's prefix in their names.
pub struct Scan {
    pattern: String,
    /// Nothing once the walk is over.
    cursor: Option<u64>,
}

impl Scan {
    pub fn new(prefix: &str) -> Self {
        Self { pattern: pattern(prefix), cursor: Some(0) }
    }

    /// Some more names, never none.
    pub async fn next(&mut self, server: &mut Connection) -> RedisResult<Option<Vec<Vec<u8>>>> {
        while let Some(cursor) = self.cursor {
            let mut scan = redis::cmd("SCAN");
            scan.arg(cursor).arg("MATCH").arg(&self.pattern).arg("COUNT").arg(SCAN_BATCH);
            let (next, names): (u64, Vec<Vec<u8>>) = scan.query_async(server).await?;
            self.cursor = (next != 0).then_some(next);
            if !names.is_empty() {
                return Ok(Some(names));
            }
        }
        Ok(None)
    }
}

/// Libraries put words of their own before a lock's name, as well as after it.
pub fn pattern(prefix: &str) -> String {
    format!("*{prefix}*")
}

/// On a user's server, it keeps to the database that it was given.
async fn survey(node: &Admin, naming: &Naming, is_private: bool) -> RedisResult<Leftovers> {
    let (mut found, mut server) = (Leftovers::default(), node.connect().await?);
    if is_private {
        for database in server.databases().await? {
            redis::cmd("SELECT").arg(database).exec_async(&mut server).await?;
            found.search(&mut server, naming).await?;
        }
    } else {
        found.search(&mut server, naming).await?;
    }
    for kind in ["CHANNELS", "SHARDCHANNELS"] {
        let mut list = redis::cmd("PUBSUB");
        list.arg(kind).arg(naming.pattern());
        match if_allowed(list.query_async::<Vec<Vec<u8>>>(&mut server).await)? {
            Some(channels) => found.channels.extend(channels),
            None => found.missed_channels = true,
        }
    }
    Ok(found)
}

impl Leftovers {
    /// A lock counts if it is on `blocking` nodes: on fewer, a quorum can still grant it.
    fn merge(surveys: Vec<Self>, blocking: usize) -> Self {
        let (mut merged, mut copies) = (Self::default(), BTreeMap::<Key, usize>::new());
        for survey in surveys {
            for (key, expires) in survey.locks {
                *merged.locks.entry(key).or_insert(true) &= expires;
                *copies.entry(key).or_default() += 1;
            }
            merged.permanent.extend(survey.permanent);
            merged.channels.extend(survey.channels);
            merged.missed_channels |= survey.missed_channels;
        }
        merged.locks.retain(|key, expires| copies[key] >= blocking || !*expires);
        merged
    }

    pub fn has_lock(&self, key: Key) -> bool {
        self.locks.contains_key(&key)
    }

    /// Whether more waiting could change what is reported. Keys with no expiry stay.
    pub fn may_still_go(&self) -> bool {
        !self.locks.is_empty() || !self.channels.is_empty()
    }

    pub fn note(&self) -> Note {
        Note::Leftovers {
            locks: self.locks.iter().map(|(&key, &expires)| LeftLock { key, expires }).collect(),
            permanent_keys: self.permanent.len() as u64,
            channels: (!self.missed_channels).then_some(self.channels.len() as u64),
        }
    }

    async fn search(&mut self, server: &mut Connection, naming: &Naming) -> RedisResult<()> {
        let mut scan = Scan::new(&naming.prefix);
        while let Some(names) = scan.next(server).await? {
            self.classify(server, names, naming).await?;
        }
        Ok(())
    }

    async fn classify(
        &mut self,
        server: &mut Connection,
        names: Vec<Vec<u8>>,
        naming: &Naming,
    ) -> RedisResult<()> {
        let mut pipeline = redis::pipe();
        for name in &names {
            pipeline.cmd("PTTL").arg(name);
        }
        let lifetimes: Vec<RedisResult<i64>> = pipeline.ignore_errors().query_async(server).await?;
        let lifetimes = lifetimes.into_iter().collect::<RedisResult<Vec<_>>>()?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_on_too_few_nodes_to_block_a_quorum_counts_only_if_it_never_expires() {
        let node = |locks: &[(Key, bool)]| Leftovers {
            locks: locks.iter().copied().collect(),
            ..Leftovers::default()
        };
        let surveys = vec![node(&[(0, true), (1, true)]), node(&[(1, true)]), node(&[(2, false)])];
        assert_eq!(Leftovers::merge(surveys, 2).locks, [(1, true), (2, false)].into());
    }
}
