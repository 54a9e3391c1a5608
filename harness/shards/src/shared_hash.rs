//! The one hash on a user's Redis through which shards talk, and how a shard leaves.
//!
//! Each process has a field for its status, under a random id, and adds `ID:left` when it is done.
//! The server that has the hash is also the one whose clock they all read.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use lockstorm_system::BadInput;
use lockstorm_testbed::external::{External, Form, Url, block_on, cannot_remove};
use lockstorm_testbed::{Admin, PREFIX_STEM, if_allowed};
use redis::{Connection, RedisResult};
use serde::{Deserialize, Serialize};

use crate::status::digest;

/// A shard whose status has not changed for this long is given up. It must exceed the
/// `TOUCH_LIMIT` of `lockstorm_model::shards`.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(10);
pub const POLL: Duration = Duration::from_millis(50);
const LIFETIME_MS: u64 = 60_000;
const PATIENCE: Duration = Duration::from_secs(3);

pub type Fields = HashMap<String, String>;

pub struct SharedHash {
    admin: Admin,
    key: String,
    connection: Option<Connection>,
}

/// All that the reaper needs to leave in a shard's place.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Membership {
    pub run_id: String,
    pub id: String,
    /// Each shard's id. Empty until they have met.
    pub members: Vec<String>,
}

impl Membership {
    /// Starts the name of every key that the fleet's workers use.
    pub fn stem(&self) -> Option<String> {
        Some(format!("{PREFIX_STEM}{}-", self.members.first()?))
    }
}

pub fn left(id: &str) -> String {
    format!("{id}:left")
}

impl SharedHash {
    /// Every shard finds the same server: a cluster's by the key's slot, a quorum's by its address.
    pub async fn find(external: &External, run_id: &str) -> Result<Self> {
        let key = format!("{PREFIX_STEM}{}:shards", digest(run_id));
        let mut nodes = external.primary_nodes().await?;
        nodes.sort_by_key(|node| &node.upstream);
        for node in nodes {
            let probe = redis::pipe().cmd("TIME").cmd("HGETALL").arg(&key).clone();
            match if_allowed(probe.exec_async(&mut node.admin.connect().await?).await) {
                Ok(Some(())) => {
                    return Ok(Self { admin: node.admin.clone(), key, connection: None });
                }
                Ok(None) => bail!(BadInput(format!(
                    "{} does not allow TIME and HGETALL, which shards need. Give the user the \
                     rights +time +@hash +@transaction +pexpire ~*{PREFIX_STEM}*",
                    node.upstream
                ))),
                Err(error) if external.url.form == Form::Cluster && is_redirect(&error) => {}
                Err(error) => bail!("{} refuses the shards' key: {error}", node.upstream),
            }
        }
        bail!("no primary serves {key}")
    }

    /// Writes a field. With `reads`, returns all of them as they were at that moment.
    pub fn post(&mut self, field: &str, text: &str, reads: bool) -> RedisResult<Option<Fields>> {
        let mut commands = redis::pipe();
        commands.atomic().hset(&self.key, field, text).ignore();
        commands.cmd("PEXPIRE").arg(&self.key).arg(LIFETIME_MS).ignore();
        if reads {
            commands.hgetall(&self.key);
        }
        Ok(self.ask(|server| commands.query::<Vec<Fields>>(server))?.pop())
    }

    /// Connects if it must, and again after an error.
    pub fn ask<T>(
        &mut self,
        ask: impl FnOnce(&mut Connection) -> RedisResult<T>,
    ) -> RedisResult<T> {
        let mut connection = self.connection.take().map_or_else(|| self.connect(), Ok)?;
        let answer = ask(&mut connection)?;
        self.connection = Some(connection);
        Ok(answer)
    }

    fn connect(&self) -> RedisResult<Connection> {
        let client = redis::Client::open(self.admin.info.clone())?;
        let connection = client.get_connection_with_timeout(PATIENCE)?;
        connection.set_read_timeout(Some(PATIENCE))?;
        connection.set_write_timeout(Some(PATIENCE))?;
        Ok(connection)
    }

    /// Says that this shard has left. Returns whether no living one is still there.
    fn deregister(&mut self, Membership { id, members, .. }: &Membership) -> RedisResult<bool> {
        let first = self.post(&left(id), "", true)?.unwrap_or_default();
        let remaining: Vec<&String> =
            members.iter().filter(|id| !first.contains_key(&left(id))).collect();
        let deadline = Instant::now() + SILENCE_LIMIT;
        while !remaining.is_empty() && Instant::now() < deadline {
            std::thread::sleep(POLL);
            let key = self.key.clone();
            let now: Fields = self.ask(|server| redis::cmd("HGETALL").arg(key).query(server))?;
            // One that gives any sign of life leaves later, and takes over the duty.
            if remaining
                .iter()
                .any(|&id| now.get(id) != first.get(id) || now.contains_key(&left(id)))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn erase(&mut self, ids: &[String]) -> RedisResult<()> {
        let mut erase = redis::cmd("HDEL");
        erase.arg(&self.key).arg(ids).arg(Vec::from_iter(ids.iter().map(|id| left(id))));
        self.ask(|server| erase.exec(server))
    }
}

fn is_redirect(error: &redis::RedisError) -> bool {
    let errors = error.clone().into_server_errors().unwrap_or_default();
    errors.iter().any(|(_, error)| error.code() == "MOVED")
}

/// Call it once the shard's workers are gone. The last to leave removes the fleet's keys, so none
/// goes while a worker may hold it. It blocks, and finds the servers anew, as the reaper must.
pub fn leave(url: &Url, membership: &Membership) -> Result<()> {
    let leave = async {
        let external = External::discover(url.clone()).await?;
        let mut hash = SharedHash::find(&external, &membership.run_id).await?;
        let Some(stem) = membership.stem() else {
            return Ok(hash.erase(std::slice::from_ref(&membership.id))?);
        };
        if hash.deregister(membership)? {
            external.remove_keys(&stem).await?;
            hash.erase(&membership.members)?;
        }
        Ok(())
    };
    block_on(leave).with_context(|| match membership.stem() {
        Some(stem) => cannot_remove(&stem),
        None => "cannot leave the other shards".into(),
    })
}
