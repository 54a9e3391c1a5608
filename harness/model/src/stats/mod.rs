//! The figures: a fold over attempts in the order of their stamps, with the warm-up left out.

mod keys;
mod periods;
mod phases;
mod tally;
mod timings;

use keys::Keys;
use phases::Phases;
pub use tally::{Tally, fairness};
pub use timings::Timings;

use crate::attempt::{Attempt, Change, Outcome, Release};
use crate::history::{Key, Note};
use crate::result::{FaultResult, Figures, Period};
use crate::scenario::Variant;
use crate::time::{Nanos, Window, millis, nanos, seconds};

/// A client is starved if it gets less than this part of an even share.
const STARVED_DIVISOR: u64 = 10;

pub struct Stats {
    variant: Variant,
    window: Window,
    tally: Tally,
    holds: Timings,
    handoffs: Timings,
    keys: Keys,
    phases: Phases,
    acquired_by_client: Vec<u64>,
    /// For each client, whether an attempt of its own ended without the lock.
    was_denied: Vec<bool>,
    /// For each worker, whether a fault has paused or killed it.
    was_stopped: Vec<bool>,
    /// The figures that are plain counts.
    counted: Figures,
}

impl Stats {
    pub fn new(variant: &Variant) -> Self {
        Self {
            variant: variant.clone(),
            window: Window::PENDING,
            tally: Tally::default(),
            holds: Timings::default(),
            handoffs: Timings::default(),
            keys: Keys::new(variant.load.workers),
            phases: Phases::new(&variant.faults),
            acquired_by_client: vec![0; variant.load.total_clients()],
            was_denied: vec![false; variant.load.total_clients()],
            was_stopped: vec![false; variant.load.workers],
            counted: Figures::default(),
        }
    }

    pub fn window(&self) -> Window {
        self.window
    }

    pub fn tally(&self) -> &Tally {
        &self.tally
    }

    pub fn holds(&self) -> &Timings {
        &self.holds
    }

    pub fn handoffs(&self) -> &Timings {
        &self.handoffs
    }

    pub fn acquired_by_client(&self) -> &[u64] {
        &self.acquired_by_client
    }

    /// Since when the key has had waiters that are not paused, and no holder.
    pub fn unserved_since(&self, key: Key) -> Option<Nanos> {
        self.keys.unserved_since(key)
    }

    /// Whether a client that is not paused waits for the key.
    pub fn has_waiters(&self, key: Key) -> bool {
        self.keys.has_waiters(key)
    }

    /// When the last fault stopped acting, unless one still acts or did until the end of the load.
    pub fn calm_since(&self) -> Option<Nanos> {
        self.phases.calm_since()
    }

    /// Returns the hand-off that this change completes, if it does.
    pub fn change(&mut self, at: Nanos, change: Change, attempt: &Attempt) -> Option<Nanos> {
        let handoff = self.keys.change(at, change, attempt, self.window);
        self.count(at, change, attempt);
        handoff.inspect(|&length| self.handoffs.record(length))
    }

    fn count(&mut self, at: Nanos, change: Change, attempt: &Attempt) {
        match change {
            Change::Answered(outcome) => {
                let Some((outcome, wait)) = attempt.measure(outcome, self.window) else { return };
                self.answered(at, outcome, wait, Some(attempt.worker));
                self.acquired_by_client[attempt.client as usize] +=
                    u64::from(outcome == Outcome::Acquired);
                self.was_denied[attempt.client as usize] |= outcome != Outcome::Acquired;
            }
            Change::Exited(_) => {
                let Some(hold) = attempt.hold(self.window) else { return };
                self.holds.record(hold);
            }
            _ if !attempt.is_measured(self.window) => {}
            Change::Renewed { .. } => self.counted.renewals += 1,
            Change::Lost => self.counted.losses += 1,
            Change::Released(release @ (Release::NotOwner | Release::Error)) => {
                self.counted.release_errors += 1;
                self.phases.release_failed(at, self.window);
                self.counted.leases_gone += u64::from(release == Release::NotOwner);
            }
            Change::Asked | Change::Released(_) => {}
        }
    }

    /// `attempts` are the latest of each client, for a note about their worker.
    pub fn note(&mut self, at: Nanos, note: &Note, attempts: &[Attempt]) {
        self.window = window_after(self.window, at, note, &self.variant);
        self.keys.note(at, note, attempts, self.window);
        self.phases.note(at, note, self.window);
        let counted = &mut self.counted;
        match *note {
            Note::Paused { worker } | Note::Killed { worker } => self.was_stopped[worker] = true,
            _ if at < self.window.from => {}
            Note::Dropped { count } => counted.dropped = counted.dropped.saturating_add(count),
            Note::Unserved { due } => {
                let wait = at.min(self.window.until).saturating_sub(due);
                self.answered(at, Outcome::Cancelled, wait, None);
            }
            Note::Usage { commands, server_cpu_ns } => {
                counted.commands =
                    commands.map(|more| more.saturating_add(counted.commands.unwrap_or(0)));
                if let Some(more) = server_cpu_ns {
                    *counted.server_cpu_s.get_or_insert(0.0) += seconds(more);
                }
            }
            Note::Leftovers { permanent_keys, channels, .. } => {
                (counted.keys_left, counted.channels_left) = (Some(permanent_keys), channels);
            }
            _ => {}
        }
    }

    pub fn figures(&self) -> Figures {
        let tally = &self.tally;
        let errors = tally.errors + self.counted.release_errors;
        let per = |count: u64, total: u64| (total > 0).then(|| count as f64 / total as f64);
        let decided = tally.attempts() - tally.cancelled;
        Figures {
            duration_s: seconds(self.window.length()),
            attempts: tally.attempts(),
            acquired: tally.acquired,
            refused: tally.refused,
            cancelled: tally.cancelled,
            errors,
            contended: self.keys.contended(),
            throughput: tally.throughput(self.window.length()),
            refused_ratio: per(tally.refused, decided),
            error_ratio: per(errors, decided),
            fairness: fairness(&self.acquired_by_client),
            starved: self.starved(),
            wait_ms: tally.waits.quantiles(),
            hold_ms: self.holds.quantiles(),
            handoff_ms: self.handoffs.quantiles(),
            stuck_max_ms: (tally.attempts() > 0).then(|| millis(self.keys.stuck_max())),
            commands_per_acquire: self
                .counted
                .commands
                .and_then(|count| per(count, tally.acquired)),
            ..self.counted.clone()
        }
    }

    pub fn faults(&self) -> Vec<FaultResult> {
        self.phases.results(self.window)
    }

    pub fn periods(&self) -> Vec<Period> {
        self.phases.periods(self.window, self.holds.histogram().value_at_quantile(0.5))
    }

    /// With an even share of fewer grants than the divisor, chance alone leaves some clients none.
    fn starved(&self) -> u64 {
        let least = self.tally.acquired / self.acquired_by_client.len() as u64 / STARVED_DIVISOR;
        let is_starved = |&(client, worker): &(usize, usize)| {
            self.acquired_by_client[client] < least
                && self.was_denied[client]
                && !self.was_stopped[worker]
        };
        self.variant.load.workers_of_clients().enumerate().filter(is_starved).count() as u64
    }

    /// For an app, whose holds are not attempts.
    pub(crate) fn held(&mut self, length: Nanos) {
        self.holds.record(length);
    }

    pub(crate) fn answered(
        &mut self,
        at: Nanos,
        outcome: Outcome,
        wait: Nanos,
        worker: Option<usize>,
    ) {
        self.tally.record(outcome, wait);
        self.phases.answered(at, outcome, wait, worker, self.window);
    }
}

/// The measured window as it stands after a note. It opens with the load, and closes early if the
/// run does.
pub fn window_after(window: Window, at: Nanos, note: &Note, variant: &Variant) -> Window {
    match note {
        Note::Started => {
            let from = at.saturating_add(nanos(variant.warmup));
            Window { from, until: from.saturating_add(nanos(variant.duration)) }
        }
        Note::Stopped | Note::Ended => Window { until: window.until.min(at), ..window },
        _ => window,
    }
}
