//! Follows each client through its attempts: ask, answer, hold, release.
//!
//! Only the order within a worker matters here, so this also serves events as they arrive.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::history::{Client, Delivery, Event, Key, Note, Step};
use crate::settings::Load;
use crate::time::{Nanos, Window};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Acquired,
    Refused,
    Cancelled,
    Error,
}

/// How a hold ended.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Ending {
    /// The only ending that writes to the resource.
    Finished,
    Failed,
    Aborted,
    /// Its worker was killed, or the history ends first.
    Cut,
}

/// What came of a hold's release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Release {
    Clean,
    NotOwner,
    Error,
    /// It was never called.
    Kept,
    /// Its worker was killed, or the history ends first.
    Cut,
}

/// One step forward of an attempt. Each attempt has `Asked` and `Answered`; an acquired one goes
/// on to `Exited` and `Released`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Asked,
    Answered(Outcome),
    Renewed { margin: Nanos },
    Lost,
    Exited(Ending),
    Released(Release),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Idle,
    Waiting,
    Holding,
    Releasing,
}

/// A stamp that an attempt has not reached.
pub const NOT_YET: Nanos = Nanos::MAX;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attempt {
    pub client: Client,
    pub worker: usize,
    pub key: Key,
    pub state: State,
    /// When it arrived, in an open loop. Otherwise the same as `asked`.
    pub due: Nanos,
    pub asked: Nanos,
    /// When acquire returned. For an acquired attempt, the start of its hold.
    pub answered: Nanos,
    /// When the library said that the lock was lost.
    pub lost: Nanos,
    pub exit: Nanos,
    /// Its place among all entries, which names its hold.
    pub entry: u64,
    pub token: Option<u64>,
}

impl Attempt {
    /// Its outcome and its wait as the figures count them, or nothing if it lies outside the window.
    ///
    /// A worker hears of the end a little late, and a paused one much later. What was still waiting
    /// at the end counts as cancelled then, however it was answered afterwards.
    pub fn measure(&self, outcome: Outcome, window: Window) -> Option<(Outcome, Nanos)> {
        if self.is_measured(window) {
            Some((outcome, self.answered - self.due))
        } else {
            let was_open = self.due < window.until && self.answered > window.until;
            was_open.then(|| (Outcome::Cancelled, window.until - self.due))
        }
    }

    /// The length of its ended hold, or nothing if it began outside the window.
    pub fn hold(&self, window: Window) -> Option<Nanos> {
        self.is_measured(window).then(|| self.exit - self.answered)
    }

    /// Whether it was answered inside the window.
    pub fn is_measured(&self, window: Window) -> bool {
        (window.from..=window.until).contains(&self.answered)
    }
}

impl Delivery {
    /// As [`Attempt::measure`], for the job that this answer ends at `at`. A success counts as acquired.
    pub fn measure(&self, at: Nanos, window: Window) -> Option<(Outcome, Nanos)> {
        let outcome = match self.answer {
            answer if answer.is_success() => Outcome::Acquired,
            answer if answer.is_error() => Outcome::Error,
            _ => Outcome::Refused,
        };
        Attempt { due: self.due?.min(at), answered: at, ..Attempt::default() }
            .measure(outcome, window)
    }
}

/// The latest attempt of every client.
pub struct Attempts {
    latest: Vec<Attempt>,
    load: Load,
    entries: u64,
}

impl Attempts {
    pub fn new(load: &Load) -> Self {
        let idle =
            |(client, worker)| Attempt { client: client as Client, worker, ..Attempt::default() };
        let latest = load.workers_of_clients().enumerate().map(idle).collect();
        Self { latest, load: load.clone(), entries: 0 }
    }

    pub fn all(&self) -> &[Attempt] {
        &self.latest
    }

    /// Applies an event and reports each change. Fails if its client could not have done that.
    pub fn apply(
        &mut self,
        event: &Event,
        mut report: impl FnMut(Nanos, Change, &Attempt),
    ) -> Result<(), String> {
        match *event {
            Event::Step { at, client, step } => {
                if let Some(change) = self.step(at, client, step)? {
                    report(at, change, &self.latest[client as usize]);
                }
            }
            Event::Note { at, ref note } => match **note {
                Note::Killed { worker } => self.cut(at, self.clients_of(worker), report),
                Note::Ended => self.cut(at, 0..self.latest.len(), report),
                _ => {}
            },
        }
        Ok(())
    }

    fn clients_of(&self, worker: usize) -> Range<usize> {
        self.load.clients_of(worker.min(self.load.workers))
    }

    fn step(&mut self, at: Nanos, client: Client, step: Step) -> Result<Option<Change>, String> {
        let Some(attempt) = self.latest.get_mut(client as usize) else {
            return Err(format!("there is no client {client}"));
        };
        let change = match (attempt.state, step) {
            (State::Idle, Step::Ask { key, due }) => {
                attempt.key = key;
                attempt.due = due.unwrap_or(at).min(at);
                attempt.token = None;
                Change::Asked
            }
            (State::Waiting, Step::Enter { token }) => {
                self.entries += 1;
                attempt.entry = self.entries;
                attempt.token = token;
                Change::Answered(Outcome::Acquired)
            }
            (State::Waiting, Step::Refused) => Change::Answered(Outcome::Refused),
            (State::Waiting, Step::Cancelled) => Change::Answered(Outcome::Cancelled),
            (State::Waiting, Step::Error) => Change::Answered(Outcome::Error),
            (State::Holding, Step::Renewed { margin }) => Change::Renewed { margin },
            (State::Holding, Step::Lost) if attempt.lost == NOT_YET => Change::Lost,
            // A library reports these from its own threads, which race with the end of the hold.
            (_, Step::Renewed { .. } | Step::Lost) => return Ok(None),
            (State::Holding, Step::Exit) => Change::Exited(Ending::Finished),
            (State::Holding, Step::Fail) => Change::Exited(Ending::Failed),
            (State::Holding, Step::Abort) => Change::Exited(Ending::Aborted),
            (State::Releasing, Step::Released) => Change::Released(Release::Clean),
            (State::Releasing, Step::NotOwner) => Change::Released(Release::NotOwner),
            (State::Releasing, Step::ReleaseError) => Change::Released(Release::Error),
            (State::Releasing, Step::Kept) => Change::Released(Release::Kept),
            (state, step) => {
                return Err(format!("client {client} reported {step:?} while it was {state:?}"));
            }
        };
        advance(attempt, at, change);
        Ok(Some(change))
    }

    fn cut(
        &mut self,
        at: Nanos,
        clients: Range<usize>,
        mut report: impl FnMut(Nanos, Change, &Attempt),
    ) {
        for attempt in self.latest.get_mut(clients).unwrap_or_default() {
            let changes: &[Change] = match attempt.state {
                State::Idle => &[],
                State::Waiting => &[Change::Answered(Outcome::Cancelled)],
                State::Holding => &[Change::Exited(Ending::Cut), Change::Released(Release::Cut)],
                State::Releasing => &[Change::Released(Release::Cut)],
            };
            for &change in changes {
                advance(attempt, at, change);
                report(at, change, attempt);
            }
        }
    }
}

fn advance(attempt: &mut Attempt, at: Nanos, change: Change) {
    match change {
        Change::Asked => {
            attempt.state = State::Waiting;
            attempt.asked = at;
            (attempt.answered, attempt.lost, attempt.exit) = (NOT_YET, NOT_YET, NOT_YET);
        }
        Change::Answered(outcome) => {
            attempt.state = if outcome == Outcome::Acquired { State::Holding } else { State::Idle };
            attempt.answered = at;
        }
        Change::Renewed { .. } => {}
        Change::Lost => attempt.lost = at,
        Change::Exited(_) => {
            attempt.state = State::Releasing;
            attempt.exit = at;
        }
        Change::Released(_) => attempt.state = State::Idle,
    }
}
