//! The end of an app's run: its work drains, its instances stop, and `verify` judges the data.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use lockstorm_model::crash::{sign_of_crash, sign_of_hidden_crash};
use lockstorm_model::history::Note;
use lockstorm_model::time::{Nanos, nanos, show};
use lockstorm_testbed::Verification;
use rustix::process::Signal;
use tokio::time::timeout;

use super::{AppState, Run};

/// The app has done its work once its locks have been unused for this long.
const QUIET: Duration = Duration::from_millis(300);
/// A `job` command may only have put its job in a queue, which a consumer polls.
const QUIET_BEHIND_QUEUE: Duration = Duration::from_secs(2);
/// Between SIGTERM and SIGKILL.
const STOP_GRACE: Duration = Duration::from_secs(5);
const TRAFFIC_PATIENCE: Duration = Duration::from_secs(2);

impl Run<'_> {
    /// Returns why the evidence is incomplete, if it is.
    pub async fn end_app(&self, app: &AppState) -> Vec<String> {
        let drain = nanos(self.variant().drain);
        let deadline = self.now() + drain;
        if !self.within(deadline, || app.unanswered.get() == 0).await {
            return vec![format!(
                "Jobs were still unanswered {} after the load's end, so the data was not judged. Raise `drain`.",
                show(drain)
            )];
        }
        let deadline = match self.within(deadline, || self.abandoned_lock(app).is_none()).await {
            true => deadline,
            false => self.now() + 2 * nanos(QUIET_BEHIND_QUEUE),
        };
        let was_busy = !self.settle(app, deadline).await;
        self.stop_instances().await;
        let (now, nodes) = (self.now(), &self.testbed.nodes);
        let has_all = || app.reading.borrow().heard_until(|node| nodes[node].is_awake()) > now;
        self.within(now + nanos(TRAFFIC_PATIENCE), has_all).await;
        self.end_traffic();

        let mut reasons = Vec::from_iter(self.unconnected());
        match self.testbed.run_verify().await {
            Ok(Some(Verification { is_right, output })) => {
                let doubt = match is_right {
                    true => doubt_of_pass(&output),
                    false => self.doubt(app, &output, was_busy),
                };
                match doubt {
                    Some(doubt) => reasons.push(doubt),
                    None => self.note(Note::Verified { is_right, output, was_busy }),
                }
            }
            Ok(None) => {}
            Err(error) => reasons.push(format!("{error:#}")),
        }
        reasons
    }

    /// Why a `verify` that exits with 1 and this output does not show that the app is wrong.
    fn doubt(&self, app: &AppState, output: &str, was_busy: bool) -> Option<String> {
        if let Some(line) = sign_of_crash(output) {
            return Some(format!(
                "`app.verify` seems to have crashed, so the data was not judged. It exited with 1, and said \
                 {line:?}. The rest is in verify.log. If that is a finding, print it as a plain sentence."
            ));
        }
        let drain = show(nanos(self.variant().drain));
        let has_queue = self.variant().app.as_ref().is_some_and(|app| app.job.is_some());
        let why = match self.abandoned_lock(app) {
            Some(key) => format!(
                "the holder of {key:?} was killed, and nobody took that lock in the {drain} of `drain`. If the \
                 app redelivers later, raise `drain`. If it never does, it loses a job in a crash."
            ),
            None if has_queue && was_busy => format!(
                "the app was still taking locks after the {drain} of `drain`. Raise `drain`, or send fewer jobs."
            ),
            None => return None,
        };
        Some(format!(
            "`verify` found the data wrong, but work may still have been due: {why} `verify` said: {:?}",
            output.lines().next().unwrap_or_default()
        ))
    }

    /// A lock whose holder was killed, and whose work the app's own queue has yet to give to another.
    fn abandoned_lock(&self, app: &AppState) -> Option<Arc<str>> {
        let has_own_queue = self.variant().app.as_ref().is_some_and(|app| app.request.is_none());
        app.holders.borrow().abandoned.first().filter(|_| has_own_queue).cloned()
    }

    /// Waits for a moment at which stopping the app cuts no work short. Returns whether one came.
    async fn settle(&self, app: &AppState, deadline: Nanos) -> bool {
        let Some(settings) = &self.variant().app else { return true };
        let quiet = nanos(if settings.job.is_some() { QUIET_BEHIND_QUEUE } else { QUIET });
        // A request that a fault delayed, and a holder that was paused until now, have yet to act.
        let since = self.now().max(self.delayed_until.get());
        // A lock from before the load, such as a leader's, may never be released.
        let started =
            self.recorder.borrow().window().from.saturating_sub(nanos(self.variant().warmup));
        let is_held_from = |before: Nanos| {
            app.holders.borrow().starts().any(|start| (started..before).contains(&start))
        };
        if settings.takes_jobs() {
            let is_quiet = || self.now() > app.holders.borrow().last_activity.max(since) + quiet;
            return self.within(deadline, || is_quiet() && !is_held_from(Nanos::MAX)).await;
        }
        // An app that drives itself never falls quiet.
        self.within(deadline, || self.now() > since + quiet && !is_held_from(since)).await;
        self.within(deadline.min(self.now() + nanos(QUIET_BEHIND_QUEUE)), || {
            !is_held_from(Nanos::MAX)
        })
        .await
    }

    async fn stop_instances(&self) {
        let instances = Vec::from_iter(
            self.workers.borrow_mut().iter_mut().filter_map(|state| state.instance.take()),
        );
        let all_gone = || join_all(instances.iter().map(|instance| instance.tree.gone()));
        instances.iter().for_each(|instance| instance.tree.signal(Signal::TERM));
        if timeout(STOP_GRACE, all_gone()).await.is_err() {
            instances.iter().for_each(|instance| instance.tree.signal(Signal::KILL));
            all_gone().await;
        }
    }

    fn unconnected(&self) -> Option<String> {
        let worker =
            self.testbed.workers().find(|&worker| self.testbed.connections_of(worker) == 0)?;
        Some(format!(
            "Worker {worker} never connected to the Redis that it was given. If it takes locks, they go to another \
             Redis: have it read REDIS_URL, or pass it {{redis_url}} in `app.command` or `app.env`."
        ))
    }

    /// Whether `is_so` came true by the deadline.
    async fn within(&self, deadline: Nanos, is_so: impl Fn() -> bool) -> bool {
        self.until(|| is_so().then_some(true).or((self.now() >= deadline).then_some(false))).await
    }
}

/// Why a `verify` that exits with 0 and this output does not show that the app is right.
fn doubt_of_pass(output: &str) -> Option<String> {
    let line = sign_of_hidden_crash(output)?;
    Some(format!(
        "`app.verify` exited with 0, but printed a stack trace, so it may not have judged the data. It said \
         {line:?}. The rest is in verify.log. Look for a pipe or a handler that hides its exit status."
    ))
}
