//! Finds a stretch in which the lock only failed or refused free keys, with no fault in force.
//!
//! That breaks no invariant, but a lock that lets nobody in keeps them all.

use crate::attempt::{Attempt, Change, Outcome, Release};
use crate::history::{Key, Note};
use crate::invariant::Names;
use crate::scenario::{Expiry, Figure, Threshold, Variant};
use crate::stats::Stats;
use crate::time::{Nanos, nanos, show};

/// A quarter of the run's duration, within these, is too long for a lost race or a reconnect.
const PATIENCE_NS: [Nanos; 2] = [250_000_000, 1_000_000_000];

pub struct Outages {
    expiry: Expiry,
    /// Until then, a key that the history shows as free may be locked on the server.
    hidden_until: Nanos,
    has_had_fault: bool,
    current: Option<Outage>,
    /// The longest that ended, of those that no fault came before. After one, that is recovery.
    longest: Option<Outage>,
    left_locked: Vec<Key>,
}

/// From the answer to its first failure until the call of its last, so one slow call is none.
#[derive(Clone, Copy)]
struct Outage {
    from: Nanos,
    until: Nanos,
    key: Key,
    failures: u64,
}

impl Outage {
    fn length(&self) -> Nanos {
        self.until - self.from
    }
}

impl Outages {
    pub fn new(variant: &Variant) -> Self {
        Self {
            expiry: variant.lock.expiry,
            hidden_until: 0,
            has_had_fault: false,
            current: None,
            longest: None,
            left_locked: Vec::new(),
        }
    }

    /// `stats` must not have seen this change yet.
    pub fn change(&mut self, at: Nanos, change: Change, attempt: &Attempt, stats: &Stats) {
        let ttl = nanos(self.expiry.ttl());
        match change {
            Change::Answered(Outcome::Acquired) => {
                // Its grant may be what the others were refused for, if its worker was slow to run.
                self.current.take_if(|one| one.key == attempt.key && attempt.asked <= one.from);
                self.end();
            }
            Change::Answered(Outcome::Refused) => {
                let calm = stats.calm_since().filter(|_| attempt.asked >= self.hidden_until);
                let leases_end = calm.map(|calm| if self.has_had_fault { calm + ttl } else { 0 });
                self.fail(at, attempt, leases_end, stats);
            }
            Change::Answered(Outcome::Error) => {
                self.fail(at, attempt, stats.calm_since(), stats);
                self.hide_until(at + ttl);
            }
            Change::Released(Release::Kept) if matches!(self.expiry, Expiry::Watchdog(_)) => {
                self.hide_until(Nanos::MAX);
            }
            Change::Released(Release::Kept | Release::Error | Release::Cut) => {
                self.hide_until(at + ttl);
            }
            _ => {}
        }
    }

    pub fn note(&mut self, note: &Note) {
        match note {
            Note::FaultStarted { .. } => {
                self.end();
                self.has_had_fault = true;
            }
            Note::Leftovers { locks, .. } => {
                self.left_locked = locks.iter().map(|lock| lock.key).collect();
            }
            _ => {}
        }
    }

    pub fn inconclusive_reason(&self, variant: &Variant, names: &impl Names) -> Option<String> {
        let thresholds = &variant.gate.thresholds;
        if thresholds.iter().any(|one| one.expects(Figure::ErrorRatio)) {
            return None;
        }
        let own_limit =
            |one: &Threshold| (one.figure == Figure::StuckMax).then_some(one.limit * 1e6);
        let patience = (nanos(variant.duration) / 4).clamp(PATIENCE_NS[0], PATIENCE_NS[1]);
        let patience = thresholds.iter().filter_map(own_limit).fold(patience as f64, f64::max);
        // `no_leak` judges a key that is still there.
        let last = self.current.filter(|outage| !self.left_locked.contains(&outage.key));
        let outage = last.into_iter().chain(self.longest).max_by_key(Outage::length)?;
        (outage.length() as f64 >= patience).then(|| {
            format!(
                "The lock granted nothing for {} from {} on, with no fault in force: {} attempts on \
                 free keys failed or were refused. If it needs that long to recover, raise \
                 `duration`. To allow it, set a threshold on `stuck_max`.",
                show(outage.length()),
                names.moment(outage.from),
                outage.failures
            )
        })
    }

    /// Counts it, if it was asked for from `excused_until` on and its key had no holder meanwhile.
    fn fail(&mut self, at: Nanos, attempt: &Attempt, excused_until: Option<Nanos>, stats: &Stats) {
        let is_after = |moment: Option<Nanos>| moment.is_some_and(|moment| attempt.asked >= moment);
        if is_after(excused_until) && is_after(stats.unserved_since(attempt.key)) {
            let first = Outage { from: at, until: at, key: attempt.key, failures: 0 };
            let outage = self.current.get_or_insert(first);
            outage.until = outage.until.max(attempt.asked);
            outage.failures += 1;
        } else if stats.unserved_since(attempt.key).is_none() {
            // Refusing a key that is held shows a lock at work.
            self.current.take_if(|outage| outage.key == attempt.key);
        }
    }

    fn end(&mut self) {
        let ended = self.current.take().filter(|_| !self.has_had_fault);
        self.longest = ended.into_iter().chain(self.longest).max_by_key(Outage::length);
    }

    fn hide_until(&mut self, until: Nanos) {
        self.hidden_until = self.hidden_until.max(until);
    }
}
