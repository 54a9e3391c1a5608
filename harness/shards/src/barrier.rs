//! Keeps a shard in step with the others: they meet, start and end each turn together, and leave.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use lockstorm_model::history::{Part, Shard};
use lockstorm_model::shards::Reading;
use lockstorm_system::clock;
use lockstorm_testbed::external::{External, Url, remove_keys, report};
use lockstorm_testbed::{Reaper, Registration, Resource, random_id};

use crate::discovery::discover;
use crate::heartbeat::{Disconnected, Heartbeat, State, silence};
use crate::shared_hash::{Membership, SILENCE_LIMIT, SharedHash, leave};
use crate::status::{Fingerprint, Position, Progress, Status};

/// From shard 0's word to the start. Every shard hears it in less.
const LEAD: Duration = Duration::from_millis(300);
/// Workers' starts, a search for leaks and a clean-up, beyond a turn's own length.
const TURN_ALLOWANCE: Duration = Duration::from_secs(300);
/// For the last reading of a turn, which an interrupted run waits for too.
const READING_PATIENCE: Duration = Duration::from_secs(4);

pub struct JoinOptions {
    pub shard: Shard,
    pub run_id: String,
    pub fingerprint: Fingerprint,
    /// For the others to arrive.
    pub patience: Duration,
    pub longest_turn: Duration,
}

/// Leaves when it is dropped, or else has the reaper do it.
pub struct Barrier {
    pub shard: Shard,
    url: Url,
    membership: Membership,
    heartbeat: Heartbeat,
    /// For the others to reach a step, as long as they show signs of life.
    patience: Duration,
    _registration: Registration,
}

impl Barrier {
    pub async fn join(external: &External, options: JoinOptions, reaper: &Reaper) -> Result<Self> {
        let JoinOptions { shard, run_id, fingerprint, patience, longest_turn } = options;
        let (url, hash) = (external.url.clone(), SharedHash::find(external, &run_id).await?);
        let membership = Membership { run_id, id: random_id(), members: Vec::new() };
        let register = |membership: &Membership| {
            reaper.register(Resource::Membership {
                url: external.url.text.clone(),
                membership: serde_json::to_string(membership)?,
            })
        };
        let mut barrier = Self {
            _registration: register(&membership)?,
            heartbeat: Heartbeat::start(
                hash,
                membership.id.clone(),
                Status::new(shard, fingerprint),
            ),
            patience: longest_turn + TURN_ALLOWANCE,
            shard,
            url,
            membership,
        };
        let members = discover(&barrier.heartbeat, shard, &barrier.membership, patience).await?;
        barrier.membership.members = members.clone();
        barrier._registration = register(&barrier.membership)?;
        barrier.heartbeat.change(|State { own, .. }| {
            own.fleet = Some(members[0].clone());
            own.members = if shard.index == 0 { members } else { Vec::new() };
        });
        Ok(barrier)
    }

    pub fn part(&self, origin_ns: u64) -> Part {
        Part { shard: self.shard, fleet_id: self.membership.members[0].clone(), origin_ns }
    }

    /// Call it once the last turn's workers are gone. Returns the prefix of this one's keys.
    pub fn begin_turn(&self) -> String {
        let turn = self.turn() + 1;
        self.heartbeat.change(|State { own, .. }| {
            own.turns.insert(turn, Progress::default());
            own.turns.retain(|&kept, _| kept + 1 >= turn);
        });
        self.prefix(turn)
    }

    /// From now on, readings of the server's clock go into this file.
    pub fn record_clock(&self, path: &Path) -> Result<()> {
        let file =
            File::create_new(path).with_context(|| format!("cannot write {}", path.display()))?;
        self.heartbeat.change(|state| (state.recording, state.owes_reading) = (Some(file), true));
        Ok(())
    }

    /// Takes a last reading. If it cannot, the merge finds that the readings end too soon.
    pub async fn end_recording(&self) {
        let beat = self.heartbeat.change(|state| state.owes_reading = true);
        let read = self.heartbeat.listen(beat, |state| (!state.owes_reading).then_some(()));
        let _ = tokio::time::timeout(READING_PATIENCE, read).await;
        self.heartbeat.state().recording = None;
    }

    /// Returns at the moment that the load starts on every shard.
    pub async fn start_together(&self) -> Result<()> {
        self.agree(true).await?;
        if self.shard.index == 0 && self.turn() > 1 {
            // Every shard is in this turn, so none has a worker of the last.
            let (url, prefix) = (self.url.clone(), self.prefix(self.turn() - 1));
            tokio::task::spawn_blocking(move || remove_keys(&url, &prefix)).await??;
        }
        let Some(Reading { server_ns, received_ns, .. }) = self.heartbeat.state().reading else {
            bail!("the server's clock could not be read");
        };
        let server_now = || server_ns + (clock::now() - received_ns);
        let lead = clock::nanos(LEAD + Duration::from_millis(2 * self.shard.count as u64));
        self.heartbeat.state().own.start_ns = server_now() + lead;
        self.agree(true).await?;
        let start_ns = {
            let state = self.heartbeat.state();
            let leader = state.others.get(&self.membership.members[0]);
            leader.map_or(&state.own, |heard| &heard.status).start_ns
        };
        // The bound holds even if the server's clock was stepped meanwhile.
        clock::sleep(Duration::from_nanos(start_ns.saturating_sub(server_now()).min(lead))).await;
        Ok(())
    }

    /// Waits until every shard has come to this step, and returns whether all of them say so.
    pub async fn agree(&self, says_so: bool) -> Result<bool, Disconnected> {
        let (turn, mut step) = (self.turn(), 0);
        let beat = self.heartbeat.change(|state| {
            let progress = state.own.turns.entry(turn).or_default();
            progress.step += 1;
            step = progress.step;
            progress.objected = if says_so { progress.objected } else { Some(step) };
            state.listens = true;
        });
        let began = Instant::now();
        let look = |state: &State| {
            let mut agreed = Some(says_so);
            for (index, id) in self.membership.members.iter().enumerate() {
                let heard = state.others.get(id);
                let silent = heard.map_or(began.elapsed(), |heard| silence(heard, state));
                let position = heard.map(|heard| heard.status.position(turn, step));
                let what = match position.unwrap_or(Position::Behind) {
                    _ if index == self.shard.index => continue,
                    Position::There { says_so } => {
                        agreed = agreed.map(|so_far| so_far && says_so);
                        continue;
                    }
                    Position::Elsewhere => "ended the variant early",
                    Position::Behind if heard.is_some_and(|heard| heard.has_left) => {
                        "has left the run"
                    }
                    Position::Behind if silent > SILENCE_LIMIT => "has gone silent",
                    Position::Behind => {
                        agreed = None;
                        continue;
                    }
                };
                let shard = Shard { index, ..self.shard };
                return Some(Err(Disconnected(format!("shard {shard} {what}"))));
            }
            let late = || Err(Disconnected("another shard is alive, but has hung".into()));
            agreed.map(Ok).or_else(|| (began.elapsed() > self.patience).then(late))
        };
        self.heartbeat.listen(beat, look).await?
    }

    fn turn(&self) -> u64 {
        self.heartbeat.state().own.turns.keys().max().copied().unwrap_or(0)
    }

    fn prefix(&self, turn: u64) -> String {
        format!("{}{turn}:", self.membership.stem().unwrap_or_default())
    }
}

impl Drop for Barrier {
    fn drop(&mut self) {
        self.heartbeat.stop();
        if let Err(error) = leave(&self.url, &self.membership) {
            report(&error);
        }
    }
}
