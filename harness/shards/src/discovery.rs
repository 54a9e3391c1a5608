//! How the shards of one run find each other, among whatever else waits or lingers under its name.

use std::time::{Duration, Instant};

use anyhow::Result;
use lockstorm_model::history::Shard;
use lockstorm_model::scenario::format_duration;
use lockstorm_system::BadInput;

use crate::heartbeat::{Disconnected, Heard, Heartbeat, State, silence};
use crate::shared_hash::Membership;

/// A process that waits for a fleet posts several times in this.
const FRESH: Duration = Duration::from_secs(1);

/// Returns each shard's id. Shard 0 names them, so that all agree on who is in.
pub async fn discover(
    heartbeat: &Heartbeat,
    shard: Shard,
    membership: &Membership,
    patience: Duration,
) -> Result<Vec<String>> {
    let (deadline, Shard { index, count }) = (Instant::now() + patience, shard);
    let own_id = &membership.id;
    let look = |state: &State| {
        let mut member_lists = state.others.values().map(|heard| &heard.status.members);
        if let Some(members) = member_lists.find(|members| members.contains(own_id)) {
            return Some(Ok(members.clone()));
        }
        let mut slots = vec![None; count];
        slots[index] = Some(own_id.clone());
        for (id, heard) in state.others.iter().filter(|(_, heard)| is_waiting(heard, state)) {
            if let Some(conflict) = state.own.conflict(&heard.status) {
                return Some(Err(BadInput::error(conflict)));
            }
            *slots.get_mut(heard.status.shard.index)? = Some(id.clone());
        }
        match slots.iter().cloned().collect() {
            Some(members) if index == 0 => Some(Ok(members)),
            _ => (Instant::now() >= deadline)
                .then(|| Err(absence(membership, &slots, patience, state))),
        }
    };
    let discovered = heartbeat.listen(heartbeat.change(|_| {}), look).await;
    let discovered = discovered.map_err(|Disconnected(why)| anyhow::anyhow!(why))?;
    if discovered.as_ref().is_err_and(anyhow::Error::is::<BadInput>) {
        // So that the other sees the conflict too, and does not wait in vain.
        tokio::time::sleep(FRESH).await;
    }
    discovered
}

fn absence(
    membership: &Membership,
    slots: &[Option<String>],
    patience: Duration,
    state: &State,
) -> anyhow::Error {
    let count = slots.len();
    let absent = (0..count).filter(|&index| slots[index].is_none());
    let absent: Vec<String> = absent.map(|index| Shard { index, count }.to_string()).collect();
    let is_under_way = |heard: &Heard| heard.has_changed && heard.status.fleet.is_some();
    let advice = if state.others.values().any(is_under_way) {
        "A run of that name had already begun, and a shard cannot join or rejoin one. Start all \
             shards again, with a new --run-id"
    } else {
        "Start all shards with the same --redis and --run-id, or raise --shard-wait"
    };
    let (run, patience) = (&membership.run_id, format_duration(patience));
    let absent = if absent.is_empty() { "the word of shard 0".into() } else { absent.join(", ") };
    Disconnected(format!(
            "the shards of the run `{run}` did not all arrive within {patience}. Missing: {absent}. {advice}"
        ))
        .into()
}

/// Whether it is a living process that has no fleet yet.
fn is_waiting(heard: &Heard, state: &State) -> bool {
    heard.has_changed && heard.status.fleet.is_none() && silence(heard, state) < FRESH
}
