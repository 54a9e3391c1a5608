//! The thread that posts a shard's status, reads the others', and reads the server's clock.
//!
//! It has a connection of its own, so neither a busy run nor a fault can delay it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use lockstorm_model::shards::Reading;
use lockstorm_system::{clock, locked};

use crate::shared_hash::{Fields, POLL, SILENCE_LIMIT, SharedHash, left};
use crate::status::Status;

const LOOK: Duration = Duration::from_millis(5);
/// Between statuses while the shard waits for nobody, and between readings.
const BEAT: Duration = Duration::from_millis(500);
/// A reading is the quickest of this many round trips: a few under load, and many before and after.
const FEW_TRIPS: usize = 8;
const MANY_TRIPS: usize = 200;
/// It takes no more round trips once it has spent this long on them.
const READING_LIMIT: Duration = Duration::from_millis(250);

/// Why the shards cannot go on together. That is no finding about the lock, and no fault of this shard's.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Disconnected(pub String);

pub struct Heartbeat {
    shared: Arc<Mutex<State>>,
    thread: Option<JoinHandle<()>>,
}

pub struct State {
    pub own: Status,
    /// By their ids.
    pub others: BTreeMap<String, Heard>,
    /// Whether to read the others' statuses, and often.
    pub listens: bool,
    /// The `beat` of the latest status that the server has taken, and when.
    pub posted: (u64, Instant),
    pub error: Option<String>,
    pub reading: Option<Reading>,
    /// Where readings go, and whether the next one is to be a thorough one, at once.
    pub recording: Option<File>,
    pub owes_reading: bool,
    has_ended: bool,
}

pub struct Heard {
    pub status: Status,
    /// When its status was last seen to have changed, or else first seen.
    pub changed: Instant,
    /// Whether it has been seen to change at all.
    pub has_changed: bool,
    pub has_left: bool,
}

impl Heartbeat {
    pub fn start(mut hash: SharedHash, id: String, own: Status) -> Self {
        let shared = Arc::new(Mutex::new(State {
            own,
            others: BTreeMap::new(),
            listens: true,
            posted: (0, Instant::now()),
            error: None,
            reading: None,
            recording: None,
            owes_reading: false,
            has_ended: false,
        }));
        let state = Arc::clone(&shared);
        let thread = thread::spawn(move || {
            while !locked(&state).has_ended {
                let outcome = exchange(&mut hash, &id, &state);
                let mut state = locked(&state);
                state.error = outcome.err().map(|error| format!("{error:#}"));
                // Each reads what all write, so a larger fleet asks less often.
                let poll = POLL + Duration::from_millis(state.own.shard.count as u64);
                let pause = if state.listens { poll } else { BEAT };
                drop(state);
                thread::park_timeout(pause);
            }
        });
        Self { shared, thread: Some(thread) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.shared)
    }

    /// Acts on a change at once. Returns the `beat` of the first status that will have it.
    pub fn change(&self, change: impl FnOnce(&mut State)) -> u64 {
        let mut state = self.state();
        change(&mut state);
        self.thread.iter().for_each(|thread| thread.thread().unpark());
        state.own.beat + 1
    }

    /// Waits until the status with this `beat` is posted, and `look` finds something.
    pub async fn listen<T>(
        &self,
        beat: u64,
        look: impl Fn(&State) -> Option<T>,
    ) -> Result<T, Disconnected> {
        let began = Instant::now();
        loop {
            {
                let mut state = self.state();
                let found = (state.posted.0 >= beat).then(|| look(&state)).flatten();
                state.listens = found.is_none();
                if let Some(found) = found {
                    return Ok(found);
                } else if state.posted.1.max(began).elapsed() > SILENCE_LIMIT {
                    let why = state.error.as_deref().unwrap_or("it does not answer");
                    return Err(Disconnected(format!(
                        "this shard has lost touch with Redis: {why}"
                    )));
                }
            }
            tokio::time::sleep(LOOK).await;
        }
    }

    /// No status follows once this has returned.
    pub fn stop(&mut self) {
        self.change(|state| state.has_ended = true);
        self.thread.take().map(JoinHandle::join);
    }
}

/// Up to this shard's latest look, so that its own trouble is not held against another.
pub fn silence(heard: &Heard, state: &State) -> Duration {
    state.posted.1.saturating_duration_since(heard.changed)
}

fn exchange(hash: &mut SharedHash, id: &str, shared: &Mutex<State>) -> Result<()> {
    let (own, listens, is_thorough, is_due) = {
        let mut state = locked(shared);
        state.own.beat += 1;
        let is_old = |reading: Reading| clock::now() - reading.sent_ns >= clock::nanos(BEAT);
        let is_due = state.recording.is_some() && state.reading.is_none_or(is_old);
        (state.own.clone(), state.listens, state.owes_reading, is_due)
    };
    let fields = hash.post(id, &serde_json::to_string(&own)?, listens)?;
    // After the status, so that a reading also shows that the others could still hear this shard.
    let trips = if is_thorough { MANY_TRIPS } else { FEW_TRIPS };
    let reading = (is_thorough || is_due).then(|| read_clock(hash, trips)).transpose()?;

    let mut state = locked(shared);
    state.posted = (own.beat, Instant::now());
    fields.iter().for_each(|fields| state.hear(id, fields));
    if let Some(reading) = reading {
        let line = serde_json::to_string(&reading)? + "\n";
        state.recording.iter().try_for_each(|mut file| file.write_all(line.as_bytes()))?;
        state.reading = Some(reading);
        state.owes_reading &= !is_thorough;
    }
    Ok(())
}

fn read_clock(hash: &mut SharedHash, trips: usize) -> Result<Reading> {
    let mut trip = || {
        hash.ask(|server| {
            let sent_ns = clock::now();
            let (seconds, microseconds): (u64, u64) = redis::cmd("TIME").query(server)?;
            let server_ns = (seconds * 1_000_000 + microseconds) * 1_000;
            Ok(Reading { sent_ns, server_ns, received_ns: clock::now() })
        })
    };
    let (mut best, deadline) = (trip()?, Instant::now() + READING_LIMIT);
    for _ in (1..trips).take_while(|_| Instant::now() < deadline) {
        best = std::cmp::min_by_key(best, trip()?, Reading::round_trip);
    }
    Ok(best)
}

impl State {
    fn hear(&mut self, own_id: &str, fields: &Fields) {
        let (now, has_met) = (Instant::now(), self.own.fleet.is_some());
        // A fleet's hash is gone for a moment if the server's clock jumps past its expiry.
        self.others.retain(|id, _| has_met || fields.contains_key(id));
        for (id, text) in fields.iter().filter(|(id, _)| *id != own_id) {
            let Ok(status) = serde_json::from_str::<Status>(text) else { continue };
            let has_left = fields.contains_key(&left(id));
            let (changed, has_changed) = match self.others.get(id) {
                Some(heard) if heard.status.beat == status.beat => {
                    (heard.changed, heard.has_changed)
                }
                earlier => (now, earlier.is_some()),
            };
            self.others.insert(id.clone(), Heard { status, changed, has_changed, has_left });
        }
    }
}
