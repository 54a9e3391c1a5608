//! The fault schedule. Each kind is one function, which strikes, waits for [`Injection::lasts`], heals,
//! and returns how many things it touched.

mod cancel;
mod client_kill;
mod clock_jump;
mod crash;
mod evict;
mod link;
mod pause;
mod script_flush;
mod server;
mod target;

use std::cell::Cell;

use anyhow::{Context, Result};
use lockstorm_model::history::Note;
use lockstorm_model::scenario::{Fault, FaultKind, Target};
use lockstorm_model::time::{Nanos, nanos};
use target::Targets;

use crate::run::Run;

async fn apply(injection: &Injection<'_>) -> Result<u64> {
    match injection.fault.kind {
        FaultKind::Latency { .. }
        | FaultKind::Partition { .. }
        | FaultKind::Bandwidth { .. }
        | FaultKind::Reset
        | FaultKind::Refuse
        | FaultKind::Command { .. } => link::apply(injection).await,
        FaultKind::Pause => Ok(pause::apply(injection).await),
        FaultKind::Crash => crash::apply(injection).await,
        FaultKind::Cancel => Ok(cancel::apply(injection).await),
        FaultKind::Evict => evict::apply(injection).await,
        FaultKind::ScriptFlush => script_flush::apply(injection).await,
        FaultKind::ClientKill => client_kill::apply(injection).await,
        FaultKind::ClockJump { by_ms } => clock_jump::apply(injection, by_ms).await,
    }
}

/// One fault of a variant, through all of its occurrences.
pub struct Scheduled<'a> {
    run: &'a Run<'a>,
    index: usize,
    fault: &'a Fault,
    holds_up_load: Cell<bool>,
}

/// One occurrence.
struct Injection<'a> {
    run: &'a Run<'a>,
    index: usize,
    fault: &'a Fault,
    targets: Targets,
    began: Nanos,
    holds_up_load: &'a Cell<bool>,
}

impl<'a> Scheduled<'a> {
    pub fn all(run: &'a Run<'a>) -> Vec<Self> {
        let schedule = |(index, fault): (usize, &'a Fault)| {
            let needs_load = fault.target.needs_load()
                || matches!(fault.kind, FaultKind::Cancel | FaultKind::Evict);
            Self { run, index, fault, holds_up_load: Cell::new(fault.at.is_zero() && !needs_load) }
        };
        let is_ours = |(_, fault): &(usize, &Fault)| match fault.target {
            Target::Worker(worker) => run.testbed.workers().contains(&worker),
            _ => true,
        };
        run.variant().faults.iter().enumerate().filter(is_ours).map(schedule).collect()
    }

    /// A fault at `0s` is in place before the first attempt.
    pub fn holds_up_load(&self) -> bool {
        self.holds_up_load.get()
    }

    /// Returns once it has healed for the last time, which is soon after the load stops.
    pub async fn run(&self) -> Result<()> {
        let Self { run, index, fault, holds_up_load } = self;
        let mut due = nanos(fault.at);
        loop {
            let targets = tokio::select! {
                biased;
                () = run.stopped() => return Ok(()),
                targets = self.aim(due) => targets?,
            };
            let Targets { workers, nodes } = targets.clone();
            run.note(Note::FaultStarted { fault: *index, workers, nodes });
            let injection =
                Injection { run, index: *index, fault, targets, began: run.now(), holds_up_load };
            let touched =
                apply(&injection).await.with_context(|| format!("the fault `{fault}` failed"))?;
            holds_up_load.set(false);
            run.note(Note::FaultHealed { fault: *index, touched });

            let Some(next_turn) = injection.next_turn().await else { return Ok(()) };
            due = next_turn - run.window().await.from;
        }
    }

    async fn aim(&self, due: Nanos) -> Result<Targets> {
        if !self.holds_up_load() {
            let window = self.run.window().await;
            let at = Some(window.from + due).filter(|&at| at < window.until);
            self.run.sleep_until(at.unwrap_or(Nanos::MAX)).await;
        }
        if self.fault.kind == FaultKind::Evict {
            // With no lock on the server, memory pressure would show nothing.
            self.run.until(|| self.run.holder()).await;
        }
        target::resolve(self.run, self.fault).await
    }
}

impl Injection<'_> {
    /// It keeps to its period, and skips the turns that it spent waiting for a target.
    async fn next_turn(&self) -> Option<Nanos> {
        let period = nanos(self.fault.every?);
        let first = self.run.window().await.from + nanos(self.fault.at);
        Some(first + (self.began.saturating_sub(first) / period + 1) * period)
    }

    /// Says that the fault is in place, and returns when it is time to heal.
    async fn lasts(&self) {
        self.holds_up_load.set(false);
        let over = async {
            let from = self.began.max(self.run.window().await.from);
            let lasts = self.fault.lasts.map(|lasts| from + nanos(lasts));
            // One that repeats and has no `for` makes way for its next turn.
            self.run.sleep_until(lasts.or(self.next_turn().await).unwrap_or(Nanos::MAX)).await;
        };
        if !self.fault.kind.is_instant() {
            tokio::select! {
                () = over => {}
                () = self.run.stopped() => {}
            }
        }
    }
}
