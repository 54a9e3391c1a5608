//! What a search found, as its JSON has it, and in words.

use serde::{Serialize, Serializer};

use super::plot::Plot;
use super::range::Range;
use super::search::{Edge, Goal, Search, Tried};
use super::trial::{Trial, TrialRecord};
use crate::result::Verdict;
use crate::scenario::Variant;
use crate::time::show_millis;

/// Why a search ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Budget,
    Interrupted,
    /// A trial could not be run.
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tuning {
    pub name: String,
    pub key: String,
    pub goal: Goal,
    pub verdict: Verdict,
    /// The last value that passed, on the way to the goal.
    #[serde(serialize_with = "side")]
    pub passes: Option<f64>,
    /// The nearest beyond it that failed.
    #[serde(serialize_with = "side")]
    pub fails: Option<f64>,
    /// The value next to `passes`, if its trials showed neither.
    #[serde(serialize_with = "side")]
    pub inconclusive: Option<f64>,
    pub unit: Option<String>,
    /// Whether the search ran to its end, its repetitions included.
    pub confirmed: bool,
    /// Whether no value passed that is nearer to the goal than one that failed.
    pub monotonic: bool,
    /// The argument of `--set` for `passes`.
    pub set: Option<String>,
    /// One sentence.
    pub answer: String,
    pub notes: Vec<String>,
    pub plot: Plot,
    /// From the lowest value up.
    pub points: Vec<Point>,
    #[serde(skip)]
    pub range: Range,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Point {
    #[serde(serialize_with = "number")]
    pub value: f64,
    pub verdict: Verdict,
    /// The plot's, at its worst over the trials.
    pub figure: Option<f64>,
    pub trials: Vec<TrialRecord>,
}

impl Tuning {
    pub(super) fn new(
        variant: &Variant,
        search: &Search,
        trials: &[Trial],
        bears_on_lease: bool,
        stop: Option<Stop>,
    ) -> Self {
        let (edge, range) = (search.edge(), &search.range);
        let has = |verdict| move |tried: &&Tried| tried.verdict() == verdict;
        let outside = if edge.passes.is_some() { edge.beyond } else { edge.before };
        let fails = outside.iter().find(has(Verdict::Fail));
        let inconclusive = match edge.passes {
            Some(_) => outside.first().filter(has(Verdict::Inconclusive)),
            None => outside.iter().find(has(Verdict::Inconclusive)),
        };
        let findings = Findings { search, trials, edge, fails, inconclusive, stop };
        let plot = Plot::explaining(
            fails.and_then(|tried| findings.decisive(tried)),
            &variant.gate.thresholds,
            bears_on_lease,
        );
        let point = |tried: &Tried| Point {
            value: tried.value,
            verdict: tried.verdict(),
            figure: plot.worst(findings.trials_of(tried)),
            trials: findings.trials_of(tried).map(|trial| trial.record.clone()).collect(),
        };
        let mut points: Vec<Point> = search.tried().iter().map(point).collect();
        points.sort_by(|one, other| one.value.total_cmp(&other.value));
        let passes = findings.edge.passes.map(|tried| tried.value);
        Self {
            name: variant.name.clone(),
            key: range.key.clone(),
            goal: search.goal,
            verdict: findings.verdict(),
            passes,
            fails: fails.map(|tried| tried.value),
            inconclusive: inconclusive.map(|tried| tried.value),
            unit: range.unit().map(String::from),
            confirmed: stop.is_none(),
            monotonic: findings.reversal().is_none(),
            set: passes.map(|value| range.setting(value).to_string()),
            answer: findings.answer(),
            notes: findings.notes(variant, bears_on_lease),
            plot,
            points,
            range: range.clone(),
        }
    }
}

struct Findings<'a> {
    search: &'a Search,
    trials: &'a [Trial],
    edge: Edge<'a>,
    fails: Option<&'a Tried>,
    inconclusive: Option<&'a Tried>,
    stop: Option<Stop>,
}

impl Findings<'_> {
    fn verdict(&self) -> Verdict {
        match (self.stop, self.inconclusive, self.edge.passes) {
            (None, None, Some(_)) => Verdict::Pass,
            (None, None, None) => Verdict::Fail,
            _ => Verdict::Inconclusive,
        }
    }

    fn trials_of(&self, tried: &Tried) -> impl Iterator<Item = &Trial> {
        let value = tried.value;
        self.trials.iter().filter(move |trial| trial.value == value)
    }

    /// The first trial that had the value's verdict.
    fn decisive(&self, tried: &Tried) -> Option<&Trial> {
        self.trials_of(tried).find(|trial| trial.record.verdict == tried.verdict())
    }

    /// A value that failed, and one that passed although it is nearer to the goal.
    fn reversal(&self) -> Option<(&Tried, &Tried)> {
        self.search.tried().iter().enumerate().rev().find_map(|(index, failed)| {
            let mut later = self.search.tried()[index..].iter();
            let passed = later.find(|tried| tried.verdict() == Verdict::Pass)?;
            (failed.verdict() == Verdict::Fail).then_some((failed, passed))
        })
    }

    fn text(&self, tried: &Tried) -> String {
        self.search.range.text(tried.value)
    }

    fn answer(&self) -> String {
        let (range, key) = (&self.search.range, &self.search.range.key);
        let [low, high] = [range.low, range.high].map(|end| range.text(end));
        let most = if self.search.goal == Goal::Lowest { "lowest" } else { "highest" };
        let Some(passes) = self.edge.passes.map(|tried| self.text(tried)) else {
            return format!("No {key} that was tried from {low} to {high} passed.");
        };
        match (self.verdict(), self.edge.beyond.first()) {
            (Verdict::Pass, Some(next)) => {
                format!("The {most} {key} that passes is {passes}, and {} fails.", self.text(next))
            }
            (Verdict::Pass, None) => format!(
                "The gate still passes at {passes}, the {most} {key} of the range, so there is no edge in it."
            ),
            _ => format!("The edge was not established. The {most} {key} that passed is {passes}."),
        }
    }

    fn notes(&self, variant: &Variant, bears_on_lease: bool) -> Vec<String> {
        let mut notes = Vec::from_iter(self.stop.map(|stop| match stop {
            Stop::Budget => "The budget has no time for another trial. Raise --budget, narrow the range, or shorten `duration`.".to_owned(),
            Stop::Interrupted => "The search was interrupted.".to_owned(),
            Stop::Error => "The search ended because a trial could not be run.".to_owned(),
        }));
        for tried in self.inconclusive.into_iter().chain(self.fails) {
            let reason = self.decisive(tried).and_then(|trial| trial.record.reason.as_deref());
            let did = if tried.verdict() == Verdict::Fail { "fails" } else { "is inconclusive" };
            notes.push(format!("{} {did}. {}", self.text(tried), reason.unwrap_or_default()));
        }
        notes.extend(self.fails.filter(|tried| tried.count(Verdict::Pass) > 0).map(|tried| {
            format!(
                "{} also passed {} of its {} trials, so chance decides near the edge. Leave room, or raise `duration` or --repeat.",
                self.text(tried),
                tried.count(Verdict::Pass),
                tried.verdicts.len()
            )
        }));
        notes.extend(self.reversal().map(|(failed, passed)| {
            let reason = self.decisive(failed).and_then(|trial| trial.record.reason.as_deref());
            format!(
                "The gate is not monotonic: {} passes, but {} fails. {} Other values may do either, so trust only those that were tried.",
                self.text(passed),
                self.text(failed),
                reason.unwrap_or_default()
            )
        }));
        let has_no_edge = self.verdict() == Verdict::Pass && self.fails.is_none();
        if has_no_edge && !bears_on_lease && variant.gate.thresholds.is_empty() {
            notes.push("The gate has no thresholds, so a slow run passes too. Add one, such as --set 'gate.thresholds=[\"wait_p99 < 100ms\"]'.".into());
        }
        notes.extend(self.edge.passes.and_then(|tried| self.decisive(tried)).and_then(worst_case));
        notes
    }
}

/// What the pass at the edge rests on.
fn worst_case(trial: &Trial) -> Option<String> {
    let margin = trial.results.get(1).and(trial.results[0].margin.as_ref())?;
    let hold = show_millis(margin.longest_hold_ms);
    Some(match &margin.fault {
        Some(fault) => format!(
            "The worst case was run too: `{fault}`, moved to the worst moment of a hold of {hold}."
        ),
        None => format!("The worst case was run too: a hold of {hold}."),
    })
}

/// A whole number is written without a point.
fn number<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    match value.fract() {
        0.0 => serializer.serialize_u64(*value as u64),
        _ => serializer.serialize_f64(*value),
    }
}

fn side<S: Serializer>(value: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match value {
        Some(value) => number(value, serializer),
        None => serializer.serialize_none(),
    }
}
