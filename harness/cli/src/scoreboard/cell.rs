//! What one run says about one driver under one fault.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use lockstorm_model::cause::Cause;
use lockstorm_model::history::{Event, Reader, Step};
use lockstorm_model::invariant::Invariant;
use lockstorm_model::result::{HoldEvidence, Setting, Status, VariantResult, Verdict};
use lockstorm_model::time::Nanos;
use lockstorm_runner::batch::VariantOutcome;
use lockstorm_saved as saved;
use serde::Serialize;

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cell {
    /// The driver cannot run the row, and why.
    Refused(String),
    /// The run showed nothing, and why.
    Inconclusive(String),
    Scored(Score),
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Score {
    pub broken: Vec<Invariant>,
    /// No two clients wanted the key at once, so exclusion was not tested.
    pub is_uncontended: bool,
    /// Nothing, if no holder lost its lock.
    pub told: Option<Told>,
    pub stuck_ms: f64,
    #[serde(skip)]
    pub setting: Option<Setting>,
}

/// When a holder learned of its loss. A time counts from the next holder's entry.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Told {
    InTime,
    #[serde(rename = "during_its_hold_ns")]
    DuringItsHold(Nanos),
    #[serde(rename = "at_release_ns")]
    AtRelease(Nanos),
    Never,
}

impl Cell {
    pub fn of(outcome: &VariantOutcome) -> Result<Self> {
        let (result, folder) = match outcome {
            VariantOutcome::Refused(reason) => return Ok(Self::Refused(reason.clone())),
            VariantOutcome::Failed(reason) => return Ok(Self::Inconclusive(reason.clone())),
            VariantOutcome::Judged(result, folder) => (result, folder),
        };
        if result.invariants.iter().any(|found| found.causes.contains_key(&Cause::MachineStalled)) {
            return Ok(Self::Inconclusive("The whole machine stalled.".into()));
        } else if result.verdict != Verdict::Pass {
            return Ok(Self::Inconclusive(result.reasons.join(" ")));
        }
        let broken = result.invariants.iter().filter(|found| found.status == Status::Violated);
        Ok(Self::Scored(Score {
            broken: broken.map(|found| found.name).collect(),
            is_uncontended: !result.tested_exclusion(),
            told: told(result, folder)?,
            stuck_ms: result.figures.stuck_max_ms.unwrap_or_default(),
            setting: result.setting.clone(),
        }))
    }

    pub fn score(&self) -> Option<&Score> {
        if let Self::Scored(score) = self { Some(score) } else { None }
    }
}

/// Goes by the first overlap.
fn told(result: &VariantResult, folder: &Path) -> Result<Option<Told>> {
    let overlap =
        result.evidence.iter().find(|found| found.invariant == Invariant::MutualExclusion);
    let Some([holder, entrant]) = overlap.map(|overlap| overlap.holds.as_slice()) else {
        return Ok((result.figures.losses > 0).then_some(Told::InTime));
    };
    // Either may be the one that lost it: a grant can arrive after its lease is over.
    let mut moments = Vec::new();
    for hold in [holder, entrant] {
        let late = |at: Nanos| at.saturating_sub(entrant.enter_ns);
        moments.extend(match hold.lost_ns {
            Some(at) => Some((at, Told::DuringItsHold(late(at)))),
            None => failed_release(hold, folder)?.map(|at| (at, Told::AtRelease(late(at)))),
        });
    }
    Ok(Some(moments.into_iter().min_by_key(|(at, _)| *at).map_or(Told::Never, |(_, told)| told)))
}

/// When the hold's release came back, if it did so with anything but success.
fn failed_release(hold: &HoldEvidence, folder: &Path) -> Result<Option<Nanos>> {
    let (_, events) = Reader::open(File::open(folder.join(saved::HISTORY))?)?;
    for event in events {
        match event? {
            Event::Step { at, client, step } if client == hold.client && at >= hold.exit_ns => {
                match step {
                    Step::NotOwner | Step::ReleaseError => return Ok(Some(at)),
                    Step::Released | Step::Kept => break,
                    _ => {}
                }
            }
            _ => {}
        }
    }
    Ok(None)
}
