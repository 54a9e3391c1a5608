//! Finds the primary through Sentinels, and asks them again whenever something goes wrong.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use redis::{ConnectionInfo, RedisConnectionInfo, Value};
use tokio::sync::{Notify, watch};

use super::link::Link;
use super::scout::{self, Scout};
use super::{Address, Settings, wire};
use crate::Error;

/// One Sentinel's view.
struct Sighting {
    sentinel: usize,
    epoch: u64,
    address: Address,
}

struct Follower {
    service: String,
    model: ConnectionInfo,
    believed: Mutex<Sighting>,
    primary: watch::Sender<ConnectionInfo>,
    trouble: Arc<Notify>,
}

pub(super) async fn connect(
    sentinels: Vec<ConnectionInfo>,
    service: String,
    primary: RedisConnectionInfo,
    settings: Arc<Settings>,
) -> Result<Link, Error> {
    let scouts =
        || sentinels.iter().map(|server| Scout::new(server.clone(), settings.clone())).enumerate();
    let sightings =
        scouts().map(async |(number, mut scout)| locate(number, &mut scout, &service).await);
    let first =
        scout::first_answer(sightings, "`Servers::Sentinel` needs at least one Sentinel").await?;

    let model = sentinels[first.sentinel].clone().set_redis_settings(primary);
    let (primary, server) = watch::channel(first.address.like(&model));
    let trouble = Arc::new(Notify::new());
    let follower = Arc::new(Follower {
        service,
        model,
        believed: Mutex::new(first),
        primary,
        trouble: trouble.clone(),
    });
    for (number, scout) in scouts() {
        tokio::spawn(follower.clone().follow(number, scout, settings.clone()));
    }
    let unopened = Link::following(0, server, trouble, settings.clone());
    unopened.link.node.note_replicated();
    unopened.connect().await
}

impl Follower {
    async fn follow(self: Arc<Self>, number: usize, mut scout: Scout, settings: Arc<Settings>) {
        // The first answer may have come from a Sentinel that is behind, so all are asked once.
        self.look(number, &mut scout).await;
        while scout::next_trouble(&self.trouble, &settings).await {
            for _ in 0..scout::ROUNDS {
                self.look(number, &mut scout).await;
                tokio::time::sleep(scout::PAUSE).await;
            }
        }
    }

    async fn look(&self, number: usize, scout: &mut Scout) {
        match locate(number, scout, &self.service).await {
            Ok(sighting) => self.consider(sighting),
            Err(error) => tracing::debug!(%error, "a Sentinel did not name the primary"),
        }
    }

    /// The highest epoch wins. A lower one is believed only from the same Sentinel, which was reset.
    fn consider(&self, sighting: Sighting) {
        let mut believed = self.believed.lock().unwrap_or_else(PoisonError::into_inner);
        if sighting.epoch > believed.epoch || sighting.sentinel == believed.sentinel {
            if sighting.address != believed.address {
                tracing::info!(primary = %sighting.address, "following a failover");
                self.primary.send_replace(sighting.address.like(&self.model));
            }
            *believed = sighting;
        }
    }
}

async fn locate(sentinel: usize, scout: &mut Scout, service: &str) -> Result<Sighting, Error> {
    // The epoch is read first, so the address is at least as new. MASTER has an address too, but
    // keeps the old one until every replica has been reconfigured.
    let mut question = redis::pipe();
    question.cmd("SENTINEL").arg("MASTER").arg(service);
    question.cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(service);
    let values = scout.ask(&question).await?;
    if values[1] == Value::Nil {
        let sentinel = scout.server.addr();
        return Err(Error::Invalid(format!(
            "the Sentinel at {sentinel} does not know a service named {service:?}"
        )));
    }
    let state: HashMap<String, String> =
        redis::from_redis_value_ref(&values[0]).map_err(|_| wire::unexpected(&values[0]))?;
    let (host, port) =
        redis::from_redis_value_ref(&values[1]).map_err(|_| wire::unexpected(&values[1]))?;
    let epoch = state.get("config-epoch").and_then(|epoch| epoch.parse().ok());
    Ok(Sighting {
        sentinel,
        epoch: epoch.ok_or_else(|| wire::unexpected(&values[0]))?,
        address: Address { host, port },
    })
}
