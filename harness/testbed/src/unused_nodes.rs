//! Finds the private nodes that a lock never writes to. A fault on one of them harms nothing.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use lockstorm_model::history::Note;
use lockstorm_model::scenario::{FaultKind, Topology};
use lockstorm_system::clock;

use super::roles::ReplicaSet;
use super::{Server, Testbed};

const POLL: Duration = Duration::from_millis(5);
const STRAGGLER_PATIENCE: Duration = Duration::from_secs(2);
/// So many keys reach every primary of the largest cluster.
const KEYS_PLACED: u64 = 2_000;

impl Testbed {
    /// Names the private nodes that will have none of the run's keys, if there are any. Call it after
    /// the scratch cycles, which show where the lock writes, and before any fault.
    pub async fn unused_nodes(&self) -> Result<Option<Note>> {
        if !self.has_private_servers() {
            return Ok(None);
        }
        let sets = self.replica_sets().await?;
        let mut used = self.written_to(&sets).await;
        let is_all = !used.contains(&true);
        // A scratch key's slot says nothing of the others.
        if !is_all && matches!(self.variant.redis.topology, Topology::Cluster { .. }) {
            let slots = self.slots().await?;
            let may_move = self.variant.faults.iter().any(|fault| fault.kind == FaultKind::Reshard);
            used = sets
                .iter()
                .map(|set| may_move || slots.iter().any(|&slot| set.serves(slot)))
                .collect();
        }
        let unused = sets.into_iter().zip(used).filter(|(_, is_used)| !is_used);
        let nodes: Vec<usize> =
            unused.flat_map(|(set, _)| [set.primary].into_iter().chain(set.replicas)).collect();
        Ok((!nodes.is_empty()).then_some(Note::Unused { nodes, is_all }))
    }

    /// A quorum's lock returns once most nodes have answered, so the others get a moment more.
    async fn written_to(&self, sets: &[ReplicaSet]) -> Vec<bool> {
        let is_quorum = matches!(self.variant.redis.topology, Topology::Quorum { .. });
        let deadline_ns = clock::now() + clock::nanos(STRAGGLER_PATIENCE);
        // A server that cannot tell is taken to be in use.
        let ask = async |set: &ReplicaSet| {
            self.nodes[set.primary].has_been_written_to().await.unwrap_or(true)
        };
        loop {
            let used = join_all(sets.iter().map(ask)).await;
            let is_partial = is_quorum && used.contains(&true) && used.contains(&false);
            if !is_partial || clock::now() >= deadline_ns {
                return used;
            }
            clock::sleep(POLL).await;
        }
    }

    async fn slots(&self) -> Result<Vec<u16>> {
        let mut questions = redis::pipe();
        for key in 0..self.variant.load.keys.min(KEYS_PLACED) {
            questions.cmd("CLUSTER").arg("KEYSLOT").arg(self.key_name(key));
        }
        Ok(questions.query_async(&mut self.nodes[0].connect().await?).await?)
    }
}

impl Server {
    /// A server counts the commands inside scripts too, and the harness writes nothing.
    async fn has_been_written_to(&self) -> Result<bool> {
        let mut questions = redis::pipe();
        questions.cmd("ACL").arg("CAT").arg("write").cmd("INFO").arg("commandstats");
        let (writes, calls): (BTreeSet<String>, String) =
            questions.query_async(&mut self.connect().await?).await?;
        let mut called =
            calls.lines().filter_map(|line| line.strip_prefix("cmdstat_")?.split_once(':'));
        Ok(called.any(|(command, _)| writes.contains(command)))
    }
}
