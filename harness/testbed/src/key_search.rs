//! Finds the key under which a driver's library keeps a lock. A search for leaks under the wrong name
//! finds none.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Result;
use lockstorm_drivers::protocol::Hello;
use lockstorm_system::clock;
use redis::RedisResult;

use super::Testbed;
use super::admin::Connection;

const POLL: Duration = Duration::from_millis(5);

/// What a library puts around a lock's name to make its key.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Affixes {
    pub before: String,
    pub after: String,
}

impl Affixes {
    pub fn declared(hello: &Hello) -> Self {
        Self { before: hello.key_prefix.clone(), after: String::new() }
    }

    pub fn around(&self, name: &str) -> String {
        format!("{}{name}{}", self.before, self.after)
    }

    fn of(key: &str, name: &str) -> Option<Self> {
        let (before, after) = key.split_once(name)?;
        let is_another_lock = after.starts_with(|next: char| next.is_ascii_digit());
        (!is_another_lock).then(|| Self { before: before.into(), after: after.into() })
    }
}

/// Looks for one lock's key again and again, since a hold is reported only after it has begun.
pub struct KeySearch<'a> {
    testbed: &'a Testbed,
    name: &'a str,
    declared: Affixes,
    looks: Vec<Look>,
}

struct Look {
    began_ns: u64,
    ended_ns: u64,
    /// Each key, and whether it expires.
    seen: BTreeSet<(Affixes, bool)>,
}

impl<'a> KeySearch<'a> {
    pub fn new(testbed: &'a Testbed, name: &'a str, hello: &Hello) -> Self {
        Self { testbed, name, declared: Affixes::declared(hello), looks: Vec::new() }
    }

    pub async fn run(&mut self) -> Infallible {
        // On a server that cannot be asked, the key is not found.
        let _ = self.look_repeatedly().await;
        std::future::pending().await
    }

    /// The lock's keys, as a look between these stamps saw them.
    pub fn found_within(&self, from_ns: u64, until_ns: u64) -> Vec<Affixes> {
        keys_seen(&self.looks, &self.declared, from_ns..=until_ns)
    }

    async fn look_repeatedly(&mut self) -> Result<()> {
        let mut primaries = Vec::new();
        for set in self.testbed.replica_sets().await? {
            primaries.push(self.testbed.endpoints.nodes[set.primary].admin.connect().await?);
        }
        loop {
            let (began_ns, mut seen) = (clock::now(), BTreeSet::new());
            for server in &mut primaries {
                self.look(server, &mut seen).await?;
            }
            self.looks.push(Look { began_ns, ended_ns: clock::now(), seen });
            clock::sleep(POLL).await;
        }
    }

    async fn look(
        &self,
        server: &mut Connection,
        seen: &mut BTreeSet<(Affixes, bool)>,
    ) -> RedisResult<()> {
        // A user's server may have millions of keys, and other databases are not ours to read.
        if !self.testbed.has_private_servers() {
            seen.extend(self.probe(server, self.declared.clone()).await?);
            return Ok(());
        }
        for database in server.databases().await? {
            redis::cmd("SELECT").arg(database).exec_async(server).await?;
            let keys: Vec<Vec<u8>> =
                redis::cmd("KEYS").arg(format!("*{}*", self.name)).query_async(server).await?;
            for key in
                keys.iter().filter_map(|key| Affixes::of(str::from_utf8(key).ok()?, self.name))
            {
                seen.extend(self.probe(server, key).await?);
            }
        }
        Ok(())
    }

    async fn probe(
        &self,
        server: &mut Connection,
        key: Affixes,
    ) -> RedisResult<Option<(Affixes, bool)>> {
        match redis::cmd("PTTL").arg(key.around(self.name)).query_async::<i64>(server).await {
            Ok(lifetime) => Ok((lifetime >= -1).then_some((key, lifetime >= 0))),
            Err(error) if error.redirect_node().is_some() => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// Unless the declared key is there, the lock's keys are those that expire: a counter of tokens does
/// not, and is no lock. If no look fell within the hold, any that saw a key will do. The driver's word
/// alone will not.
fn keys_seen(looks: &[Look], declared: &Affixes, hold: RangeInclusive<u64>) -> Vec<Affixes> {
    let is_within = |look: &&Look| hold.contains(&look.began_ns) && hold.contains(&look.ended_ns);
    let look = looks.iter().find(is_within).or(looks.iter().find(|look| !look.seen.is_empty()));
    let seen = || look.into_iter().flat_map(|look| &look.seen);
    let rank = |(affixes, expires): &(Affixes, bool)| (affixes == declared, *expires);
    let best = seen().map(rank).max();
    seen().filter(|key| Some(rank(key)) == best).map(|key| key.0.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_no_look_saw_is_not_taken_on_the_drivers_word() {
        let (declared, real) =
            (Affixes::default(), Affixes { before: "app:".into(), after: String::new() });
        let before = || Look { began_ns: 0, ended_ns: 5, seen: BTreeSet::new() };
        let across = Look { began_ns: 8, ended_ns: 30, seen: [(real.clone(), true)].into() };
        assert_eq!(keys_seen(&[before()], &declared, 10..=20), []);
        assert_eq!(keys_seen(&[before(), across], &declared, 10..=20), [real]);
    }
}
