//! Finds an open loop whose rate the lock does not sustain.
//!
//! Its waits grow for as long as it runs, so a short run meets thresholds that a long one misses.
//! Either of two things shows it. Arrivals outrun answers throughout, by more than chance explains.
//! Or a key with a queue is granted less often than the rate asks for it, which is the sharper
//! test, since it does not depend on how many arrivals the run happened to draw.

use std::collections::BTreeMap;

use crate::attempt::{Attempt, Change, Outcome};
use crate::history::{Key, Note};
use crate::result::{FaultResult, Figures};
use crate::scenario::{Figure, Pace, Threshold, Timing, Variant};
use crate::stats::Stats;
use crate::time::{Nanos, Window, nanos, seconds};

/// The measured time is cut into this many, so that those with a fault can be left out.
const SLICES: usize = 100;
/// How many standard deviations of a count are put down to chance.
const COUNT_DEVIATIONS: f64 = 3.0;
/// The same for the mean length of a turn.
const TURN_DEVIATIONS: f64 = 2.0;
const LEAST_TURNS: f64 = 10.0;
/// Bounds the memory. A key that is busy enough to matter is among the first to be granted.
const KEYS_FOLLOWED: usize = 1024;

pub struct Backlog {
    rate: f64,
    slice_length: Nanos,
    /// A fault may leave a key behind for this long.
    ttl: Nanos,
    slices: [Flow; SLICES],
    keys: BTreeMap<Key, Turns>,
    grants: f64,
    /// Whether an attempt ended without the lock, and with no fault to blame.
    sheds_load: bool,
}

#[derive(Clone, Copy, Default)]
struct Flow {
    arrived: f64,
    answered: f64,
}

/// A turn is the time from one grant of a key to the next, for a job that waited all through it.
#[derive(Default)]
struct Turns {
    last_grant: Option<Nanos>,
    grants: f64,
    count: f64,
    sum_s: f64,
    sum_of_squares: f64,
}

impl Backlog {
    /// Nothing for a closed loop, whose clients slow down with the lock.
    pub fn of(variant: &Variant) -> Option<Self> {
        let Pace::Open { rate, .. } = variant.load.pace else { return None };
        variant.app.is_none().then(|| Self {
            rate,
            slice_length: nanos(variant.duration).div_ceil(SLICES as Nanos).max(1),
            ttl: nanos(variant.lock.expiry.ttl()),
            slices: [Flow::default(); SLICES],
            keys: BTreeMap::new(),
            grants: 0.0,
            sheds_load: false,
        })
    }

    pub fn change(&mut self, at: Nanos, change: Change, attempt: &Attempt, stats: &Stats) {
        match change {
            Change::Asked => self.arrive(attempt.due, 1, stats.window()),
            Change::Answered(outcome) => {
                let Some(flow) = self.slice(at, stats.window()) else { return };
                flow.answered += 1.0;
                match (outcome, stats.calm_since()) {
                    (Outcome::Acquired, Some(calm)) => self.grant(at, attempt, calm),
                    (Outcome::Refused | Outcome::Error, Some(_)) => self.sheds_load = true,
                    _ => {}
                }
            }
            _ => {}
        }
    }

    pub fn note(&mut self, at: Nanos, note: &Note, window: Window) {
        match *note {
            Note::Dropped { count } => self.arrive(at, count, window),
            Note::Unserved { due } => self.arrive(due, 1, window),
            _ => {}
        }
    }

    pub fn sentence(&self, faults: &[FaultResult], window: Window) -> Option<String> {
        let evidence = self.outrun(faults, window).or_else(|| self.slow_key())?;
        Some(format!(
            "The rate of {} a second is not sustained: {evidence}, so the backlog grows for as \
             long as the load lasts.",
            self.rate
        ))
    }

    fn slice(&mut self, at: Nanos, window: Window) -> Option<&mut Flow> {
        let since = at.checked_sub(window.from).filter(|_| at < window.until)?;
        self.slices.get_mut((since / self.slice_length) as usize)
    }

    fn arrive(&mut self, due: Nanos, count: u64, window: Window) {
        if let Some(flow) = self.slice(due, window) {
            flow.arrived += count as f64;
        }
    }

    fn grant(&mut self, at: Nanos, attempt: &Attempt, calm_since: Nanos) {
        self.grants += 1.0;
        if self.keys.len() >= KEYS_FOLLOWED && !self.keys.contains_key(&attempt.key) {
            return;
        }
        let turns = self.keys.entry(attempt.key).or_default();
        turns.grants += 1.0;
        let last = turns.last_grant.replace(at);
        if let Some(last) = last.filter(|&last| last >= attempt.due.max(calm_since)) {
            let length = seconds(at.saturating_sub(last));
            turns.count += 1.0;
            turns.sum_s += length;
            turns.sum_of_squares += length * length;
        }
    }

    /// Work in flight and one slow job each add to the backlog once, so both halves must add to it.
    fn outrun(&self, faults: &[FaultResult], window: Window) -> Option<String> {
        let is_calm = |&index: &usize| {
            let from = window.from.saturating_add(index as Nanos * self.slice_length);
            let until = from.saturating_add(self.slice_length);
            let mut occurrences = faults.iter().flat_map(|fault| &fault.occurrences);
            from < window.until
                && occurrences.all(|one| {
                    let is_over = |healed: Nanos| healed.saturating_add(self.ttl) <= from;
                    until <= one.from_ns || one.until_ns.is_some_and(is_over)
                })
        };
        let calm = Vec::from_iter((0..SLICES).filter(is_calm).map(|index| self.slices[index]));
        let (early, late) = calm.split_at(calm.len() / 2);
        let whole = Flow::sum(&calm);
        let grows = whole.grows_by(COUNT_DEVIATIONS)
            && [early, late].iter().all(|half| Flow::sum(half).grows_by(1.0));
        let when = if faults.is_empty() { "" } else { "away from the faults, " };
        grows.then(|| {
            format!("{when}{} jobs arrived while {} were answered", whole.arrived, whole.answered)
        })
    }

    fn slow_key(&self) -> Option<String> {
        // Callers that give up keep the queue short, however slow the key is.
        let mut keys = self.keys.iter().filter(|_| !self.sheds_load);
        keys.find_map(|(key, turns)| {
            let share = turns.grants / self.grants;
            let least_share =
                share * (1.0 - COUNT_DEVIATIONS * ((1.0 - share) / turns.grants).sqrt());
            (self.rate * least_share.max(0.0) * turns.least_mean_s()? > 1.0).then(|| {
                format!(
                    "key {key} is wanted {:.1} times a second and was granted {:.1} times a second \
                     while it had a queue",
                    self.rate * share,
                    turns.count / turns.sum_s
                )
            })
        })
    }
}

/// Of a run with a backlog: the limit that a longer run would miss, unless this one missed any.
pub fn inconclusive_reason(thresholds: &[Threshold], figures: &Figures) -> Option<String> {
    let limits_backlog = |one: &&Threshold| {
        matches!(one.figure, Figure::Timing(Timing::Wait, _) | Figure::Dropped)
            && !one.expects(one.figure)
            && figures.meets(one) == Some(true)
    };
    let threshold = thresholds.iter().find(limits_backlog)?;
    (!figures.misses_any(thresholds)).then(|| {
        format!(
            "The threshold `{}` was met while the backlog was still growing, so a longer run may \
             miss it. Lower `rate`, or raise `duration`.",
            threshold.text
        )
    })
}

impl Flow {
    fn sum(flows: &[Self]) -> Self {
        Self {
            arrived: flows.iter().map(|flow| flow.arrived).sum(),
            answered: flows.iter().map(|flow| flow.answered).sum(),
        }
    }

    fn grows_by(self, deviations: f64) -> bool {
        self.arrived - self.answered > deviations * self.arrived.sqrt()
    }
}

impl Turns {
    /// The shortest that the mean turn may be. Nothing, if the key seldom had a queue.
    fn least_mean_s(&self) -> Option<f64> {
        (self.count >= LEAST_TURNS.max(self.grants / 3.0)).then(|| {
            let mean = self.sum_s / self.count;
            let variance = (self.sum_of_squares / self.count - mean * mean).max(0.0);
            mean - TURN_DEVIATIONS * (variance / (self.count - 1.0)).sqrt()
        })
    }
}
