//! Judges a user's own log of holds, which has no waits, releases or faults in it.

mod events;
mod holds;
mod json;
mod layout;
mod read;
mod record;
mod stamp;
mod survey;
mod table;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::BufRead;
use std::mem;

use events::Event;
use holds::{Hold, Symbol};
pub use layout::{Action, Alias, Field, Layout};
use read::Skipped;
use record::Kind;
use stamp::{Notation, Stamp};
pub use stamp::{Unit, UtcOffset};
use string_interner::{DefaultStringInterner as Interner, Symbol as _};
use survey::{SetAside, Survey, similar};

use crate::attempt::{Attempt, Change, Ending, NOT_YET, Outcome, Release};
use crate::check::{Checker, Violations};
use crate::delimited::excerpt;
use crate::gate;
use crate::history::{HistoryError, Key};
use crate::invariant::{Invariant, Names};
use crate::result::{Figures, VariantResult, ViolationRecord};
use crate::scenario::Gate;
use crate::stats::{Timings, fairness};
use crate::time::{Nanos, seconds};

/// The holds and events of one or more files, in any order.
#[derive(Default)]
pub struct Log {
    holds: Vec<Hold>,
    events: Vec<Event>,
    skipped: Skipped,
    keys: Interner,
    owners: Interner,
    notation: Option<Notation>,
    /// The earliest entry, from which results count their stamps.
    origin: Stamp,
}

impl Log {
    pub fn read(&mut self, source: impl BufRead, layout: &Layout) -> Result<(), HistoryError> {
        read::file(source, layout, &mut self.skipped, |record| {
            let (key, token) = (self.keys.get_or_intern(record.key), record.token);
            let owner = self.owners.get_or_intern(record.owner);
            self.notation = self.notation.max(Some(record.notation));
            match record.kind {
                Kind::Hold { enter, exit } => {
                    self.holds.push(Hold::new(key, owner, enter, exit, token))
                }
                Kind::Event { at, action } => {
                    self.events.push(Event { key, owner, at, action, token })
                }
            }
        })
    }

    /// A name given for the token that no hold has, so that tokens would go unchecked for a typo.
    pub fn unused_token_name<'a>(&self, layout: &'a Layout) -> Option<&'a str> {
        let has_token = self.holds.iter().any(|hold| hold.token.is_some())
            || self.events.iter().any(|event| event.token.is_some());
        layout.names(Field::Token).find(|name| !has_token && !name.is_empty())
    }

    /// An overlap counts only if it is longer than `skew`, the most that two clocks may differ by.
    pub fn judge(mut self, name: String, skew: Nanos) -> VariantResult {
        let set_aside = SetAside {
            unmatched_releases: events::pair(mem::take(&mut self.events), &mut self.holds),
            reentries: holds::arrange(&mut self.holds, self.keys.len(), self.owners.len()),
            skipped: mem::take(&mut self.skipped),
            similar_keys: similar(self.keys.iter().map(|(_, name)| name)),
        };
        self.origin = self.holds.first().map_or(0, |hold| hold.enter);
        let survey = Survey::of(&self.holds, self.keys.len(), skew);
        let mut checker = self.check(skew);
        let mut reasons = Vec::new();
        if let Some(why) = survey.why_untested() {
            checker.leave_untested(why);
            reasons.push(why.into());
        }
        let mut result =
            gate::decide(name, &Gate::default(), &checker, self.figures(&survey), reasons);
        let overlaps = checker.violations().count(Invariant::MutualExclusion);
        result.untested.extend(survey.exceptions(&set_aside, overlaps, |index| self.entry(index)));
        VariantResult { evidence: self.evidence(checker.violations()), ..result }
    }

    fn check(&self, skew: Nanos) -> Checker {
        const ENDS: [Change; 2] =
            [Change::Exited(Ending::Finished), Change::Released(Release::Clean)];
        let mut checker = Checker::for_log(skew);
        let mut ends: BinaryHeap<Reverse<(Nanos, usize, usize)>> = BinaryHeap::new();
        for index in 0..self.holds.len() {
            let hold = self.attempt(index);
            while let Some(&Reverse((at, end, earlier))) = ends.peek()
                && at <= hold.answered
            {
                ends.pop();
                checker.change(at, ENDS[end], &self.attempt(earlier), |_| {});
            }
            checker.change(hold.answered, Change::Answered(Outcome::Acquired), &hold, |_| {});
            // By another's clock it may have ended that much sooner, or been released that much later.
            ends.push(Reverse((hold.exit.saturating_sub(skew), 0, index)));
            ends.push(Reverse((hold.exit.saturating_add(skew), 1, index)));
        }
        checker
    }

    fn attempt(&self, index: usize) -> Attempt {
        let hold = self.holds[index];
        Attempt {
            client: hold.owner.to_usize() as u32,
            key: hold.key.to_usize() as Key,
            answered: hold.enter.abs_diff(self.origin),
            lost: NOT_YET,
            exit: hold.exit.abs_diff(self.origin),
            entry: index as u64,
            token: hold.token,
            ..Attempt::default()
        }
    }

    fn evidence(&self, violations: &Violations) -> Vec<ViolationRecord> {
        let mut records = violations.describe(self);
        for (record, violation) in records.iter_mut().zip(violations.kept()) {
            let [holder, entrant] = violation.holds() else { continue };
            if self.holds[entrant.entry as usize].is_open {
                record.lines[1] = self.entry(entrant.entry as usize) + ", and logged no end.";
            }
            if let (true, Some(first), Some(second)) =
                (holder.client == entrant.client, holder.token, entrant.token)
            {
                record.lines.push(format!(
                    "Its tokens were {first} and {second}, so these are two grants and not re-entry."
                ));
            }
        }
        records
    }

    fn entry(&self, index: usize) -> String {
        let hold = self.attempt(index);
        let [owner, key] = [self.owner(&hold), self.key(hold.key)].map(|name| excerpt(&name));
        format!("{owner} entered key {key} at {}", self.moment(hold.answered))
    }

    fn figures(&self, survey: &Survey) -> Figures {
        let (mut lengths, mut shares) = (Timings::default(), vec![0; self.owners.len()]);
        for hold in &self.holds {
            if !hold.is_open {
                lengths.record(hold.length());
            }
            shares[hold.owner.to_usize()] += 1;
        }
        let span = survey.span;
        let acquired = self.holds.len() as u64;
        Figures {
            duration_s: seconds(span),
            attempts: acquired,
            acquired,
            contended: survey.changes_of_owner,
            throughput: if span == 0 { 0.0 } else { acquired as f64 / seconds(span) },
            fairness: fairness(&shares),
            hold_ms: lengths.quantiles(),
            ..Figures::default()
        }
    }
}

fn resolve(interner: &Interner, number: usize) -> String {
    Symbol::try_from_usize(number)
        .and_then(|symbol| interner.resolve(symbol))
        .unwrap_or_default()
        .into()
}

impl Names for Log {
    fn owner(&self, attempt: &Attempt) -> String {
        resolve(&self.owners, attempt.client as usize)
    }

    fn key(&self, key: Key) -> String {
        resolve(&self.keys, key as usize)
    }

    /// As the log has it, so that it can be searched for.
    fn moment(&self, at: Nanos) -> String {
        self.notation.unwrap_or(Notation::Date).show(self.origin.saturating_add_unsigned(at))
    }
}
