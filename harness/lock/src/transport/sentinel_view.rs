//! What one Sentinel knows of a service, and what the views of several amount to.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use redis::{ConnectionInfo, Value};

use super::address::Address;
use super::query::{KnownReplicas, Query};
use super::wire;
use crate::Error;
use crate::protocol::Time;

/// Sentinels ping everything once a second, whatever `down-after-milliseconds` is. One that is cut
/// off must miss its peers before it misses the replicas, or it would vouch for a former primary.
const PEER_SILENCE_MS: u64 = 2000;
const REPLICA_SILENCE_MS: u64 = 2500;
const VIEW_LIFE: Duration = Duration::from_millis(1500);

type Instance = HashMap<String, String>;

#[derive(Clone)]
pub(super) struct View {
    pub epoch: u64,
    pub primary: Address,
    asked: Time,
    /// It sees the primary down, or a failover under way.
    objects: bool,
    /// It hears from a majority of the Sentinels, so no failover can escape it.
    has_majority: bool,
    replicas: KnownReplicas,
}

impl View {
    pub async fn read(query: &mut Query, service: &str, asked: Time) -> Result<Self, Error> {
        // The epoch is read first, so the address is at least as new. MASTER has an address too, but
        // keeps the old one until every replica has been reconfigured.
        let mut question = redis::pipe();
        for subject in ["MASTER", "GET-MASTER-ADDR-BY-NAME", "REPLICAS", "SENTINELS"] {
            question.cmd("SENTINEL").arg(subject).arg(service);
        }
        let values = query.ask(&question).await?;
        if values[1] == Value::Nil {
            let sentinel = query.server.addr();
            return Err(Error::Invalid(format!(
                "the Sentinel at {sentinel} does not know a service named {service:?}"
            )));
        }
        let state: Instance =
            redis::from_redis_value_ref(&values[0]).map_err(|_| wire::unexpected(&values[0]))?;
        let (host, port) =
            redis::from_redis_value_ref(&values[1]).map_err(|_| wire::unexpected(&values[1]))?;
        let primary = Address { host, port };
        let list = |value| redis::from_redis_value_ref::<Vec<Instance>>(value).ok();
        let (replicas, peers) = (list(&values[2]), list(&values[3]));
        let has_majority = replicas.is_some()
            && peers.is_some_and(|peers| {
                let heard = peers.iter().filter(|peer| is_up(peer, PEER_SILENCE_MS)).count();
                (heard + 1) * 2 > peers.len() + 1
            });
        Ok(Self {
            epoch: number(&state, "config-epoch").ok_or_else(|| wire::unexpected(&values[0]))?,
            asked,
            // After a promotion the flags are still those of the old primary.
            objects: is_at(&state, &primary)
                && (has_flag(&state, "s_down") || has_flag(&state, "failover_in_progress")),
            has_majority,
            replicas: replicas
                .map_or(KnownReplicas::UNKNOWN, |replicas| count(&replicas, &primary)),
            primary,
        })
    }

    fn names(&self, server: &ConnectionInfo) -> bool {
        Address::of(server).as_ref() == Some(&self.primary)
    }
}

fn count(replicas: &[Instance], primary: &Address) -> KnownReplicas {
    let alive =
        || replicas.iter().filter(|one| is_up(one, REPLICA_SILENCE_MS) && !is_at(one, primary));
    // One that has long said that it is a primary is the old one. One that has just begun to may be the new.
    let follows = |replica: &&Instance| {
        replica.get("role-reported").is_some_and(|role| role == "slave")
            || number(replica, "role-reported-time").is_some_and(|ms| ms < REPLICA_SILENCE_MS)
    };
    // The time is negative for a replica that has not been connected since it started.
    let (promotable, empty): (Vec<_>, Vec<_>) = alive()
        .filter(follows)
        .partition(|replica| number(replica, "master-link-down-time").is_some());
    KnownReplicas {
        listed: replicas.len() as u32,
        alive: alive().count() as u32,
        promotable: promotable.len() as u32,
        empty: empty.len() as u32,
    }
}

fn is_at(instance: &Instance, address: &Address) -> bool {
    instance.get("ip") == Some(&address.host)
        && number(instance, "port") == Some(address.port.into())
}

fn number(instance: &Instance, name: &str) -> Option<u64> {
    instance.get(name)?.parse().ok()
}

fn has_flag(instance: &Instance, wanted: &str) -> bool {
    instance.get("flags").is_some_and(|flags| flags.split(',').any(|flag| flag == wanted))
}

fn is_up(instance: &Instance, silence_ms: u64) -> bool {
    !has_flag(instance, "s_down")
        && number(instance, "last-ok-ping-reply").is_none_or(|ms| ms < silence_ms)
}

/// The last view of each Sentinel, by its number.
#[derive(Default)]
pub(super) struct Views(Mutex<HashMap<usize, View>>);

impl Views {
    pub fn all(&self) -> MutexGuard<'_, HashMap<usize, View>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// By the latest view that has `server` as the primary.
    pub fn replicas_of(&self, server: &ConnectionInfo) -> KnownReplicas {
        let views = self.all();
        let latest = views.values().filter(|view| view.names(server)).max_by_key(|view| view.asked);
        latest.map_or(KnownReplicas::UNKNOWN, |view| view.replicas)
    }

    /// The replicas of `server`, if a Sentinel in touch with a majority has just named it, and none
    /// that is as well informed objects.
    pub fn endorse(&self, server: &ConnectionInfo, now: Time) -> Option<KnownReplicas> {
        let views = self.all();
        let epoch = views.values().map(|view| view.epoch).max()?;
        let informed = || {
            let is_informed = move |view: &&View| {
                view.epoch == epoch && view.has_majority && now < view.asked + VIEW_LIFE
            };
            views.values().filter(is_informed)
        };
        let agree = informed().all(|view| view.names(server) && !view.objects);
        informed().map(|view| view.replicas).reduce(KnownReplicas::max).filter(|_| agree)
    }
}
