//! Judges one history, live or saved: feeds the checker and the figures, then asks the gate.

mod app;
mod backlog;
mod faults;
mod inconclusive;
mod lapses;
mod margins;
mod outages;
mod remedies;
mod server_changes;
mod stranded;

use std::io::Read;

use app::AppEvidence;
use backlog::Backlog;
use faults::FaultEvidence;
use lapses::Lapses;
use margins::Margins;
use outages::Outages;
use server_changes::ServerChanges;
use stranded::Stranded;

use crate::attempt::{Attempt, Attempts, Change, Outcome};
use crate::check::{Checker, checks_of};
use crate::gate;
use crate::history::{Delivery, Event, Header, HistoryError, Key, Note, Reader};
use crate::invariant::{Invariant, Names, Violation};
use crate::result::{Setting, VariantResult};
use crate::scenario::{ResourceKind, Scenario, Variant};
use crate::shards::Sharding;
use crate::stats::Stats;
use crate::time::{Nanos, seconds};
use crate::timeline::Timeline;
use crate::traffic::Measure;

const SHORT_HOLD_NS: Nanos = 10_000_000;
/// Leaves room to add any duration to a stamp.
const STAMP_LIMIT_NS: Nanos = 1 << 62;

/// Looks on as a history is judged, in the order of its stamps. `()` ignores everything.
pub trait Observer {
    fn change(&mut self, _at: Nanos, _change: Change, _attempt: &Attempt) {}
    fn note(&mut self, _at: Nanos, _note: &Note) {}
    /// A hand-off that the figures count.
    fn handoff(&mut self, _at: Nanos, _length: Nanos) {}
    fn violation(&mut self, _finding: &Violation) {}
    /// Stands in for changes where the run is of an app.
    fn measure(&mut self, _measure: Measure) {}
}

impl Observer for () {}

pub struct Judge {
    header: Header,
    variant: Variant,
    attempts: Attempts,
    sharding: Sharding,
    checker: Checker,
    stats: Stats,
    stranded: Stranded,
    outages: Outages,
    lapses: Lapses,
    margins: Margins,
    backlog: Option<Backlog>,
    faults: FaultEvidence,
    server_changes: ServerChanges,
    app: Option<AppEvidence>,
    /// The lock writes to no server.
    is_off_server: bool,
    /// The first hold that had no token, of a driver that declares them.
    tokenless: Option<Attempt>,
    inconclusive_reasons: Vec<String>,
    /// Why the run shows nothing.
    void: Option<String>,
    messages: Vec<String>,
    longest_stall: Nanos,
    latest: Nanos,
    ended: bool,
}

impl Judge {
    pub fn new(header: Header) -> Result<Self, HistoryError> {
        let variant = Scenario::of_history(&header)?;
        let sharding = Sharding::of(&header, &variant);
        let (checks, clocks) = sharding.restrict(checks_of(&variant), &variant);
        let checker =
            Checker::for_run(checks, clocks, Timeline::new(variant.setup(), header.monitored));
        Ok(Self {
            attempts: Attempts::new(&variant.load),
            sharding,
            checker,
            stats: Stats::new(&variant),
            outages: Outages::new(&variant),
            lapses: Lapses::new(&variant),
            margins: Margins::new(&variant),
            backlog: Backlog::of(&variant),
            faults: FaultEvidence::new(&variant),
            server_changes: ServerChanges::default(),
            app: AppEvidence::of(&variant),
            is_off_server: false,
            header,
            variant,
            stranded: Stranded::default(),
            tokenless: None,
            inconclusive_reasons: Vec::new(),
            void: None,
            messages: Vec::new(),
            longest_stall: 0,
            latest: 0,
            ended: false,
        })
    }

    /// Judges a saved history as far as it goes. `observer` makes what looks on.
    pub fn replay<O: Observer>(
        source: impl Read,
        observer: impl FnOnce(&Variant) -> O,
    ) -> Result<(Self, O), HistoryError> {
        let (header, mut events) = Reader::open(source)?;
        let mut judge = Self::new(header)?;
        let mut observer = observer(&judge.variant);
        while let Some(event) = judge.sharding.next(&mut events)? {
            judge.observe(&event, &mut observer).map_err(|message| events.error(message))?;
        }
        if !judge.ended {
            let text = "The history was cut short, so it is judged only as far as it goes.".into();
            for note in [Note::Inconclusive { text }, Note::Ended] {
                judge
                    .observe(&Event::note(judge.latest, note), &mut observer)
                    .map_err(HistoryError::Invalid)?;
            }
        }
        Ok((judge, observer))
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn variant(&self) -> &Variant {
        &self.variant
    }

    pub fn stats(&self) -> &Stats {
        &self.stats
    }

    pub(crate) fn timeline(&self) -> &Timeline {
        self.checker.causes().timeline().expect("a run has a timeline")
    }

    /// Takes the next event. Fails if no run could have produced it.
    pub fn observe(&mut self, event: &Event, observer: &mut impl Observer) -> Result<(), String> {
        self.admit(event)?;
        self.attempts.apply(event, |at, change, attempt| {
            observer.change(at, change, attempt);
            self.checker.change(at, change, attempt, |violation| observer.violation(violation));
            self.stranded.change(at, change, attempt, &self.stats);
            self.outages.change(at, change, attempt, &self.stats);
            self.faults.change(at, change, attempt, self.stats.window());
            if change == Change::Answered(Outcome::Acquired)
                && attempt.token.is_none()
                && self.header.drivers.get(attempt.worker).is_some_and(|driver| driver.tokens)
            {
                self.tokenless.get_or_insert(*attempt);
            }
            if let Some(length) = self.stats.change(at, change, attempt) {
                observer.handoff(at, length);
            }
            if let Some(backlog) = &mut self.backlog {
                backlog.change(at, change, attempt, &self.stats);
            }
            self.lapses.change(at, change, attempt, &self.stats, self.checker.causes());
            if let Some(timeline) = self.checker.causes().timeline() {
                self.margins.change(at, change, attempt, timeline);
            }
        })?;
        let Event::Note { at, ref note } = *event else { return Ok(()) };
        observer.note(at, note);
        self.checker.note(at, note, |violation| observer.violation(violation));
        self.stats.note(at, note, self.attempts.all());
        self.stranded.note(at, note);
        self.outages.note(note);
        self.faults.note(at, note);
        self.server_changes.note(note);
        if let Some(backlog) = &mut self.backlog {
            backlog.note(at, note, self.stats.window());
        }
        if let Some(app) = &mut self.app {
            app.note(at, note, &mut self.stats, &mut self.faults, observer)?;
        }
        match &**note {
            Note::Inconclusive { text } => self.inconclusive_reasons.push(text.clone()),
            Note::Void { text } => self.void = Some(text.clone()),
            Note::Message { text } => self.messages.push(text.clone()),
            Note::Stalled { until } => {
                self.longest_stall = self.longest_stall.max(until.saturating_sub(at))
            }
            Note::Unused { is_all, .. } => self.is_off_server = *is_all,
            Note::Ended => self.ended = true,
            _ => {}
        }
        Ok(())
    }

    /// The result, once `Note::Ended` has been observed.
    pub fn result(&self) -> VariantResult {
        let name = self.variant.name.clone();
        if let Some(reason) = self.void.clone() {
            let messages = self.messages.clone();
            return VariantResult { messages, ..VariantResult::unjudged(name, reason) };
        }
        let faults = self.stats.faults();
        let mut figures = self.stats.figures();
        if let Some(app) = &self.app {
            figures = app.figures(figures);
        }
        if self.variant.resource.kind == ResourceKind::Once {
            figures.duplicates = Some(self.checker.violations().count(Invariant::NoLostUpdate));
        }
        let mut drivers = Vec::new();
        for driver in &self.header.drivers {
            if !drivers.contains(driver) {
                drivers.push(driver.clone());
            }
        }
        let (mut gate, mut inconclusive_reasons) =
            (self.variant.gate.clone(), self.inconclusive_reasons(&faults, &figures));
        inconclusive_reasons.extend(self.sharding.qualify(
            &self.variant,
            &self.checker,
            &mut gate,
            &mut figures,
        ));
        // A shard has only its part of the rate.
        let backlog = self.backlog.as_ref().filter(|_| !self.sharding.is_partial());
        let backlog = backlog.and_then(|backlog| backlog.sentence(&faults, self.stats.window()));
        if backlog.is_some() {
            inconclusive_reasons.extend(backlog::inconclusive_reason(&gate.thresholds, &figures));
        }
        // The user's data is the judge of whether a lost lease did harm.
        if self.checker.has_check(Invariant::Verified) {
            gate.tolerate.insert(Invariant::LeaseKept);
        }
        let mut decided = gate::decide(name, &gate, &self.checker, figures, inconclusive_reasons);
        // Both are about the keys of `[lock]`, which an app does not have.
        if self.app.is_none() {
            let has_overlaps = self.checker.violations().count(Invariant::MutualExclusion) > 0;
            decided.margin = self.margins.result(self.timeline(), has_overlaps);
            decided.remedies = remedies::of(&self.variant, &decided);
        }
        let mut result = VariantResult {
            backlog,
            faults,
            periods: self.stats.periods(),
            settings: self.variant.dotted_settings(),
            server_changes: self.server_changes.sentences(self),
            evidence: self.checker.violations().describe(self),
            messages: self.messages.clone(),
            setting: Some(Setting {
                seed: self.variant.seed,
                server: self.header.server.clone(),
                drivers,
                started_unix_ms: self.header.started_unix_ms,
                measured_from_ns: self.stats.window().from.min(self.latest),
                fleet: self.sharding.result(),
            }),
            ..decided
        };
        self.app.iter().for_each(|app| app.complete(&mut result, &self.variant, self));
        result
    }

    fn admit(&mut self, event: &Event) -> Result<(), String> {
        if self.ended || event.at() < self.latest {
            return Err("an event is out of order".into());
        }
        if event.at() > STAMP_LIMIT_NS {
            return Err("its stamp is over a century after the run began".into());
        }
        self.latest = event.at();
        let Event::Note { note, .. } = event else { return Ok(()) };
        match **note {
            Note::FaultStarted { fault, .. }
            | Note::FaultStruck { fault }
            | Note::FaultHealed { fault, .. }
                if fault >= self.variant.faults.len() =>
            {
                Err(format!("there is no fault {fault}"))
            }
            Note::Paused { worker }
            | Note::Resumed { worker }
            | Note::Killed { worker }
            | Note::Silent { worker, .. }
            | Note::Deleted { worker, .. }
            | Note::Answered(Delivery { worker, .. })
                if worker >= self.variant.load.workers =>
            {
                Err(format!("there is no worker {worker}"))
            }
            _ => Ok(()),
        }
    }
}

impl Names for Judge {
    fn owner(&self, attempt: &Attempt) -> String {
        if let Some(app) = &self.app {
            return app.names_of(attempt.entry).1.into();
        }
        format!(
            "Worker {} client {}",
            attempt.worker,
            attempt.client as usize - self.variant.load.clients_of(attempt.worker).start
        )
    }

    fn key(&self, key: Key) -> String {
        self.app.as_ref().map_or_else(|| key.to_string(), |app| app.names_of(key).0.into())
    }

    /// On the scale of a fault's `at`, so the warm-up is below zero.
    fn moment(&self, at: Nanos) -> String {
        // Short holds need microseconds, or they would seem to have no length.
        let holds = self.stats.holds().histogram();
        let decimals = if self.app.is_some() || holds.is_empty() || holds.min() >= SHORT_HOLD_NS {
            3
        } else {
            6
        };
        format!("{:.decimals$} s", seconds(at) - seconds(self.stats.window().from.min(self.latest)))
    }
}
