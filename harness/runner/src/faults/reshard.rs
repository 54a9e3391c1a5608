//! `reshard`: moves key 0's slot to another primary, by the steps of `redis-cli --cluster reshard`.

use std::time::Duration;

use anyhow::{Context, Result};
use lockstorm_model::time::nanos;
use lockstorm_testbed::{Server, Testbed};
use tokio::time::{sleep, timeout};

use super::Injection;

const KEYS_AT_ONCE: usize = 100;
/// The source does nothing else while it waits for the destination.
const MIGRATE_TIMEOUT_MS: u64 = 1000;
/// Other faults may keep a node from answering, or replace it.
const RETRY_DELAY: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(10);

pub async fn apply(injection: &Injection<'_>) -> Result<u64> {
    let (run, testbed) = (injection.run, injection.run.testbed);
    let (slot, sets) = (testbed.first_slot().await?, testbed.replica_sets().await?);
    let is_aimed =
        sets.iter().any(|set| set.serves(slot) && injection.targets.nodes.contains(&set.primary));
    let other = sets.iter().find(|set| !set.serves(slot) && testbed.is_awake(set.primary));
    let Some(other) = other.filter(|_| is_aimed) else { return Ok(0) };
    let migration = Migration { testbed, slot, destination: other.primary };
    let has_begun = migration.begin().await.is_ok();
    let halfway = async {
        run.sleep_until(injection.began + injection.length.map_or(0, nanos) / 2).await;
        // What does not move now moves at the end.
        let _ = migration.move_keys().await;
    };
    tokio::join!(injection.lasts(), async {
        tokio::select! {
            () = halfway => {}
            () = run.stopped() => {}
        }
    });
    let finish = async {
        while migration.finish().await.is_err() {
            sleep(RETRY_DELAY).await;
        }
    };
    Ok((timeout(PATIENCE, finish).await.is_ok() && has_begun).into())
}

struct Migration<'a> {
    testbed: &'a Testbed,
    slot: u16,
    /// A member of the replica set that gets the slot.
    destination: usize,
}

impl<'a> Migration<'a> {
    /// Returns the source and the destination of this moment, unless the slot has moved. Each step can be
    /// repeated.
    async fn begin(&self) -> Result<Option<[&'a Server; 2]>> {
        let sets = self.testbed.replica_sets().await?;
        let source =
            sets.iter().find(|set| set.serves(self.slot)).context("no primary has the slot")?;
        let destination = sets.iter().find(|set| {
            set.primary == self.destination || set.replicas.contains(&self.destination)
        });
        let destination = destination.context("the destination is gone")?;
        if source == destination {
            return Ok(None);
        }
        let [source, destination] =
            [source, destination].map(|set| &self.testbed.nodes[set.primary]);
        self.set_slot(destination, "IMPORTING", source).await?;
        self.set_slot(source, "MIGRATING", destination).await?;
        Ok(Some([source, destination]))
    }

    async fn move_keys(&self) -> Result<Option<[&'a Server; 2]>> {
        let Some([source, destination]) = self.begin().await? else { return Ok(None) };
        let (mut connection, address) = (source.connect().await?, destination.address());
        loop {
            let mut list = redis::cmd("CLUSTER");
            list.arg("GETKEYSINSLOT").arg(self.slot).arg(KEYS_AT_ONCE);
            let keys: Vec<Vec<u8>> = list.query_async(&mut connection).await?;
            if keys.is_empty() {
                return Ok(Some([source, destination]));
            }
            let mut migrate = redis::cmd("MIGRATE");
            migrate
                .arg(address.ip().to_string())
                .arg(address.port())
                .arg("")
                .arg(0)
                .arg(MIGRATE_TIMEOUT_MS);
            migrate.arg("REPLACE").arg("KEYS").arg(keys).exec_async(&mut connection).await?;
        }
    }

    /// The other nodes hear of it by gossip.
    async fn finish(&self) -> Result<()> {
        let Some([source, destination]) = self.move_keys().await? else { return Ok(()) };
        self.set_slot(destination, "NODE", destination).await?;
        self.set_slot(source, "NODE", destination).await
    }

    async fn set_slot(&self, node: &Server, state: &str, other: &Server) -> Result<()> {
        let id: String =
            redis::cmd("CLUSTER").arg("MYID").query_async(&mut other.connect().await?).await?;
        let mut order = redis::cmd("CLUSTER");
        order.arg("SETSLOT").arg(self.slot).arg(state).arg(id);
        Ok(order.exec_async(&mut node.connect().await?).await?)
    }
}
