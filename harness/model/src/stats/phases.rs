//! The figures before, during and after each fault, and the time to recover from it.

use super::Tally;
use super::periods::Periods;
use crate::attempt::Outcome;
use crate::history::Note;
use crate::result::{FaultResult, Occurrence, Period, Phase, PhaseFigures};
use crate::scenario::{Fault, FaultKind};
use crate::time::{Nanos, Window, millis, nanos, seconds};

const BEFORE: usize = 0;
const DURING: usize = 1;
const AFTER: usize = 2;

pub struct Phases {
    faults: Vec<FaultPhases>,
    periods: Periods,
}

/// One fault's way through the run. Between two occurrences is "after".
struct FaultPhases {
    fault: Fault,
    phase: usize,
    phase_since: Nanos,
    lengths: [Nanos; 3],
    tallies: [Tally; 3],
    occurrences: Vec<Occurrence>,
    /// The workers whose next entry shows recovery. Empty means any.
    struck: Vec<usize>,
    /// The earliest heal that no such entry has followed.
    healed: Option<Nanos>,
    recovery: Option<Nanos>,
    /// The commands that this occurrence has struck.
    strikes: u32,
    /// When the last command that it may strike is through. It stays in place, and does no more.
    spent: Option<Nanos>,
}

impl Phases {
    pub fn new(faults: &[Fault]) -> Self {
        let phases = |fault: &Fault| FaultPhases {
            fault: fault.clone(),
            phase: BEFORE,
            phase_since: 0,
            lengths: [0; 3],
            tallies: Default::default(),
            occurrences: Vec::new(),
            struck: Vec::new(),
            healed: None,
            recovery: None,
            strikes: 0,
            spent: None,
        };
        Self { faults: faults.iter().map(phases).collect(), periods: Periods::new() }
    }

    pub fn answered(
        &mut self,
        at: Nanos,
        outcome: Outcome,
        wait: Nanos,
        worker: Option<usize>,
        window: Window,
    ) {
        self.end_spent(at, window);
        self.periods.answered(outcome, wait);
        for phases in &mut self.faults {
            phases.tallies[phases.phase].record(outcome, wait);
            let was_struck = |worker| phases.struck.is_empty() || phases.struck.contains(&worker);
            if outcome == Outcome::Acquired
                && let Some(healed) = phases.healed.take_if(|_| worker.is_some_and(was_struck))
            {
                phases.recovery = phases.recovery.max(Some(at - healed));
            }
        }
    }

    pub fn release_failed(&mut self, at: Nanos, window: Window) {
        self.end_spent(at, window);
        self.periods.release_failed();
    }

    pub fn note(&mut self, at: Nanos, note: &Note, window: Window) {
        match *note {
            Note::FaultStarted { fault, ref workers, ref nodes } => {
                self.end_spent(at, window);
                let phases = &mut self.faults[fault];
                phases.begin(DURING, at, window);
                (phases.strikes, phases.spent) = (0, None);
                phases.occurrences.push(Occurrence {
                    from_ns: at,
                    until_ns: None,
                    workers: workers.clone(),
                    nodes: nodes.clone(),
                    touched: 0,
                });
                phases.struck = if phases.kills_for_good() { Vec::new() } else { workers.clone() };
                // The moment that it takes to inject is no period of its own.
                let phase =
                    if phases.fault.kind.is_instant() { Phase::After } else { Phase::During };
                self.begin_period(fault, phase, at, window);
            }
            Note::FaultHealed { fault, touched } => {
                let phases = &mut self.faults[fault];
                if let Some(occurrence) = phases.occurrences.last_mut() {
                    (occurrence.until_ns, occurrence.touched) = (Some(at), touched);
                }
                self.end_spent(at, window);
                self.end(fault, at, window);
            }
            Note::FaultStruck { fault } => self.faults[fault].strike(at),
            _ => {}
        }
    }

    pub fn calm_since(&self) -> Option<Nanos> {
        let calm = |phases: &FaultPhases| {
            // A worker that stays dead is in nobody's way, unlike a server.
            let is_of_workers = phases.occurrences.iter().all(|one| one.nodes.is_empty());
            let is_over = phases.phase != DURING || (phases.kills_for_good() && is_of_workers);
            if is_over { Some(phases.phase_since) } else { phases.spent }
        };
        self.faults.iter().try_fold(0, |latest, phases| Some(calm(phases)?.max(latest)))
    }

    pub fn results(&self, window: Window) -> Vec<FaultResult> {
        self.faults.iter().map(|phases| phases.result(window)).collect()
    }

    pub fn periods(&self, window: Window, median_hold: Nanos) -> Vec<Period> {
        self.periods.results(window, median_hold)
    }

    /// Ends the command faults whose last command is through, the earliest first.
    fn end_spent(&mut self, now: Nanos, window: Window) {
        let spent = |(fault, phases): (usize, &FaultPhases)| Some((phases.spent?, fault));
        while let Some((at, fault)) = self.faults.iter().enumerate().filter_map(spent).min()
            && at <= now
        {
            self.faults[fault].spent = None;
            self.end(fault, at, window);
        }
    }

    /// What heals only because the run ends has no "after".
    fn end(&mut self, fault: usize, at: Nanos, window: Window) {
        let phases = &mut self.faults[fault];
        if phases.phase == DURING && at < window.until {
            phases.begin(AFTER, at, window);
            phases.healed.get_or_insert(at);
            self.begin_period(fault, Phase::After, at, window);
        }
    }

    fn begin_period(&mut self, fault: usize, phase: Phase, at: Nanos, window: Window) {
        let acts = |phases: &FaultPhases| phases.phase == DURING && !phases.fault.kind.is_instant();
        let in_force = (0..self.faults.len()).filter(|&other| acts(&self.faults[other]));
        self.periods.begin((fault, phase), at, in_force, window);
    }
}

impl FaultPhases {
    fn kills_for_good(&self) -> bool {
        self.fault.kind == FaultKind::Crash && self.fault.lasts.is_none()
    }

    fn strike(&mut self, at: Nanos) {
        let Some(command) = self.fault.kind.command() else { return };
        self.strikes = self.strikes.saturating_add(1);
        let through = at.saturating_add(nanos(command.action.delay().unwrap_or_default()));
        self.spent = (self.strikes >= command.count && !command.silences()).then_some(through);
    }

    fn begin(&mut self, phase: usize, at: Nanos, window: Window) {
        self.lengths[self.phase] += window.overlap(self.phase_since, at);
        (self.phase, self.phase_since) = (phase, at);
    }

    fn result(&self, window: Window) -> FaultResult {
        let mut lengths = self.lengths;
        lengths[self.phase] += window.overlap(self.phase_since, window.until);
        let figures = |phase: usize| {
            let tally = &self.tallies[phase];
            (lengths[phase] > 0).then(|| PhaseFigures {
                duration_s: seconds(lengths[phase]),
                acquired: tally.acquired,
                refused: tally.refused,
                errors: tally.errors,
                throughput: tally.throughput(lengths[phase]),
                wait_ms: tally.waits.quantiles(),
            })
        };
        // A quick recovery from one occurrence must not hide that there was none from a later one.
        let unrecovered = self.healed.map_or(0, |healed| window.overlap(healed, window.until));
        FaultResult {
            kind: self.fault.kind.name().into(),
            description: self.fault.to_string(),
            occurrences: self.occurrences.clone(),
            before: figures(BEFORE),
            // The moment that it takes to inject would only give noise.
            during: figures(DURING).filter(|_| !self.fault.kind.is_instant()),
            after: figures(AFTER),
            recovery_ms: self.recovery.map(|recovery| millis(recovery.max(unrecovered))),
        }
    }
}
