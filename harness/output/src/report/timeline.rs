//! Collects one history's timeline as it is replayed, in memory that does not grow with it.
//! `assets/data.js` describes the result to the page. Its moments count from the start of the load.

use std::collections::BTreeSet;

use lockstorm_model::attempt::{Attempt, Change, Outcome};
use lockstorm_model::history::{LockEvent, Note};
use lockstorm_model::invariant::{Invariant, Violation};
use lockstorm_model::judge::Observer;
use lockstorm_model::result::{HoldEvidence, VariantResult, ViolationRecord};
use lockstorm_model::scenario::{Load, Variant};
use lockstorm_model::stats::window_after;
use lockstorm_model::time::{Nanos, Window, nanos};
use serde::Serialize;
use serde_json::{Value, json};

use super::app_lanes::AppLanes;
use super::buckets::{Bucket, Buckets};
use super::lanes::{LANES, Lanes, LanesData, Span};
use super::series::{Series, SeriesData};
use crate::{periods, terms};

const VIOLATIONS: usize = 100;
/// The starts and heals of faults around which single attempts are kept.
const FAULT_MOMENTS: usize = 16;
pub const OCCURRENCES: usize = 400;

pub struct Timeline {
    variant: Variant,
    window: Window,
    start: Nanos,
    latest: Nanos,
    series: Series,
    lanes: Lanes,
    app: Option<AppLanes>,
    /// The load whose clients the lanes are.
    load: Load,
    violations: Buckets<Count>,
    chosen: Chosen,
    fault_moments: usize,
}

#[derive(Serialize)]
pub struct TimelineData {
    /// The end of the warm-up, which the axis calls zero.
    zero: Nanos,
    stop: Nanos,
    end: Nanos,
    workers: usize,
    /// The number of each worker's first client, and then the count of all.
    first_clients: Vec<usize>,
    /// Present if it is of an app.
    #[serde(skip_serializing_if = "Option::is_none")]
    app: Option<Value>,
    series: SeriesData,
    lanes: LanesData,
    faults: Vec<Value>,
    violations: Vec<Value>,
    /// Every violation, counted by the step in which it was found.
    found: Value,
}

#[derive(Default, Serialize)]
struct Count(u64);

impl Bucket for Count {
    fn absorb(&mut self, next: Self) {
        self.0 += next.0;
    }
}

/// Picks the violations to show in full: the first hundred, and the first of each invariant.
#[derive(Default)]
struct Chosen {
    seen: usize,
    invariants: BTreeSet<Invariant>,
}

impl Chosen {
    fn admits(&mut self, invariant: Invariant) -> bool {
        self.seen += 1;
        self.invariants.insert(invariant) || self.seen <= VIOLATIONS
    }
}

pub fn shown_violations(result: &VariantResult) -> impl Iterator<Item = &ViolationRecord> {
    let mut chosen = Chosen::default();
    result.evidence.iter().filter(move |violation| chosen.admits(violation.invariant))
}

impl Timeline {
    /// Keeps about `allowance` single attempts.
    pub fn new(variant: &Variant, allowance: usize) -> Self {
        let planned = nanos(variant.warmup + variant.duration);
        let moments = VIOLATIONS + Invariant::all().count() + FAULT_MOMENTS;
        let app = variant.app.is_some().then(|| AppLanes::new(variant.load.workers));
        let load =
            app.as_ref().map_or_else(|| variant.load.clone(), |app| app.as_clients(&variant.load));
        // An app's bars have labels, which take room.
        let allowance = if app.is_some() { allowance / 2 } else { allowance };
        Self {
            variant: variant.clone(),
            window: Window::PENDING,
            start: 0,
            latest: 0,
            series: Series::new(planned),
            lanes: Lanes::new(&load, planned, allowance, moments),
            app,
            load,
            violations: Buckets::new(planned),
            chosen: Chosen::default(),
            fault_moments: 0,
        }
    }

    /// `result` has the faults and the evidence of the same history.
    pub fn finish(self, result: &VariantResult) -> TimelineData {
        let start = self.start;
        let since = |at: Nanos| at.min(self.latest).saturating_sub(start);
        let hold = |hold: &HoldEvidence| {
            json!({
                "client": self.app.as_ref().and_then(|app| app.lane_of(hold.enter_ns)).unwrap_or(hold.client),
                "enter": since(hold.enter_ns),
                "exit": since(hold.exit_ns),
                // As text, because a token may be too large for a JavaScript number.
                "token": hold.token.map(|token| token.to_string()),
            })
        };
        let violation = |violation: &ViolationRecord| {
            let story = result.app.as_ref().filter(|_| violation.invariant == Invariant::Verified);
            if let Some(app) = story {
                let told = app.story_ns.map(|(from, until)| [from, until].map(since));
                let lines = [&app.story, &violation.lines]
                    .into_iter()
                    .flatten()
                    .map(|line| line.replace('`', ""));
                return json!({
                    "invariant": violation.invariant,
                    "title": violation.invariant.headline(),
                    "at": told.map_or(since(violation.at_ns), |[_, until]| until),
                    "lines": lines.collect::<Value>(),
                    "holds": [],
                    "focus": told.unwrap_or([0, since(self.latest)]),
                });
            }
            json!({
                "invariant": violation.invariant,
                "title": terms::broken(violation.invariant, result),
                "at": since(violation.at_ns),
                "lines": violation.lines,
                "why": violation.cause.explanation(),
                "holds": violation.holds.iter().map(hold).collect::<Value>(),
            })
        };
        let faults = result.faults.iter().enumerate().flat_map(|(index, fault)| {
            fault.occurrences.iter().take(OCCURRENCES).map(move |occurrence| (index, occurrence))
        });
        let mut faults: Vec<_> = faults.collect();
        faults.sort_by_key(|(_, occurrence)| occurrence.from_ns);
        let faults = faults.into_iter().take(OCCURRENCES).map(|(index, occurrence)| {
            json!({
                "name": periods::fault_name(result, index),
                "from": since(occurrence.from_ns),
                "until": since(occurrence.until_ns.unwrap_or(self.latest)),
                "workers": occurrence.workers.iter().filter(|&&worker| worker < LANES).collect::<Vec<_>>(),
            })
        });
        TimelineData {
            zero: since(self.window.from),
            stop: since(self.window.until),
            end: since(self.latest),
            workers: self.variant.load.workers,
            first_clients: (0..=self.variant.load.workers)
                .map(|worker| self.load.clients_of(worker).start)
                .collect(),
            app: self
                .app
                .as_ref()
                .map(|app| json!({"lanes": app.of_a_kind, "jobs": result.figures.jobs.is_some()})),
            faults: faults.collect(),
            violations: shown_violations(result).map(violation).collect(),
            found: json!({"step": self.violations.width_ns(), "counts": self.violations.all()}),
            series: self.series.finish(since(self.window.until)),
            lanes: self.lanes.finish(),
        }
    }

    /// A wait that the end of the run cancelled counts as far as that end, in the step before it.
    fn answered(&mut self, at: Nanos, outcome: Outcome, due: Nanos) {
        let last = self.window.until.saturating_sub(1);
        let at = if outcome == Outcome::Cancelled { at.min(last) } else { at };
        self.series.answered(at.saturating_sub(self.start), outcome, at.saturating_sub(due));
    }
}

impl Observer for Timeline {
    fn change(&mut self, at: Nanos, change: Change, attempt: &Attempt) {
        self.latest = at;
        match change {
            Change::Answered(outcome) => {
                self.answered(at, outcome, attempt.due);
                if outcome != Outcome::Acquired {
                    self.lanes.add(self.start, Span::of_attempt(attempt, outcome));
                }
            }
            Change::Exited(_) => {
                self.lanes.add(self.start, Span::of_attempt(attempt, Outcome::Acquired))
            }
            _ => {}
        }
    }

    fn note(&mut self, at: Nanos, note: &Note) {
        self.window = window_after(self.window, at, note, &self.variant);
        let span = self.app.as_mut().and_then(|app| app.note(at, note));
        // An app's shutdown and its `verify` can take longer than its load, and have nothing to show.
        if self.app.is_none() || span.is_some() || at <= self.window.until {
            self.latest = at;
        }
        span.into_iter().for_each(|span| self.lanes.add(self.start, span));
        let takes_jobs = self.variant.app.as_ref().is_some_and(|app| app.takes_jobs());
        match *note {
            Note::Started => self.start = at,
            Note::Answered(delivery) => {
                let outcome =
                    if delivery.answer.is_success() { Outcome::Acquired } else { Outcome::Error };
                delivery.due.into_iter().for_each(|due| self.answered(at, outcome, due));
            }
            Note::Lock { event: LockEvent::Granted { .. }, .. }
                if !takes_jobs && self.window != Window::PENDING =>
            {
                self.series.granted(at - self.start)
            }
            Note::Unserved { due } => self.answered(at, Outcome::Cancelled, due),
            Note::FaultStarted { .. } | Note::FaultHealed { .. }
                if self.fault_moments < FAULT_MOMENTS =>
            {
                self.fault_moments += 1;
                self.lanes.mark();
            }
            _ => {}
        }
    }

    fn violation(&mut self, violation: &Violation) {
        self.violations.at(violation.at.min(self.latest).saturating_sub(self.start)).0 += 1;
        if self.chosen.admits(violation.invariant) {
            self.lanes.mark();
        }
    }
}
