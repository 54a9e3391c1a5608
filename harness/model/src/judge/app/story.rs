//! Tells an app's run in sentences: the most telling lease that was lost, and what `verify` said.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::history::{HoldEnd, HoldId, JobId, Key, LockEvent, Note, worker_named};
use crate::invariant::Names;
use crate::result::{AppResult, Occurrence, VariantResult};
use crate::scenario::{Fault, FaultKind, Variant};
use crate::time::{Nanos, show, show_millis};
use crate::traffic::Locks;

/// How many lost leases and redeliveries are kept to choose from.
const KEPT: usize = 1000;
const TURNS_TOLD: usize = 3;

#[derive(Default)]
pub struct Story {
    lapses: Vec<Lapse>,
    lapse_count: u64,
    redeliveries: Vec<Redelivery>,
    saw_late_holder: bool,
    saw_successor: bool,
    verdict: Option<Verdict>,
}

/// A hold that ended without its holder's doing.
struct Lapse {
    hold: HoldId,
    key: Arc<str>,
    client: Arc<str>,
    granted: Nanos,
    ended: Nanos,
    how: HoldEnd,
    successor: Option<(Arc<str>, Nanos)>,
    returned: Option<Nanos>,
}

struct Redelivery {
    at: Nanos,
    job: JobId,
    key: Key,
    sent: Nanos,
    from: usize,
    to: usize,
}

struct Verdict {
    is_right: bool,
    output: String,
    was_busy: bool,
}

impl Story {
    /// `locks` has not seen the note yet.
    pub fn note(&mut self, at: Nanos, note: &Note, locks: &Locks) {
        match *note {
            Note::Lock { when, ref event } => self.follow(when, event, locks),
            Note::Redelivered { job, key, sent, from, to } if self.redeliveries.len() < KEPT => {
                self.redeliveries.push(Redelivery { at, job, key, sent, from, to });
            }
            Note::Verified { is_right, ref output, was_busy } => {
                self.verdict = Some(Verdict { is_right, output: output.clone(), was_busy });
            }
            _ => {}
        }
    }

    pub fn has_verdict(&self) -> bool {
        self.verdict.is_some()
    }

    pub fn is_right(&self) -> bool {
        self.verdict.as_ref().is_some_and(|verdict| verdict.is_right)
    }

    /// Whether holders outlived their leases, and nobody ever took the lock from one.
    pub fn had_only_unused_lapses(&self) -> bool {
        self.saw_late_holder && !self.saw_successor
    }

    pub fn tell(&self, result: &VariantResult, variant: &Variant, names: &impl Names) -> AppResult {
        let turns = variant.faults.iter().zip(&result.faults);
        let turns =
            Vec::from_iter(turns.flat_map(|(fault, result)| {
                result.occurrences.iter().map(move |turn| (fault, turn))
            }));
        let weight = |lapse: &&Lapse| {
            let was_struck = turns.iter().any(|(_, turn)| lapse.met(turn));
            (
                lapse.returned.is_some() && lapse.successor.is_some(),
                self.verdict.as_ref().and_then(|verdict| verdict.mention(&lapse.key)).map(Reverse),
                was_struck,
                lapse.successor.is_some(),
            )
        };
        let chosen = self.lapses.iter().rev().max_by_key(weight);
        let mut events = match chosen {
            Some(lapse) => self.events_of(lapse, &turns, names),
            None => turns
                .iter()
                .take(TURNS_TOLD)
                .map(|(fault, turn)| (turn.from_ns, strike(fault, turn, names)))
                .collect(),
        };
        events.sort_by_key(|(at, _)| *at);
        let story_ns =
            chosen.and(events.first().zip(events.last())).map(|(first, last)| (first.0, last.0));
        let mut story = Vec::from_iter(events.into_iter().map(|(_, sentence)| sentence));
        let is_wrong = self.verdict.as_ref().is_some_and(|verdict| !verdict.is_right);
        let had_crash = turns.iter().any(|(fault, _)| fault.kind == FaultKind::Crash);
        match self.lapse_count {
            0 if result.figures.acquired == 0 => {}
            0 if !result.gaps.is_empty() && is_wrong => story.push(
                "A server may have lost a lock during the gap in the traffic. No ttl helps against that: make \
                 the write idempotent, or fence it."
                    .into(),
            ),
            0 if !result.gaps.is_empty() => story.push(
                "No lease was seen to be lost, so this run may not show what the app does when one is.".into(),
            ),
            0 if is_wrong && had_crash => story.push(
                "Check that work which a crash cuts short is done again, and that doing it again is harmless."
                    .into(),
            ),
            0 if is_wrong => {
                story.push(
                    "No lease was lost. Check that the app looks whether the \
                     work is done after it takes the lock, and that its write is committed before it releases."
                        .into(),
                );
                story.extend((!turns.is_empty()).then(|| {
                    "To see whether the data is wrong without a fault too, run with `--set 'fault=[]'`.".into()
                }));
            }
            0 if !turns.is_empty() => {
                story.push("No lease was lost, so this run does not show what the app does when one is.".into());
                let ttl_ms = result.locks.iter().flatten().find_map(|family| family.ttl_ms);
                story.extend(ttl_ms.map(|ttl_ms| {
                    format!("To lose one, pause a holder for longer than its lease of {}.", show_millis(ttl_ms))
                }));
            }
            count @ 2.. => story.push(format!("In all, {count} holds ended without a release.")),
            _ => {}
        }
        story.extend(self.verdict.iter().flat_map(Verdict::sentences));
        AppResult {
            story,
            story_ns,
            verify_output: self.verdict.as_ref().map(|verdict| verdict.output.clone()),
        }
    }

    fn follow(&mut self, when: Nanos, event: &LockEvent, locks: &Locks) {
        match event {
            &LockEvent::Ended {
                hold,
                how: how @ (HoldEnd::Expired | HoldEnd::Lost | HoldEnd::Flushed),
            } => {
                self.lapse_count += 1;
                if let Some(holder) = locks.holder(hold).filter(|_| self.lapses.len() < KEPT) {
                    let (key, client, granted) =
                        (holder.key.clone(), holder.client.clone(), holder.since);
                    self.lapses.push(Lapse {
                        hold,
                        key,
                        client,
                        granted,
                        ended: when,
                        how,
                        successor: None,
                        returned: None,
                    });
                }
            }
            LockEvent::Granted { lock, client, .. } => {
                if let Some(lapse) =
                    self.latest_of(&lock.key).filter(|lapse| lapse.returned.is_none())
                {
                    lapse.successor.get_or_insert((client.clone(), when));
                }
            }
            LockEvent::Returned(late) => {
                self.saw_late_holder = true;
                self.saw_successor |= late.successor.is_some();
                if let Some(lapse) = self.lapses.iter_mut().rfind(|lapse| lapse.hold == late.hold) {
                    (lapse.returned, lapse.successor) = (Some(when), late.successor.clone());
                }
            }
            LockEvent::DeletedLate { lock } | LockEvent::CheckedLate { lock } => {
                self.saw_late_holder = true;
                if let Some(lapse) = self.latest_of(&lock.key) {
                    lapse.returned.get_or_insert(when);
                    self.saw_successor |= lapse.successor.is_some();
                }
            }
            _ => {}
        }
    }

    fn latest_of(&mut self, key: &str) -> Option<&mut Lapse> {
        self.lapses.iter_mut().rfind(|lapse| *lapse.key == *key)
    }

    fn events_of(
        &self,
        lapse: &Lapse,
        turns: &[(&Fault, &Occurrence)],
        names: &impl Names,
    ) -> Vec<(Nanos, String)> {
        let Lapse { key, client, granted, ended, .. } = lapse;
        let grant = |client: &str, at: Nanos| {
            (at, format!("{client} was granted {key} at {}.", names.moment(at)))
        };
        let end = match lapse.how {
            HoldEnd::Expired => "lease ended",
            _ => "lock was found gone",
        };
        let length = show(ended.saturating_sub(*granted));
        let mut events = vec![
            grant(client, *granted),
            (*ended, format!("{client}'s {end} at {}, after {length}.", names.moment(*ended))),
        ];
        let met = turns.iter().filter(|(_, turn)| lapse.met(turn));
        events.extend(
            met.take(TURNS_TOLD).map(|(fault, turn)| (turn.from_ns, strike(fault, turn, names))),
        );
        events.extend(self.redelivery_of(lapse).map(|&Redelivery { at, job, key, to, .. }| {
            (at, format!("Job {job}, for key {key}, had no answer, and was redelivered to worker {to} at {}.", names.moment(at)))
        }));
        events.extend(lapse.successor.as_ref().map(|(other, at)| grant(other, *at)));
        events.extend(lapse.returned.map(|at| {
            (
                at,
                format!(
                    "{client} came back at {}, to a lock that was no longer its own.",
                    names.moment(at)
                ),
            )
        }));
        events
    }

    /// Of the jobs that the holder had at its grant: the one whose key is in the lock's name, or the only one.
    fn redelivery_of(&self, lapse: &Lapse) -> Option<&Redelivery> {
        let was_its = |one: &&Redelivery| {
            Some(one.from) == worker_named(&lapse.client)
                && (one.sent..=one.at).contains(&lapse.granted)
        };
        let jobs = Vec::from_iter(self.redeliveries.iter().filter(was_its));
        let named =
            jobs.iter().find(|one| numbers(&lapse.key).any(|digits| digits.parse() == Ok(one.key)));
        named.or(jobs.first().filter(|_| jobs.len() == 1)).copied()
    }
}

impl Lapse {
    fn met(&self, turn: &Occurrence) -> bool {
        let is_aimed = !turn.nodes.is_empty()
            || worker_named(&self.client).is_some_and(|worker| turn.workers.contains(&worker));
        is_aimed
            && turn.from_ns <= self.ended
            && turn.until_ns.is_none_or(|until| until >= self.granted)
    }
}

impl Verdict {
    /// How early a complaint has a number from this lock's name.
    fn mention(&self, key: &str) -> Option<usize> {
        let complaint = if self.is_right { "" } else { &self.output };
        numbers(complaint).position(|number| numbers(key).any(|own| own == number))
    }

    fn sentences(&self) -> Vec<String> {
        let busy = "The app was still taking locks when it was stopped, so some work may have been cut short.";
        let found = if self.is_right { "right" } else { "wrong" };
        let said = if self.output.is_empty() { "." } else { ", and said:" };
        let busy = (self.was_busy && !self.is_right).then(|| busy.into());
        busy.into_iter().chain([format!("`verify` found the data {found}{said}")]).collect()
    }
}

fn numbers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|each: char| !each.is_ascii_digit()).filter(|digits| !digits.is_empty())
}

fn strike(fault: &Fault, turn: &Occurrence, names: &impl Names) -> String {
    let at = names.moment(turn.from_ns);
    let length = turn.until_ns.filter(|_| fault.lasts.is_some());
    let length = length
        .map(|until| format!(", for {}", show(until.saturating_sub(turn.from_ns))))
        .unwrap_or_default();
    match (fault.kind, &turn.workers[..]) {
        (FaultKind::Pause, [worker]) => format!("Worker {worker} was paused at {at}{length}."),
        (FaultKind::Crash, [worker]) => format!("Worker {worker} was killed at {at}."),
        (_, [worker]) => {
            format!("The fault `{}` struck worker {worker} at {at}{length}.", fault.kind.name())
        }
        _ => {
            format!("The fault `{}` struck `{}` at {at}{length}.", fault.kind.name(), fault.target)
        }
    }
}
