//! Runs one load from several hosts. [`Coordinator`] is all that a run knows of it.
//!
//! The shards talk through one hash on the user's Redis (`shared_hash`). Each posts its `status` there
//! on a `heartbeat`. They find each other by `discovery`, and wait for each other at a `barrier`.

mod barrier;
mod discovery;
mod heartbeat;
mod shared_hash;
mod status;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
pub use barrier::Invitation;
use barrier::Meeting;
pub use heartbeat::Deserted;
use lockstorm_model::shard::Part;
use lockstorm_testbed::external::Url;
use lockstorm_testbed::{Equipment, Servers, Share};
pub use status::Terms;

/// Keeps a run in step with its other shards. The default has none, and never waits.
#[derive(Clone, Default)]
pub struct Coordinator(Option<Arc<Meeting>>);

impl Coordinator {
    /// Waits for the run's other shards.
    pub async fn join(equipment: &Equipment, invitation: Invitation) -> Result<Self> {
        let Servers::External(external) = &equipment.servers else {
            unreachable!("--shard requires --redis");
        };
        Ok(Self(Some(Arc::new(Meeting::join(external, invitation, &equipment.warden).await?))))
    }

    /// Starts the next variant, and returns this host's part of it. Call it once the last variant's
    /// workers are gone.
    pub fn begin_variant(&self) -> Option<Share> {
        self.0.as_ref().map(|meeting| Share { shard: meeting.shard, prefix: meeting.begin_turn() })
    }

    /// Starts to save readings of the server's clock in `file`. Returns what the history's header must
    /// say, if its stamps count from `origin_ns`.
    pub fn record_clock(&self, file: &Path, origin_ns: u64) -> Result<Option<Part>> {
        let Some(meeting) = &self.0 else { return Ok(None) };
        meeting.record_clock(file)?;
        Ok(Some(meeting.part(origin_ns)))
    }

    pub async fn end_recording(&self) {
        if let Some(meeting) = &self.0 {
            meeting.end_recording().await;
        }
    }

    /// Returns at the moment that the load starts on every shard.
    pub async fn start_together(&self) -> Result<()> {
        let Some(meeting) = &self.0 else { return Ok(()) };
        meeting.start_together().await
    }

    /// Whether it is this host's job to do what must be done only once.
    pub fn is_first(&self) -> bool {
        self.0.as_ref().is_none_or(|meeting| meeting.shard.index == 0)
    }

    /// Runs `look` once every shard is ready to. When all have, it runs `is_valid`, and returns what it
    /// saw unless that is false on some shard.
    pub async fn observe_together<T>(
        &self,
        look: impl Future<Output = T>,
        is_valid: impl Future<Output = bool>,
    ) -> Result<Option<T>, Deserted> {
        self.all(true).await?;
        let seen = look.await;
        self.all(true).await?;
        Ok(self.all(is_valid.await).await?.then_some(seen))
    }

    async fn all(&self, says_so: bool) -> Result<bool, Deserted> {
        let Some(meeting) = &self.0 else { return Ok(says_so) };
        meeting.agree(says_so).await
    }
}

/// Leaves a run in the place of a shard that was killed. `ticket` is what that gave the warden.
pub fn leave(url: &Url, ticket: &str) -> Result<()> {
    shared_hash::leave(url, &serde_json::from_str(ticket)?)
}
