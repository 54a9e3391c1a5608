//! Cuts a run wherever any fault starts or ends, so that one fault's cost is not counted as another's
//! baseline.

use std::collections::BTreeSet;

use super::tally::Tally;
use crate::attempt::Outcome;
use crate::result::{Period, Phase};
use crate::time::{Nanos, Window, seconds};

/// A period has a rate if it lasts this long, or in a short run this part of it.
const RATE_NS: Nanos = 100_000_000;
const RATE_DIVISOR: u64 = 20;

pub struct Periods {
    /// In the order that they first began.
    all: Vec<Counts>,
    current: usize,
    since: Nanos,
}

struct Counts {
    phase: Phase,
    fault: Option<usize>,
    alongside: BTreeSet<usize>,
    length: Nanos,
    tally: Tally,
    release_errors: u64,
}

impl Counts {
    fn new(phase: Phase, fault: Option<usize>) -> Self {
        let (alongside, length, tally, release_errors) = Default::default();
        Self { phase, fault, alongside, length, tally, release_errors }
    }
}

impl Periods {
    pub fn new() -> Self {
        Self { all: vec![Counts::new(Phase::Before, None)], current: 0, since: 0 }
    }

    /// `fault` entered `phase` at `at`, and `in_force` are the faults that act from then on.
    pub fn begin(
        &mut self,
        (fault, phase): (usize, Phase),
        at: Nanos,
        in_force: impl Iterator<Item = usize>,
        window: Window,
    ) {
        let at = at.max(self.since);
        self.all[self.current].length += window.overlap(self.since, at);
        let known = self.all.iter().position(|one| (one.fault, one.phase) == (Some(fault), phase));
        self.current = known.unwrap_or_else(|| {
            self.all.push(Counts::new(phase, Some(fault)));
            self.all.len() - 1
        });
        self.since = at;
        self.all[self.current].alongside.extend(in_force.filter(|&other| other != fault));
    }

    pub fn answered(&mut self, outcome: Outcome, wait: Nanos) {
        self.all[self.current].tally.record(outcome, wait);
    }

    pub fn release_failed(&mut self) {
        self.all[self.current].release_errors += 1;
    }

    /// Nothing if no fault began. The slivers between faults that start together are left out.
    pub fn results(&self, window: Window, median_hold: Nanos) -> Vec<Period> {
        let shortest = RATE_NS.min(window.length() / RATE_DIVISOR).max(1);
        let result = |(index, counts): (usize, &Counts)| {
            let Counts { phase, fault, ref alongside, ref tally, release_errors, .. } = *counts;
            let open =
                if index == self.current { window.overlap(self.since, window.until) } else { 0 };
            let length = counts.length + open;
            // Clients can all enter at once, so less than one hold says nothing of what they sustain.
            let has_rate = length >= shortest && (tally.acquired == 0 || length >= median_hold);
            (length >= shortest || tally.attempts() + release_errors > 0).then(|| Period {
                phase,
                fault,
                alongside: alongside.iter().copied().collect(),
                duration_s: seconds(length),
                acquired: tally.acquired,
                refused: tally.refused,
                errors: tally.errors + release_errors,
                throughput: has_rate.then(|| tally.throughput(length)),
                wait_ms: tally.waits.quantiles(),
            })
        };
        let all = self.all.iter().enumerate().filter(|_| self.all.len() > 1);
        all.filter_map(result).collect()
    }
}
