//! Whether each fault was what its scenario says. One occurrence that was is enough.

use crate::attempt::{Attempt, Change, Ending};
use crate::history::Note;
use crate::result::{FaultResult, Occurrence};
use crate::scenario::{Fault, FaultKind, Target, Variant, format_duration};
use crate::time::{Nanos, Window, nanos, show};

/// A fault may fall short by a tenth, up to this, since it takes a moment to find its target.
const SHORTFALL_NS: Nanos = 250_000_000;

pub struct FaultEvidence {
    /// For each fault, its occurrences.
    aims: Vec<Vec<Aim>>,
    faults: Vec<Fault>,
    unused_nodes: Vec<usize>,
}

struct Aim {
    worker: Option<usize>,
    during: Window,
    is_hit: bool,
    commands: u32,
}

impl FaultEvidence {
    pub fn new(variant: &Variant) -> Self {
        let aims = variant.faults.iter().map(|_| Vec::new()).collect();
        Self { aims, faults: variant.faults.clone(), unused_nodes: Vec::new() }
    }

    /// A signal lands a little after its stamp, so a process's own steps say whether it was caught.
    pub fn change(&mut self, at: Nanos, change: Change, attempt: &Attempt, window: Window) {
        for (fault, aims) in self.faults.iter().zip(&mut self.aims) {
            let since = match (fault.target, change) {
                (Target::Holder | Target::PrimaryWithHolder, Change::Exited(_)) => attempt.answered,
                (Target::Waiter, Change::Answered(_)) => attempt.asked,
                _ => continue,
            };
            let recent = aims.iter_mut().rev().take_while(|aim| aim.during.until >= since);
            for aim in recent.filter(|aim| aim.worker == Some(attempt.worker)) {
                let Window { from, until } = aim.during;
                aim.is_hit |= match fault.kind {
                    FaultKind::Pause => {
                        let end = fault.lasts.map_or(until, |lasts| from + nanos(lasts));
                        let middle = from.midpoint(end.min(until).min(window.until).max(from));
                        (since..=at).contains(&middle)
                    }
                    FaultKind::Crash if fault.target == Target::Holder => {
                        change == Change::Exited(Ending::Cut)
                    }
                    _ => since <= from,
                };
            }
        }
    }

    pub fn note(&mut self, at: Nanos, note: &Note) {
        match *note {
            Note::FaultStarted { fault, ref workers, .. } => {
                let (worker, during) =
                    (workers.first().copied(), Window { from: at, until: Nanos::MAX });
                self.aims[fault].push(Aim { worker, during, is_hit: false, commands: 0 });
            }
            Note::FaultStruck { fault } => {
                if let Some(aim) = self.aims[fault].last_mut() {
                    aim.commands = aim.commands.saturating_add(1);
                }
            }
            Note::FaultHealed { fault, .. } => {
                if let Some(aim) = self.aims[fault].last_mut() {
                    aim.during.until = at;
                }
            }
            Note::Unused { ref nodes, .. } => self.unused_nodes.clone_from(nodes),
            _ => {}
        }
    }

    /// A sentence for each fault that is no evidence.
    pub fn doubts(&self, results: &[FaultResult], window: Window) -> Vec<String> {
        let doubt = |((fault, aims), result): ((&Fault, &Vec<Aim>), &FaultResult)| {
            let occurrences = aims.iter().zip(&result.occurrences);
            let flaws = occurrences.map(|(aim, one)| self.flaw(fault, aim, one, window));
            let flaw = flaws.collect::<Option<Vec<String>>>()?.into_iter().next();
            let flaw = flaw.unwrap_or_else(|| "never fired.".into());
            Some(format!("The fault `{}` {flaw}", result.description))
        };
        self.faults.iter().zip(&self.aims).zip(results).filter_map(doubt).collect()
    }

    fn flaw(&self, fault: &Fault, aim: &Aim, one: &Occurrence, window: Window) -> Option<String> {
        let is_unused = |node| self.unused_nodes.contains(node);
        if one.touched == 0 {
            Some("touched nothing.".into())
        } else if !one.nodes.is_empty() && one.nodes.iter().all(is_unused) {
            Some(
                "struck a server that the lock did not use. Aim it at one that has the lock's keys."
                    .into(),
            )
        } else if fault.target == Target::Waiter && !aim.is_hit {
            Some("missed: its worker had stopped waiting. Lengthen `hold`, or add `every`.".into())
        } else if fault.target.needs_load() && !aim.is_hit {
            Some(
                "missed: its worker held nothing by then. Lengthen `hold` to 10ms or more, or add \
                 `every`."
                    .into(),
            )
        } else {
            shortfall(fault, aim, window)
        }
    }
}

fn shortfall(fault: &Fault, aim: &Aim, window: Window) -> Option<String> {
    let (lasts, had) = (fault.lasts?, window.overlap(aim.during.from, window.until));
    let is_spent = matches!(fault.kind, FaultKind::Command { count, .. } if aim.commands >= count);
    let is_short = had < nanos(lasts) - SHORTFALL_NS.min(nanos(lasts) / 10);
    (is_short && !is_spent).then(|| {
        format!(
            "lasted {} of its {}, because the load ended. Raise `duration`, or lower `at` or `for`.",
            show(had),
            format_duration(lasts)
        )
    })
}
