//! Whether each fault was what its scenario says. One occurrence that was is enough.

use crate::attempt::{Attempt, Change, Ending};
use crate::fault::Timing;
use crate::history::Note;
use crate::result::{FaultResult, Occurrence};
use crate::scenario::{Fault, FaultKind, Target, Variant, format_duration};
use crate::time::{Nanos, Window, nanos, show};

/// A fault may fall short by a tenth, up to this, since it takes a moment to find its target.
const SHORTFALL_NS: Nanos = 250_000_000;

pub struct FaultEvidence {
    /// For each fault, its occurrences.
    turns: Vec<Vec<Turn>>,
    faults: Vec<Fault>,
    unused_nodes: Vec<usize>,
    has_app: bool,
}

/// One of an app's holds, as its traffic shows it.
pub struct SeenHold {
    pub worker: Option<usize>,
    pub during: Window,
    pub was_released: bool,
}

struct Turn {
    workers: Vec<usize>,
    during: Window,
    is_hit: bool,
    commands: u32,
}

impl FaultEvidence {
    pub fn new(variant: &Variant) -> Self {
        let turns = variant.faults.iter().map(|_| Vec::new()).collect();
        Self {
            turns,
            faults: variant.faults.clone(),
            unused_nodes: Vec::new(),
            has_app: variant.app.is_some(),
        }
    }

    /// A signal lands a little after its stamp, so a process's own steps say whether it was caught.
    pub fn change(&mut self, at: Nanos, change: Change, attempt: &Attempt, window: Window) {
        for (fault, turns) in self.faults.iter().zip(&mut self.turns) {
            let since = match (fault.target, change) {
                (target, Change::Exited(_)) if target.has_holder() => attempt.answered,
                (Target::Waiter, Change::Answered(_)) => attempt.asked,
                _ => continue,
            };
            let recent = turns.iter_mut().rev().take_while(|turn| turn.during.until >= since);
            for turn in recent.filter(|turn| turn.workers.first() == Some(&attempt.worker)) {
                turn.is_hit |= match fault.kind {
                    FaultKind::Pause => (since..=at).contains(&turn.middle(fault, window)),
                    FaultKind::Crash if fault.target == Target::Holder => {
                        change == Change::Exited(Ending::Cut)
                    }
                    _ => since <= turn.during.from,
                };
            }
        }
    }

    /// For an app, a fault is a hit if it met a hold, whatever its target. One on commands met those, and the
    /// traffic does not show how long a waiter waited.
    pub fn see(&mut self, SeenHold { worker, during, was_released }: SeenHold, window: Window) {
        for (fault, turns) in self.faults.iter().zip(&mut self.turns) {
            for turn in turns.iter_mut().rev().take_while(|turn| turn.during.until >= during.from) {
                let is_its = worker.is_some_and(|worker| turn.workers.contains(&worker));
                let was_caught = match fault.kind {
                    FaultKind::Pause if is_its => {
                        !was_released || during.until >= turn.middle(fault, window)
                    }
                    FaultKind::Crash if is_its => !was_released,
                    _ => is_its || turn.workers.is_empty(),
                };
                turn.is_hit |= was_caught && during.until >= turn.during.from;
            }
        }
    }

    pub fn note(&mut self, at: Nanos, note: &Note) {
        match *note {
            Note::FaultStarted { fault, ref workers, .. } => {
                let (workers, during) = (workers.clone(), Window { from: at, until: Nanos::MAX });
                let Fault { kind, target, .. } = self.faults[fault];
                let is_hit = self.has_app && (target == Target::Waiter || kind.command().is_some());
                self.turns[fault].push(Turn { workers, during, is_hit, commands: 0 });
            }
            Note::FaultStruck { fault } => {
                if let Some(turn) = self.turns[fault].last_mut() {
                    turn.commands = turn.commands.saturating_add(1);
                }
            }
            Note::FaultHealed { fault, .. } => {
                if let Some(turn) = self.turns[fault].last_mut() {
                    turn.during.until = at;
                }
            }
            Note::Unused { ref nodes, .. } => self.unused_nodes.clone_from(nodes),
            _ => {}
        }
    }

    /// A sentence for each fault that is no evidence.
    pub fn inconclusive_reasons(&self, results: &[FaultResult], window: Window) -> Vec<String> {
        let inconclusive_reason =
            |((fault, turns), result): ((&Fault, &Vec<Turn>), &FaultResult)| {
                let occurrences = turns.iter().zip(&result.occurrences);
                let shortcomings =
                    occurrences.map(|(turn, one)| self.shortcoming(fault, turn, one, window));
                let shortcoming = shortcomings.collect::<Option<Vec<String>>>()?.into_iter().next();
                let shortcoming = shortcoming.unwrap_or_else(|| self.why_never(fault).into());
                Some(format!("The fault `{}` {shortcoming}", result.description))
            };
        self.faults.iter().zip(&self.turns).zip(results).filter_map(inconclusive_reason).collect()
    }

    fn why_never(&self, fault: &Fault) -> &'static str {
        match fault.kind.command() {
            Some(_) if self.has_app => {
                "never fired: the app was not seen to send that operation with a command of its own."
            }
            None if self.has_app && fault.target == Target::Waiter => {
                "never fired: no worker was refused a lock before the load ended."
            }
            None if self.has_app => {
                "never fired: no worker was in the middle of a hold before the load ended. Raise `duration`."
            }
            _ => "never fired.",
        }
    }

    fn shortcoming(
        &self,
        fault: &Fault,
        turn: &Turn,
        one: &Occurrence,
        window: Window,
    ) -> Option<String> {
        let is_unused = |node| self.unused_nodes.contains(node);
        let was_cut_off =
            fault.kind.rules().timing == Timing::UntilDone && turn.during.until >= window.until;
        if one.touched == 0 && was_cut_off {
            Some("was not done when the load ended. Raise `duration`, or lower `at`.".into())
        } else if one.touched == 0 {
            Some("touched nothing.".into())
        } else if !one.nodes.is_empty() && one.nodes.iter().all(is_unused) {
            Some(
                "struck a server that the lock did not use. Aim it at one that has the lock's keys."
                    .into(),
            )
        } else if self.has_app && !turn.is_hit && fault.target.has_holder() {
            Some("met no holder: the hold that it aimed at had just ended. Add `every`, or send jobs that hold the lock for longer.".into())
        } else if self.has_app && !turn.is_hit {
            Some("met no holder. Aim it at `holder`, lengthen `for`, or add `every`.".into())
        } else if fault.target == Target::Waiter && !turn.is_hit {
            Some("missed: its worker had stopped waiting. Lengthen `hold`, or add `every`.".into())
        } else if fault.target.needs_load() && !turn.is_hit {
            Some(
                "missed: its worker held nothing by then. Lengthen `hold` to 10ms or more, or add \
                 `every`."
                    .into(),
            )
        } else {
            shortfall(fault, turn, window)
        }
    }
}

impl Turn {
    fn middle(&self, fault: &Fault, window: Window) -> Nanos {
        let Window { from, until } = self.during;
        let end = fault.lasts.map_or(until, |lasts| from + nanos(lasts.shortest));
        from.midpoint(end.min(until).min(window.until).max(from))
    }
}

fn shortfall(fault: &Fault, turn: &Turn, window: Window) -> Option<String> {
    let (lasts, had) = (fault.lasts?.shortest, window.overlap(turn.during.from, window.until));
    let is_spent = fault.kind.command().is_some_and(|command| turn.commands >= command.count);
    let is_short = had < nanos(lasts) - SHORTFALL_NS.min(nanos(lasts) / 10);
    (is_short && !is_spent).then(|| {
        format!(
            "lasted {} of its {}, because the load ended. Raise `duration`, or lower `at` or `for`.",
            show(had),
            format_duration(lasts)
        )
    })
}
