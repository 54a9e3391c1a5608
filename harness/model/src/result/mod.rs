//! The results of a run, as `result.json` has them.

mod app;
mod comparison;
mod figures;
mod locks;
mod margin;
mod period;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

pub use app::{AppResult, JobFigures};
pub use comparison::{RunComparison, Shift, Trend, VariantComparison};
pub use figures::{Figures, Quantiles};
pub use locks::{Gap, HotKey, LockFamily, LockRisk};
pub use margin::Margin;
pub use period::{Period, Phase};
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::cause::{Cause, Remedy};
use crate::estimate::Interval;
use crate::history::{DriverInfo, FORMAT, ShardClocks};
use crate::invariant::Invariant;
use crate::time::Nanos;

/// Ordered from best to worst: the worst of several is their verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Inconclusive,
    Fail,
}

impl Verdict {
    /// With nothing to judge there is no evidence, and so no pass.
    pub fn worst(verdicts: impl IntoIterator<Item = Self>) -> Self {
        verdicts.into_iter().max().unwrap_or(Self::Inconclusive)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Fail => "fail",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunResult {
    pub format: u32,
    pub verdict: Verdict,
    pub scenarios: Vec<ScenarioResult>,
    /// With the baseline, if there was one. It counts towards the verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<RunComparison>,
}

impl RunResult {
    pub fn new(scenarios: Vec<ScenarioResult>) -> Self {
        let verdict = Verdict::worst(scenarios.iter().map(|scenario| scenario.verdict));
        Self { format: FORMAT, verdict, scenarios, comparison: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScenarioResult {
    pub name: String,
    pub description: String,
    pub verdict: Verdict,
    /// How many variants ran at once. Above 1, its figures come from a shared machine.
    pub jobs: usize,
    pub variants: Vec<VariantResult>,
}

impl ScenarioResult {
    pub fn new(name: String, description: String, variants: Vec<VariantResult>) -> Self {
        let verdict = Verdict::worst(variants.iter().map(|variant| variant.verdict));
        Self { name, description, verdict, jobs: 1, variants }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VariantResult {
    pub name: String,
    pub verdict: Verdict,
    /// Why it did not pass, a sentence each.
    pub reasons: Vec<String>,
    #[serde(flatten)]
    pub figures: Figures,
    /// Counts for the invariants that were tested. The others are absent.
    pub violations: BTreeMap<Invariant, u64>,
    pub invariants: Vec<InvariantResult>,
    /// What the run could have been taken to show, and does not.
    #[serde(default)]
    pub untested: Vec<Untested>,
    pub thresholds: Vec<ThresholdResult>,
    pub faults: Vec<FaultResult>,
    /// The run, cut wherever a fault starts or ends.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub periods: Vec<Period>,
    /// Its scenario's values by their dotted keys, without the gate.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, String>,
    /// The first restarts, changes of role and the like that were seen, a sentence each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub server_changes: Vec<String>,
    /// The first violations of each invariant, in the order that they were found.
    pub evidence: Vec<ViolationRecord>,
    /// What to change, for each cause of a violation.
    #[serde(default)]
    pub remedies: Vec<Remedy>,
    /// Present if a driver held a lock that expires.
    #[serde(default)]
    pub margin: Option<Margin>,
    /// A sentence, if it is an open loop whose rate the lock did not sustain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backlog: Option<String>,
    /// The first distinct errors that clients met.
    pub messages: Vec<String>,
    /// Present if it ran the user's own service.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app: Option<AppResult>,
    /// Present if it is of an app or a watch: its families of locks, the busiest first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub locks: Option<Vec<LockFamily>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
    /// How it was run. A bare log has none.
    pub setting: Option<Setting>,
    /// Present if it ran more than once. The fields above then sum its repetitions up.
    #[serde(flatten, deserialize_with = "repeated_if_present")]
    pub repeated: Option<Repeated>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repeated {
    /// For the mean of each figure over the repetitions, by its name in a threshold.
    pub intervals: BTreeMap<String, Interval>,
    /// The worst one, counted from 1. The variant's `faults`, `evidence` and `setting` are its.
    pub shown_repetition: usize,
    /// Each keeps only the first violation of each invariant as evidence.
    pub repetitions: Vec<VariantResult>,
}

/// On its own, serde takes a flattened option that is damaged for one that is absent.
fn repeated_if_present<'de, D: Deserializer<'de>>(rest: D) -> Result<Option<Repeated>, D::Error> {
    let rest = serde_json::Map::deserialize(rest)?;
    let repeated = rest.contains_key("repetitions").then(|| Repeated::deserialize(rest));
    repeated.transpose().map_err(de::Error::custom)
}

impl VariantResult {
    /// The result of a variant that left no evidence at all.
    pub fn unjudged(name: String, reason: String) -> Self {
        Self {
            name,
            verdict: Verdict::Inconclusive,
            reasons: vec![reason],
            figures: Figures::default(),
            violations: BTreeMap::new(),
            invariants: Vec::new(),
            untested: Vec::new(),
            thresholds: Vec::new(),
            faults: Vec::new(),
            periods: Vec::new(),
            settings: BTreeMap::new(),
            server_changes: Vec::new(),
            evidence: Vec::new(),
            remedies: Vec::new(),
            margin: None,
            backlog: None,
            messages: Vec::new(),
            app: None,
            locks: None,
            gaps: Vec::new(),
            setting: None,
            repeated: None,
        }
    }

    /// Whether it may be called safe, if it has no violation.
    pub fn tested_exclusion(&self) -> bool {
        self.violations.contains_key(&self.chief_invariant())
    }

    /// The one that says whether it was safe.
    pub fn chief_invariant(&self) -> Invariant {
        let has_verify = self.invariants.iter().any(|one| one.name == Invariant::Verified);
        match self.app {
            Some(_) if has_verify => Invariant::Verified,
            Some(_) => Invariant::LeaseKept,
            None => Invariant::MutualExclusion,
        }
    }

    pub fn violation_count(&self) -> u64 {
        self.violations.values().sum()
    }

    /// Those of all its violations.
    pub fn causes(&self) -> BTreeSet<Cause> {
        self.invariants.iter().flat_map(|result| result.causes.keys().copied()).collect()
    }

    pub fn left_untested(&self, name: &str) -> bool {
        self.untested.iter().any(|untested| untested.name == name)
    }

    /// Sets `invariants`, and the `violations` that follow from them.
    pub(crate) fn with_invariants(self, invariants: Vec<InvariantResult>) -> Self {
        let applying = invariants.iter().filter(|result| result.status != Status::NotApplicable);
        let violations = applying.map(|result| (result.name, result.count)).collect();
        Self { violations, invariants, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub seed: u64,
    pub server: String,
    /// Each distinct driver.
    pub drivers: Vec<DriverInfo>,
    pub started_unix_ms: i64,
    /// The stamp at which the warm-up ended, and from which faults count their `at`.
    pub measured_from_ns: Nanos,
    /// Present if it was merged from shards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fleet: Option<ShardsResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShardsResult {
    #[serde(flatten)]
    pub shards: ShardClocks,
    /// Entries that came upon another shard's hold for no longer than the uncertainty.
    pub uncertain_overlaps: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InvariantResult {
    pub name: Invariant,
    pub status: Status,
    pub stance: Stance,
    pub count: u64,
    pub causes: BTreeMap<Cause, u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Held,
    Violated,
    NotApplicable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Untested {
    /// An invariant, a percentile as thresholds name it, or [`Self::BETWEEN_PROCESSES`].
    pub name: String,
    /// Why, and what to change.
    pub reason: String,
}

impl Untested {
    pub const BETWEEN_PROCESSES: &str = "exclusion_between_processes";
}

/// What the gate asks of an invariant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stance {
    Required,
    ExpectViolated,
    Tolerated,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThresholdResult {
    pub threshold: String,
    /// In milliseconds where the figure is a duration.
    pub value: Option<f64>,
    pub met: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FaultResult {
    pub kind: String,
    pub description: String,
    pub occurrences: Vec<Occurrence>,
    pub before: Option<PhaseFigures>,
    pub during: Option<PhaseFigures>,
    pub after: Option<PhaseFigures>,
    /// The longest time from a heal to the next entry by a worker that it struck.
    pub recovery_ms: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Occurrence {
    pub from_ns: Nanos,
    pub until_ns: Option<Nanos>,
    pub workers: Vec<usize>,
    pub nodes: Vec<usize>,
    pub touched: u64,
}

/// The attempts that were answered in one phase of a fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PhaseFigures {
    pub duration_s: f64,
    pub acquired: u64,
    pub refused: u64,
    pub errors: u64,
    pub throughput: f64,
    pub wait_ms: Option<Quantiles>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ViolationRecord {
    pub invariant: Invariant,
    pub at_ns: Nanos,
    pub key: String,
    pub cause: Cause,
    /// What happened, in plain sentences. `cause` says why.
    pub lines: Vec<String>,
    pub holds: Vec<HoldEvidence>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HoldEvidence {
    /// Its number across the run. In a log, owners are numbered as they first appear.
    pub client: u32,
    pub owner: String,
    pub enter_ns: Nanos,
    pub exit_ns: Nanos,
    /// When the holder was told that it had lost the lock.
    pub lost_ns: Option<Nanos>,
    pub token: Option<u64>,
}
