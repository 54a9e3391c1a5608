//! Judges the history of a watch, live or saved: feeds the checker and each family's figures.

use std::collections::VecDeque;
use std::io::Read;

use rustc_hash::FxHashMap;

use super::family::Measure;
use super::locks::{Holder, Locks, Observer};
use crate::attempt::Attempt;
use crate::check::Checker;
use crate::gate;
use crate::history::{Event, Header, HistoryError, HoldId, Key, LockEvent, Note, Reader, Return};
use crate::invariant::{Names, Wording};
use crate::result::{Gap, Setting, VariantResult};
use crate::scenario::Gate;
use crate::time::{Nanos, seconds, show_date};

const FINDINGS_LIMIT: usize = 20;
const NO_LOCK: &str = "No lock was seen. A key counts as one once it is taken only if free, and \
    then is released by its owner or refused to another. Watch for longer, and check `--keys`.";

pub struct Judge {
    header: Header,
    checker: Checker,
    locks: Locks,
    /// Those that the checker keeps as evidence.
    returns: FxHashMap<HoldId, Return>,
    findings: VecDeque<String>,
    latest: Nanos,
    ended: bool,
}

impl Judge {
    pub fn new(header: Header) -> Self {
        Self {
            header,
            checker: Checker::for_traffic(),
            locks: Locks::default(),
            returns: FxHashMap::default(),
            findings: VecDeque::new(),
            latest: 0,
            ended: false,
        }
    }

    /// Judges a saved history as far as it goes.
    pub fn replay(header: Header, mut events: Reader<impl Read>) -> Result<Self, HistoryError> {
        let mut judge = Self::new(header);
        while let Some(event) = events.next() {
            judge.observe(&event?, &mut ()).map_err(|message| events.error(message))?;
        }
        Ok(judge)
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn holders(&self) -> impl Iterator<Item = &Holder> {
        self.locks.holders()
    }

    /// The latest violations in sentences, oldest first.
    pub fn findings(&self) -> impl DoubleEndedIterator<Item = &String> {
        self.findings.iter()
    }

    /// The gap that has not ended, if any.
    pub fn open_gap(&self) -> Option<&Gap> {
        self.locks.open_gap()
    }

    /// Takes the next event. Fails if no watch could have produced it.
    pub fn observe(&mut self, event: &Event, observer: &mut impl Observer) -> Result<(), String> {
        let Event::Note { at, ref note } = *event else {
            return Err("a watch has no steps".into());
        };
        if self.ended || at < self.latest {
            return Err("an event is out of order".into());
        }
        self.latest = at;
        self.check(at, note, observer);
        self.ended = **note == Note::Ended;
        self.locks.note(at, note, observer)
    }

    /// Lets time pass, so that a lock with no ttl is found out while it is held.
    pub fn advance(&mut self, now: Nanos, observer: &mut impl Observer) {
        self.latest = self.latest.max(now);
        self.locks.advance(now, observer);
    }

    pub fn result(&self) -> VariantResult {
        let (mut figures, duration_s) = (self.locks.figures(), seconds(self.latest));
        figures.duration_s = duration_s;
        figures.throughput =
            if self.latest == 0 { 0.0 } else { figures.acquired as f64 / duration_s };
        let cut_short = (!self.ended)
            .then(|| "The history was cut short, so it is judged only as far as it goes.".into());
        let name = Header::TRAFFIC_VARIANT.into();
        let reasons = cut_short.into_iter().chain(self.locks.inconclusive_reason()).collect();
        let mut result = gate::decide(name, &Gate::default(), &self.checker, figures, reasons);
        if self.locks.are_none() {
            result.reasons.retain(|reason| reason != gate::NOTHING_ACQUIRED);
            result.reasons.push(NO_LOCK.into());
            result.untested.clear();
        }
        self.locks.complete(&mut result);
        let names = Naming { header: &self.header, returned: |hold| self.returns.get(&hold) };
        VariantResult {
            evidence: self.checker.violations().describe(&names),
            setting: Some(Setting {
                seed: 0,
                server: self.header.server.clone(),
                drivers: Vec::new(),
                started_unix_ms: self.header.started_unix_ms,
                measured_from_ns: 0,
                fleet: None,
            }),
            ..result
        }
    }

    fn check(&mut self, at: Nanos, note: &Note, observer: &mut impl Observer) {
        let (kept, mut found) = (self.checker.violations().kept().len(), Vec::new());
        self.checker.note(at, note, |violation| found.push(violation.clone()));
        let Note::Lock { event: LockEvent::Returned(returned), .. } = note else { return };
        if self.checker.violations().kept().len() > kept {
            self.returns.insert(returned.hold, (**returned).clone());
        }
        for violation in found {
            let names = Naming { header: &self.header, returned: |_| Some(&**returned) };
            let (key, holds) = (&*returned.lock.key, violation.holds());
            let lines = violation.evidence.lines(&Wording { names: &names, key, holds });
            if self.findings.len() == FINDINGS_LIMIT {
                self.findings.pop_front();
            }
            self.findings.push_back(lines.join(" "));
            let measure = Measure::Violation(violation.invariant, violation.cause);
            self.locks.measure_lock(&returned.lock, measure, observer);
        }
    }
}

/// A watch has too many keys and clients to number them, so its violations number both by their hold.
struct Naming<'a, F> {
    header: &'a Header,
    returned: F,
}

impl<'a, F: Fn(HoldId) -> Option<&'a Return>> Names for Naming<'a, F> {
    fn owner(&self, attempt: &Attempt) -> String {
        (self.returned)(attempt.entry).map(|one| one.client.to_string()).unwrap_or_default()
    }

    fn key(&self, key: Key) -> String {
        (self.returned)(key).map(|one| one.lock.key.to_string()).unwrap_or_default()
    }

    fn moment(&self, at: Nanos) -> String {
        show_date(self.header.started_unix_ms, at)
    }
}
