//! One turn of a fault, as the function that applies it sees it.

use std::cell::Cell;
use std::time::Duration;

use lockstorm_model::scenario::{Fault, Risk};
use lockstorm_model::time::{Nanos, nanos};

use super::target::Targets;
use crate::run::Run;

pub struct Injection<'a> {
    pub run: &'a Run<'a>,
    pub index: usize,
    pub fault: &'a Fault,
    pub targets: Targets,
    pub began: Nanos,
    /// Its `for`, as drawn for this turn.
    pub length: Option<Duration>,
    pub holds_up_load: &'a Cell<bool>,
}

impl Injection<'_> {
    /// It keeps to its period, and skips the turns that it spent waiting for a target.
    pub async fn next_turn(&self) -> Option<Nanos> {
        let period = nanos(self.fault.every?);
        let first = self.run.window().await.from + nanos(self.fault.at);
        Some(first + (self.began.saturating_sub(first) / period + 1) * period)
    }

    /// For a kind that takes as long as the servers need. `work` says whether it succeeded, which is what
    /// counts as touched. It is given up when the load stops.
    pub async fn until_done(&self, work: impl Future<Output = bool>) -> u64 {
        self.holds_up_load.set(false);
        tokio::select! {
            biased;
            is_done = work => is_done.into(),
            () = self.run.stopped() => 0,
        }
    }

    /// Says that the fault is in place, and returns when it is time to heal. For a kind without
    /// `for`, that is at once.
    pub async fn lasts(&self) {
        self.holds_up_load.set(false);
        let over = async {
            let from = self.began.max(self.run.window().await.from);
            let lasts = self.length.map(|lasts| from + nanos(lasts));
            // One that repeats and has no `for` makes way for its next turn.
            self.run.sleep_until(lasts.or(self.next_turn().await).unwrap_or(Nanos::MAX)).await;
        };
        if self.fault.kind.takes_for() {
            tokio::select! {
                () = over => {}
                () = self.run.stopped() => {}
            }
            // A change that was undone between two looks would never be seen.
            if self.fault.kind.risk() != Risk::None && !self.targets.nodes.is_empty() {
                self.run.look_at_servers().await;
            }
        }
    }
}
