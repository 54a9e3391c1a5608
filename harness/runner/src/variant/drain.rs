//! After the load: waits for open attempts, and looks for keys that are left and workers that hang.

use std::time::Duration;

use lockstorm_model::attempt::State;
use lockstorm_model::scenario::Acquire;
use lockstorm_model::time::{Nanos, nanos, show};
use lockstorm_system::{descriptors, secret};
use lockstorm_testbed::{Breakdown, Leftovers};

use super::VariantRun;

/// How long a lock key may stay after the last release.
const LEAK_GRACE: Duration = Duration::from_secs(1);
const LEAK_POLL: Duration = Duration::from_millis(20);
/// Waits that a driver cannot cancel are given up on once nothing has moved for this long.
const QUIET: Duration = Duration::from_secs(2);

impl VariantRun<'_> {
    /// Lets holds and releases finish, then looks at what is left on the servers.
    pub(super) async fn drain(&self) {
        if let Some(app) = &self.run.app {
            return self
                .run
                .end_app(app)
                .await
                .into_iter()
                .for_each(|text| self.inconclusive(text));
        }
        let (run, drain) = (self.run, self.run.variant().drain);
        let deadline = run.now() + nanos(drain);
        // An acquire that its caller gave up on can still take the key when it arrives.
        match run.delayed_until.get() {
            arrival if arrival <= deadline => run.sleep_until(arrival + nanos(LEAK_POLL)).await,
            _ => self.inconclusive(
                "A delayed request had not reached its server when the run ended, so what it \
                 does is not known. Shorten `delay`, or raise `drain`."
                    .into(),
            ),
        }
        loop {
            run.catch_up().await;
            tokio::select! {
                biased;
                () = self.drained() => {}
                () = run.sleep_until(deadline) => {
                    self.inconclusive(self.not_drained().await);
                    return;
                }
            }
            let changes = run.changes();
            // A worker that read `stop` late may have started one more attempt, which is no leak.
            let is_still = async {
                run.catch_up().await;
                run.changes() == changes
            };
            match self.coordinator.observe_together(self.survey(), is_still).await {
                Ok(None) => {}
                Ok(Some((leftovers, hung))) => {
                    return self.conclude(leftovers, hung, deadline).await;
                }
                Err(why) => return self.inconclusive(format!("No leaks were looked for: {why}.")),
            }
        }
    }

    /// What is left on the servers, and the words for a worker that waits for a free lock.
    async fn survey(&self) -> (Option<Leftovers>, Option<String>) {
        // One search serves all shards, but one that still waits must see if its key is free.
        let searches = self.coordinator.is_first() || !self.run.running(State::Waiting).is_empty();
        let leftovers = if searches { self.look_for_leftovers().await } else { None };
        let hung = self.hung_worker(leftovers.as_ref()).await;
        (leftovers, hung)
    }

    async fn conclude(&self, leftovers: Option<Leftovers>, hung: Option<String>, deadline: Nanos) {
        let found = leftovers.iter().filter(|_| self.coordinator.is_first());
        found.for_each(|leftovers| self.run.note(leftovers.note()));
        match (hung, leftovers) {
            (Some(text), _) => self.inconclusive(text),
            (None, Some(leftovers)) => self.outwait(&leftovers, deadline).await,
            (None, None) => {}
        }
    }

    async fn drained(&self) {
        let run = self.run;
        let quiet = match run.variant().lock.acquire {
            Acquire::Lock => QUIET,
            Acquire::TryLock { wait } => QUIET + wait + run.variant().gate.wait_tolerance,
        };
        let mut last_change = (run.changes(), run.now());
        let is_drained = || {
            if run.changes() != last_change.0 {
                last_change = (run.changes(), run.now());
            }
            let is_quiet = run.now() - last_change.1 > nanos(quiet);
            let none_at = |state| run.running(state).is_empty();
            (none_at(State::Holding)
                && none_at(State::Releasing)
                && (is_quiet || none_at(State::Waiting)))
            .then_some(())
        };
        run.until(is_drained).await;
    }

    async fn not_drained(&self) -> String {
        let (run, drain) = (self.run, show(nanos(self.run.variant().drain)));
        match run.running(State::Releasing).iter().min_by_key(|attempt| attempt.exit) {
            Some(stuck) if run.now() - stuck.exit > nanos(QUIET) => {
                let what = format!(
                    "hung: its release of key {} had not returned {drain} after the end",
                    stuck.key
                );
                run.explain(stuck.worker, Breakdown::Misbehaved(what)).await
            }
            _ => format!("Attempts were still open {drain} after the run's end. Raise `drain`."),
        }
    }

    /// A library may take long to get over a fault, so its acquires of free locks have the whole
    /// drain to return. The judge does not pass one that takes longer.
    async fn outwait(&self, leftovers: &Leftovers, deadline: Nanos) {
        let run = self.run;
        let is_over = || {
            !run.variant().lock.waits_for_ever()
                || run.running(State::Waiting).iter().all(|wait| leftovers.has_lock(wait.key))
        };
        tokio::select! {
            () = run.until(|| is_over().then_some(())) => {}
            () = run.sleep_until(deadline) => {}
        }
    }

    /// Names a worker that still waits for a free lock, with no fault to get over.
    async fn hung_worker(&self, leftovers: Option<&Leftovers>) -> Option<String> {
        let run = self.run;
        let leftovers = leftovers.filter(|_| run.variant().faults.is_empty())?;
        let waits = run.running(State::Waiting);
        let wait = waits.iter().find(|wait| !leftovers.has_lock(wait.key))?;
        // The lock may only just have expired, and a client that polls needs time to notice.
        run.sleep_until(run.now() + nanos(QUIET)).await;
        let what = format!(
            "hung: its acquire of key {} never returned, though the lock was free",
            wait.key
        );
        Some(run.explain(wait.worker, Breakdown::Misbehaved(what)).await)
    }

    /// What the run has shown stands, even if the servers cannot be searched.
    async fn look_for_leftovers(&self) -> Option<Leftovers> {
        let deadline = self.run.now() + nanos(LEAK_GRACE);
        loop {
            // A survey takes time, so only one that begins after the grace may report a lock.
            let is_last = self.run.now() >= deadline;
            let leftovers = self.run.testbed.leftovers(&self.run.naming).await;
            let give_up = |error: &anyhow::Error| {
                descriptors::note(error.as_ref());
                self.inconclusive(format!(
                    "No leaks were looked for: {}.",
                    secret::hide(format!("{error:#}"))
                ));
            };
            let leftovers = leftovers.inspect_err(give_up).ok()?;
            if is_last || !leftovers.as_ref().is_some_and(|leftovers| leftovers.may_still_go()) {
                return leftovers;
            }
            tokio::time::sleep(LEAK_POLL).await;
        }
    }
}
