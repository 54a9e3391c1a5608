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
use barrier::Barrier;
pub use barrier::JoinOptions;
pub use heartbeat::Disconnected;
use lockstorm_model::history::Part;
use lockstorm_testbed::external::Url;
use lockstorm_testbed::{Environment, Servers, Share};
pub use status::Fingerprint;

/// Keeps a run in step with its other shards. The default has none, and never waits.
#[derive(Clone, Default)]
pub struct Coordinator(Option<Arc<Barrier>>);

impl Coordinator {
    /// Waits for the run's other shards.
    pub async fn join(environment: &Environment, options: JoinOptions) -> Result<Self> {
        let Servers::External(external) = &environment.servers else {
            unreachable!("--shard requires --redis");
        };
        Ok(Self(Some(Arc::new(Barrier::join(external, options, &environment.reaper).await?))))
    }

    /// Starts the next variant, and returns this host's part of it. Call it once the last variant's
    /// workers are gone.
    pub fn begin_variant(&self) -> Option<Share> {
        self.0.as_ref().map(|barrier| Share { shard: barrier.shard, prefix: barrier.begin_turn() })
    }

    /// Starts to save readings of the server's clock in `file`. Returns what the history's header must
    /// say, if its stamps count from `origin_ns`.
    pub fn record_clock(&self, file: &Path, origin_ns: u64) -> Result<Option<Part>> {
        let Some(barrier) = &self.0 else { return Ok(None) };
        barrier.record_clock(file)?;
        Ok(Some(barrier.part(origin_ns)))
    }

    pub async fn end_recording(&self) {
        if let Some(barrier) = &self.0 {
            barrier.end_recording().await;
        }
    }

    /// Returns at the moment that the load starts on every shard.
    pub async fn start_together(&self) -> Result<()> {
        let Some(barrier) = &self.0 else { return Ok(()) };
        barrier.start_together().await
    }

    /// Whether it is this host's job to do what must be done only once.
    pub fn is_first(&self) -> bool {
        self.0.as_ref().is_none_or(|barrier| barrier.shard.index == 0)
    }

    /// Runs `look` once every shard is ready to. When all have, it runs `is_valid`, and returns what it
    /// saw unless that is false on some shard.
    pub async fn observe_together<T>(
        &self,
        look: impl Future<Output = T>,
        is_valid: impl Future<Output = bool>,
    ) -> Result<Option<T>, Disconnected> {
        self.all(true).await?;
        let seen = look.await;
        self.all(true).await?;
        Ok(self.all(is_valid.await).await?.then_some(seen))
    }

    async fn all(&self, says_so: bool) -> Result<bool, Disconnected> {
        let Some(barrier) = &self.0 else { return Ok(says_so) };
        barrier.agree(says_so).await
    }
}

/// Leaves a run in the place of a shard that was killed. `membership` is what that gave the reaper.
pub fn leave(url: &Url, membership: &str) -> Result<()> {
    shared_hash::leave(url, &serde_json::from_str(membership)?)
}
