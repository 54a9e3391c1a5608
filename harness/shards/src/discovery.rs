//! How the shards of one run find each other, among whatever else waits or lingers under its name.

use std::time::{Duration, Instant};

use anyhow::Result;
use lockstorm_model::scenario::format_duration;
use lockstorm_model::shard::Shard;
use lockstorm_system::BadInput;

use crate::heartbeat::{Deserted, Heard, Messenger, State, silence};
use crate::shared_hash::Ticket;

/// A process that waits for a fleet posts several times in this.
const FRESH: Duration = Duration::from_secs(1);

/// Returns each shard's id. Shard 0 names them, so that all agree on who is in.
pub async fn gather(
    messenger: &Messenger,
    shard: Shard,
    ticket: &Ticket,
    patience: Duration,
) -> Result<Vec<String>> {
    let (deadline, Shard { index, count }) = (Instant::now() + patience, shard);
    let own_id = &ticket.id;
    let look = |state: &State| {
        let mut rosters = state.others.values().map(|heard| &heard.notice.roster);
        if let Some(roster) = rosters.find(|roster| roster.contains(own_id)) {
            return Some(Ok(roster.clone()));
        }
        let mut seats = vec![None; count];
        seats[index] = Some(own_id.clone());
        for (id, heard) in state.others.iter().filter(|(_, heard)| is_waiting(heard, state)) {
            if let Some(conflict) = state.own.conflict(&heard.notice) {
                return Some(Err(BadInput::error(conflict)));
            }
            *seats.get_mut(heard.notice.shard.index)? = Some(id.clone());
        }
        match seats.iter().cloned().collect() {
            Some(roster) if index == 0 => Some(Ok(roster)),
            _ => {
                (Instant::now() >= deadline).then(|| Err(absence(ticket, &seats, patience, state)))
            }
        }
    };
    let gathered = messenger.listen(messenger.change(|_| {}), look).await;
    let gathered = gathered.map_err(|Deserted(why)| anyhow::anyhow!(why))?;
    if gathered.as_ref().is_err_and(anyhow::Error::is::<BadInput>) {
        // So that the other sees the conflict too, and does not wait in vain.
        tokio::time::sleep(FRESH).await;
    }
    gathered
}

fn absence(
    ticket: &Ticket,
    seats: &[Option<String>],
    patience: Duration,
    state: &State,
) -> anyhow::Error {
    let count = seats.len();
    let absent = (0..count).filter(|&index| seats[index].is_none());
    let absent: Vec<String> = absent.map(|index| Shard { index, count }.to_string()).collect();
    let is_under_way = |heard: &Heard| heard.has_stirred && heard.notice.fleet.is_some();
    let advice = if state.others.values().any(is_under_way) {
        "A run of that name had already begun, and a shard cannot join or rejoin one. Start all \
             shards again, with a new --run-id"
    } else {
        "Start all shards with the same --redis and --run-id, or raise --shard-wait"
    };
    let (run, patience) = (&ticket.run_id, format_duration(patience));
    let absent = if absent.is_empty() { "the word of shard 0".into() } else { absent.join(", ") };
    Deserted(format!(
            "the shards of the run `{run}` did not all arrive within {patience}. Missing: {absent}. {advice}"
        ))
        .into()
}

/// Whether it is a living process that has no fleet yet.
fn is_waiting(heard: &Heard, state: &State) -> bool {
    heard.has_stirred && heard.notice.fleet.is_none() && silence(heard, state) < FRESH
}
