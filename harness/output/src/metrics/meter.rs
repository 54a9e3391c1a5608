//! Counts what happens in one run of a variant, by the same rules as the figures in its result.
//!
//! An attempt costs a few atomic additions: no lock, no look-up and no allocation.

use std::sync::Arc;

use lockstorm_model::attempt::{Attempt, Change, Outcome};
use lockstorm_model::history::Note;
use lockstorm_model::invariant::{Invariant, Violation};
use lockstorm_model::live::LiveOutput;
use lockstorm_model::result::VariantResult;
use lockstorm_model::scenario::Variant;
use lockstorm_model::time::{Nanos, Window, seconds};
use lockstorm_model::traffic::Measure;
use prometheus::IntGauge;

use super::outcome::Judgement;
use super::registrar::unix_seconds;
use super::remote::Outbox;
use super::series::{FaultSeries, Series};

pub struct Meter {
    series: Arc<Series>,
    outbox: Option<Arc<Outbox>>,
    /// One repetition's verdict is not the variant's: another may show the expected violation.
    is_repeated: bool,
    running: Share,
    waiters: Share,
    holders: Share,
    faults: Vec<(Share, FaultSeries)>,
}

/// This run's part of a gauge, which a repeat on another thread may be adding to as well.
struct Share {
    gauge: IntGauge,
    part: i64,
}

impl Share {
    fn of(gauge: &IntGauge) -> Self {
        Self { gauge: gauge.clone(), part: 0 }
    }

    fn add(&mut self, amount: i64) {
        self.part += amount;
        self.gauge.add(amount);
    }

    fn withdraw(&mut self) {
        self.add(-self.part);
    }
}

impl Meter {
    pub fn new(
        series: Arc<Series>,
        variant: &Variant,
        outbox: Option<Arc<Outbox>>,
        is_repeated: bool,
    ) -> Self {
        let faults = variant.faults.iter().map(|fault| series.fault(fault));
        let mut meter = Self {
            running: Share::of(&series.running),
            waiters: Share::of(&series.waiters),
            holders: Share::of(&series.holders),
            faults: faults.map(|fault| (Share::of(&fault.active), fault)).collect(),
            series,
            outbox,
            is_repeated,
        };
        meter.sample();
        if meter.series.start.get() == 0.0 {
            meter.series.start.set(unix_seconds());
        }
        meter.running.add(1);
        meter
    }

    fn sample(&self) {
        if let Some(outbox) = &self.outbox {
            outbox.sample(&*self.series);
        }
    }

    fn answered(&self, outcome: Outcome, wait: Nanos) {
        self.series.attempts(outcome).inc();
        self.series.wait.observe(seconds(wait));
    }
}

impl LiveOutput for Meter {
    fn change(&mut self, change: Change, attempt: &Attempt, window: Window) {
        match change {
            Change::Asked => self.waiters.add(1),
            Change::Answered(outcome) => {
                self.waiters.add(-1);
                self.holders.add((outcome == Outcome::Acquired).into());
                if let Some((outcome, wait)) = attempt.measure(outcome, window) {
                    self.answered(outcome, wait);
                }
            }
            Change::Exited(ending) => {
                self.holders.add(-1);
                if let Some(hold) = attempt.hold(window) {
                    self.series.holds(ending).inc();
                    self.series.hold.observe(seconds(hold));
                }
            }
            _ if !attempt.is_measured(window) => {}
            Change::Renewed { margin } => {
                self.series.renewals.inc();
                self.series.renewal_margin.observe(seconds(margin));
            }
            Change::Lost => self.series.losses.inc(),
            Change::Released(release) => self.series.releases(release).inc(),
        }
    }

    fn note(&mut self, at: Nanos, note: &Note, window: Window) {
        match *note {
            Note::FaultStarted { fault, .. } => {
                let (active, series) = &mut self.faults[fault];
                active.add(1);
                series.started.inc();
                series.start.set(unix_seconds());
            }
            Note::FaultHealed { fault, touched } => {
                let (active, series) = &mut self.faults[fault];
                active.withdraw();
                series.touches.inc_by(touched);
            }
            _ if at < window.from => {}
            Note::Answered(delivery) if delivery.due.is_some() => {
                self.series.jobs(delivery.answer).inc();
                delivery
                    .measure(at, window)
                    .inspect(|&(_, wait)| self.series.wait.observe(seconds(wait)));
            }
            Note::Redelivered { .. } => self.series.redeliveries().inc(),
            Note::Dropped { count } => self.series.dropped.inc_by(count),
            Note::Unserved { due } => {
                self.answered(Outcome::Cancelled, at.min(window.until).saturating_sub(due));
            }
            Note::Usage { commands, server_cpu_ns } => {
                self.series.commands.inc_by(commands.unwrap_or(0));
                self.series.server_cpu.inc_by(seconds(server_cpu_ns.unwrap_or(0)));
            }
            _ => {}
        }
    }

    fn measure(&mut self, measure: Measure) {
        match measure {
            Measure::Opened => self.holders.add(1),
            Measure::Closed(_) => self.holders.add(-1),
            Measure::Acquired => self.series.attempts(Outcome::Acquired).inc(),
            Measure::Refused => self.series.attempts(Outcome::Refused).inc(),
            Measure::Renewed => self.series.renewals.inc(),
            Measure::Held(length) => self.series.hold.observe(seconds(length)),
            Measure::Ttl(_) | Measure::LeaseUsed(_) | Measure::Risk(_) | Measure::Violation(..) => {
            }
        }
    }

    fn handoff(&mut self, length: Nanos) {
        self.series.handoff.observe(seconds(length));
    }

    fn violation(&mut self, violation: &Violation) {
        self.series.violations(violation.invariant, violation.cause).inc();
        match (violation.invariant, violation.holds()) {
            (Invariant::MutualExclusion, [holder, _]) => {
                self.series.overlapped_holds(holder.worker).inc()
            }
            (Invariant::NoLostUpdate, _) => self.series.lost_updates.inc(),
            _ => {}
        }
    }

    fn tick(&mut self, _: Nanos, lag: Nanos) {
        self.series.lag.observe(seconds(lag));
    }

    fn finish(&mut self, result: &VariantResult) {
        if !self.is_repeated {
            self.series
                .outcome
                .publish(result, Judgement { verdict: result.verdict, is_winner: false });
        }
    }
}

/// However the variant ends, nothing is left waiting, holding or faulted.
impl Drop for Meter {
    fn drop(&mut self) {
        self.faults.iter_mut().for_each(|(active, _)| active.withdraw());
        self.waiters.withdraw();
        self.holders.withdraw();
        // Twice, so that the rate between the last two samples is zero.
        self.sample();
        self.running.withdraw();
        self.sample();
    }
}
