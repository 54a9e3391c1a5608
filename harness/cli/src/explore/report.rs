//! What an exploration leaves: a scenario and a history for each finding, and an account in words.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use lockstorm_model::diagnosis::Diagnosis;
use lockstorm_model::explore::{Exploration, Finding};
use lockstorm_model::result::Verdict;
use lockstorm_output::rows::count;
use lockstorm_saved::HISTORY;
use serde::Serialize;

use super::trial_folder;

/// One variant's part of `exploration.json`.
#[derive(Serialize)]
pub struct Report {
    pub name: String,
    pub verdict: Verdict,
    /// Why it is inconclusive, if it is.
    reason: Option<&'static str>,
    findings: Vec<Written>,
    unconfirmed: Vec<Written>,
    trials: usize,
    acquired: u64,
    /// The trials that were run for longer, to see whether the lock was stuck.
    prolonged: usize,
    /// For each kind in bounds, the trials in which it touched something.
    covered: BTreeMap<&'static str, usize>,
    /// The kinds that could not be tried, and why.
    impossible: BTreeMap<&'static str, String>,
    /// The trials that showed what any lease lock does.
    excused: BTreeMap<Diagnosis, usize>,
    incomplete: usize,
    /// The first reasons for that, each with the folder of a trial that gave it.
    doubts: BTreeMap<String, Option<PathBuf>>,
}

#[derive(Serialize)]
struct Written {
    flaw: Diagnosis,
    headline: String,
    /// The invariant or the figure that the scenario's gate catches it by.
    breach: String,
    faults: Vec<String>,
    evidence: Vec<String>,
    also: Vec<Diagnosis>,
    reproduced: usize,
    runs: usize,
    scenario: PathBuf,
    history: PathBuf,
}

/// Where a variant's trials are, and where what is kept of them goes.
pub struct Folders<'a> {
    pub trials: &'a Path,
    pub out: &'a Path,
}

impl Folders<'_> {
    /// A copy, since one trial can be the evidence of several things.
    fn keep(&self, trial: usize, name: &str) -> Result<PathBuf> {
        let kept = self.out.join(name);
        fs::create_dir_all(&kept)?;
        for file in fs::read_dir(trial_folder(self.trials, trial))? {
            let file = file?;
            fs::copy(file.path(), kept.join(file.file_name()))?;
        }
        Ok(kept)
    }

    fn write(&self, finding: &Finding, prefix: &str) -> Result<Written> {
        let name = format!("{prefix}{}", finding.diagnosis.file_stem());
        let history = self.keep(finding.trial, &name)?.join(HISTORY);
        // One that does not reproduce stays out of the way of `run DIR`.
        let scenario = match prefix {
            "" => self.out.join(format!("{name}.toml")),
            _ => history.with_file_name("trial.toml"),
        };
        fs::write(&scenario, finding.to_toml())?;
        Ok(Written {
            flaw: finding.diagnosis,
            headline: finding.diagnosis.headline(),
            breach: finding.criterion.to_string(),
            faults: finding.variant.faults.iter().map(ToString::to_string).collect(),
            evidence: finding.evidence.clone(),
            also: finding.also.iter().copied().collect(),
            reproduced: finding.reproduced,
            runs: finding.runs,
            scenario,
            history,
        })
    }
}

impl Report {
    pub fn save(
        name: String,
        exploration: Exploration,
        impossible: BTreeMap<&'static str, String>,
        folders: &Folders,
    ) -> Result<Self> {
        let (verdict, reason) = (exploration.verdict(), exploration.reason());
        let Exploration { findings, unconfirmed, coverage } = exploration;
        let write = |findings: Vec<Finding>, prefix| -> Result<Vec<Written>> {
            findings.iter().map(|finding| folders.write(finding, prefix)).collect()
        };
        let keep = |(reason, trial): (String, Option<usize>)| {
            let kept = trial.map(|trial| folders.keep(trial, &format!("incomplete-{trial}")));
            Ok((reason, kept.transpose()?))
        };
        let report = || -> Result<Self> {
            Ok(Self {
                name,
                verdict,
                reason: reason.filter(|_| verdict == Verdict::Inconclusive),
                findings: write(findings, "")?,
                unconfirmed: write(unconfirmed, "unconfirmed-")?,
                trials: coverage.trials,
                acquired: coverage.acquired,
                prolonged: coverage.prolonged,
                covered: coverage.applied,
                impossible,
                excused: coverage.excused,
                incomplete: coverage.incomplete,
                doubts: coverage
                    .inconclusive_reasons
                    .into_iter()
                    .map(keep)
                    .collect::<Result<_>>()?,
            })
        };
        report()
            .with_context(|| format!("cannot write the findings into {}", folders.out.display()))
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![match self.findings.len() {
            0 => format!("{}: no flaw found", self.name),
            1 => format!("{}: 1 flaw", self.name),
            flaws => format!("{}: {flaws} flaws", self.name),
        }];
        lines.extend(self.reason.map(|reason| format!("  {reason}")));
        if self.acquired == 0 && self.trials > 0 {
            lines.push(
                "  If the library needs a longer ttl, or whole seconds, try `--ttl 2s`.".into(),
            );
        }
        lines.extend(self.findings.iter().flat_map(|finding| finding.lines("")));
        lines.extend(self.unconfirmed.iter().flat_map(|finding| finding.lines("Not confirmed: ")));

        lines.push(format!(
            "\n  Searched {} trials, with {} holds.",
            count(self.trials as u64),
            count(self.acquired)
        ));
        if self.prolonged > 0 {
            lines.push(format!(
                "  Run for longer, to see if the lock was stuck: {}",
                self.prolonged
            ));
        }
        let (reached, missed): (Vec<_>, Vec<_>) =
            self.covered.iter().partition(|(_, trials)| **trials > 0);
        let reached = reached.iter().map(|(kind, trials)| format!("{kind} {trials}"));
        lines.extend(listed("Trials in which each struck", reached.collect()));
        lines.extend(listed(
            "Not reached",
            missed.iter().map(|(kind, _)| kind.to_string()).collect(),
        ));
        lines.extend(
            self.impossible.iter().map(|(kind, why)| format!("  Not tried: {kind} ({why})")),
        );
        if !self.excused.is_empty() {
            lines.push(
                "  Seen, and not counted as a flaw of this lock (--strict counts them):".into(),
            );
            let excuse =
                |(excuse, trials): (&Diagnosis, _)| format!("    {}: {trials}", excuse.headline());
            lines.extend(self.excused.iter().map(excuse));
        }
        if self.incomplete > 0 {
            lines.push(format!("  Trials without complete evidence: {}", self.incomplete));
            for (reason, folder) in &self.doubts {
                let place = folder.as_ref().map(|folder| format!(" See {}", folder.display()));
                lines.push(format!("    {reason}{}", place.unwrap_or_default()));
            }
        }
        lines
    }
}

impl Written {
    fn lines(&self, prefix: &str) -> Vec<String> {
        let mut details: Vec<String> =
            self.faults.iter().map(|fault| format!("Fault: {fault}")).collect();
        details.extend(self.evidence.iter().cloned());
        details.extend(
            self.also.iter().map(|also| format!("For the same reason: {}.", also.headline())),
        );
        let scenario = self.scenario.display();
        details.push(match self.runs {
            0 => format!("Seen in a trial that was not run again: {scenario}"),
            runs => {
                format!("Shows in {} of {runs} runs: lockstorm run {scenario}", self.reproduced)
            }
        });
        let headline = format!("\n  {prefix}{} ({})", self.headline, self.breach);
        [headline].into_iter().chain(details.iter().map(|line| format!("    {line}"))).collect()
    }
}

/// A few to a line.
fn listed(label: &str, items: Vec<String>) -> Vec<String> {
    let label = (!items.is_empty()).then(|| format!("  {label}:"));
    label
        .into_iter()
        .chain(items.chunks(6).map(|line| format!("    {}", line.join(", "))))
        .collect()
}
