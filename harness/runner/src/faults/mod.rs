//! The fault schedule. Each kind is one function, which strikes, waits for [`Injection::lasts`], heals,
//! and returns how many things it touched.

mod backup;
mod cancel;
mod client_kill;
mod clock_jump;
mod crash;
mod evict;
mod failover;
mod injection;
mod link;
mod pause;
mod reshard;
mod script_flush;
mod server;
mod target;

use std::cell::Cell;

use anyhow::{Context, Result};
use injection::Injection;
use lockstorm_model::attempt::State;
use lockstorm_model::history::Note;
use lockstorm_model::scenario::{Fault, FaultKind, Risk, Trigger};
use lockstorm_model::time::{Nanos, nanos};
use rand::SeedableRng;
use rand::rngs::StdRng;
use target::Targets;

use crate::run::Run;

async fn apply(injection: &Injection<'_>) -> Result<u64> {
    match injection.fault.kind {
        FaultKind::Latency { .. }
        | FaultKind::Partition { .. }
        | FaultKind::Bandwidth { .. }
        | FaultKind::Reset
        | FaultKind::Refuse
        | FaultKind::DropReply { .. }
        | FaultKind::DelayReply { .. }
        | FaultKind::DelayRequest { .. }
        | FaultKind::ErrorReply { .. } => link::apply(injection).await,
        FaultKind::Pause => Ok(pause::apply(injection).await),
        FaultKind::Crash => crash::apply(injection).await,
        FaultKind::Cancel => Ok(cancel::apply(injection).await),
        FaultKind::Evict => evict::apply(injection).await,
        FaultKind::ScriptFlush => script_flush::apply(injection).await,
        FaultKind::ClientKill => client_kill::apply(injection).await,
        FaultKind::Backup => backup::apply(injection).await,
        FaultKind::Reshard => reshard::apply(injection).await,
        FaultKind::Failover => failover::apply(injection).await,
        FaultKind::ClockJump { by_ms } => clock_jump::apply(injection, by_ms).await,
    }
}

/// An app's locks may be held only now and then, so a fault that acts at one moment waits for a hold.
fn trigger(run: &Run<'_>, Fault { kind, target, .. }: &Fault) -> Option<Trigger> {
    let is_momentary = kind.is_instant() || (kind.risk() != Risk::None && !target.is_worker());
    kind.trigger()
        .or((run.app.is_some() && is_momentary && !target.needs_load())
            .then_some(Trigger::HeldLock))
}

/// One fault of a variant, through all of its occurrences.
pub struct Scheduled<'a> {
    run: &'a Run<'a>,
    index: usize,
    fault: &'a Fault,
    holds_up_load: Cell<bool>,
}

impl<'a> Scheduled<'a> {
    pub fn all(run: &'a Run<'a>) -> Vec<Self> {
        let schedule = |(index, fault): (usize, &'a Fault)| Self {
            run,
            index,
            fault,
            holds_up_load: Cell::new(
                fault.at.is_zero()
                    && !fault.target.needs_load()
                    && trigger(run, fault).is_none()
                    && fault.kind.command().is_none_or(|one| run.knows(one.operation)),
            ),
        };
        let is_ours = |(_, fault): &(usize, &Fault)| {
            fault.target.worker().is_none_or(|worker| run.testbed.workers().contains(&worker))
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
        let mut random = StdRng::seed_from_u64(run.variant().seed.rotate_left(32) ^ *index as u64);
        let mut due = nanos(fault.at);
        loop {
            let targets = tokio::select! {
                biased;
                () = run.stopped() => return Ok(()),
                targets = self.aim(due) => targets?,
            };
            let Targets { workers, nodes } = targets.clone();
            run.note(Note::FaultStarted { fault: *index, workers, nodes });
            let injection = Injection {
                run,
                index: *index,
                fault,
                targets,
                began: run.now(),
                length: fault.lasts.map(|lasts| lasts.draw(&mut random)),
                holds_up_load,
            };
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
        if let Some(command) = self.fault.kind.command() {
            self.run.until(|| self.run.knows(command.operation).then_some(())).await;
        }
        match trigger(self.run, self.fault) {
            Some(Trigger::HeldLock) => _ = self.run.until(|| self.run.holder()).await,
            Some(Trigger::AcquireInFlight) => {
                _ = self.run.until(|| self.run.running(State::Waiting).pop()).await
            }
            None => {}
        }
        target::resolve(self.run, self.fault).await
    }
}
