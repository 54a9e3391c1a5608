//! The comparison of a scenario's variants as rows of text, for every output that has a table.

use lockstorm_model::estimate::CONFIDENCE;
use lockstorm_model::invariant::Invariant;
use lockstorm_model::repeat::repetitions;
use lockstorm_model::result::{
    Figures, InvariantResult, Quantiles, ScenarioResult, Stance, Status, VariantResult, Verdict,
};
use lockstorm_model::time::{show, show_millis};

#[derive(Clone)]
pub struct Row {
    pub label: String,
    /// One for each variant.
    pub cells: Vec<Cell>,
}

#[derive(Clone)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
}

impl Cell {
    pub fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), tone: Tone::Plain }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Good,
    Notable,
    Bad,
}

type Show = fn(&Figures) -> Option<String>;

/// A figure that no variant has, or a count that is zero in all, gets no row.
const FIGURES: &[(&str, Show)] = &[
    ("jobs", |figures| figures.jobs.as_ref().map(|jobs| count(jobs.ended))),
    ("succeeded", |figures| figures.jobs.as_ref().map(|jobs| count(jobs.succeeded))),
    ("redelivered", |figures| nonzero(figures.jobs.as_ref().map(|jobs| jobs.redelivered))),
    ("acquired", |figures| Some(count(figures.acquired))),
    ("throughput", |figures| Some(per_second(figures.throughput))),
    ("refused", |figures| share(figures.refused, figures.refused_ratio)),
    ("errors", |figures| share(figures.errors, figures.error_ratio)),
    ("dropped", |figures| nonzero(Some(figures.dropped))),
    ("duplicates", |figures| figures.duplicates.map(count)),
    ("wait p50", |figures| timing(figures.wait_ms, |wait| wait.p50)),
    ("wait p99", |figures| timing(figures.wait_ms, |wait| wait.p99)),
    ("wait max", |figures| timing(figures.wait_ms, |wait| wait.max)),
    ("fairness", |figures| figures.fairness.map(|fairness| format!("{fairness:.2}"))),
    ("hold p50", |figures| timing(figures.hold_ms, |hold| hold.p50)),
    ("hold max", |figures| timing(figures.hold_ms, |hold| hold.max)),
    ("handoff p50", |figures| timing(figures.handoff_ms, |handoff| handoff.p50)),
    ("stuck max", |figures| figures.stuck_max_ms.map(show_millis)),
    ("commands/acquire", |figures| {
        figures.commands_per_acquire.map(|commands| format!("{commands:.1}"))
    }),
    ("keys left", |figures| nonzero(figures.keys_left)),
    ("channels left", |figures| nonzero(figures.channels_left)),
];

/// The verdict, then the invariants, then the figures.
pub fn rows(variants: &[VariantResult]) -> Vec<Row> {
    let row = |label: &str, cell: &dyn Fn(&VariantResult) -> Option<Cell>| {
        let cells: Vec<Option<Cell>> = variants.iter().map(cell).collect();
        let is_shown = cells.iter().any(Option::is_some);
        is_shown.then(|| Row {
            label: label.into(),
            cells: cells.into_iter().map(|cell| cell.unwrap_or_else(|| Cell::plain("-"))).collect(),
        })
    };
    let invariants = Invariant::all().map(|name| {
        row(name.name(), &|variant| {
            let applies = variant.locks.is_none() || !name.is_of_drivers();
            variant.invariants.iter().find(|result| applies && result.name == name).map(invariant)
        })
    });
    let figures = FIGURES.iter().map(|(label, show)| {
        let was_judged = |variant: &VariantResult| !variant.invariants.is_empty();
        row(label, &|variant| {
            show(&variant.figures)
                .filter(|_| was_judged(variant))
                .map(|text| Cell::plain(text + &half_interval(variant, label).unwrap_or_default()))
        })
    });
    let gate = row("gate", &|variant| Some(gate(variant.verdict, variant.violation_count())));
    let lease = row("least lease left", &lease_left);
    gate.into_iter()
        .chain(invariants.into_iter().flatten())
        .chain(figures.flatten())
        .chain(lease)
        .collect()
}

/// Such as `1.20 s`, or `none (300 ms over)`.
fn lease_left(variant: &VariantResult) -> Option<Cell> {
    let margin = variant.margin.as_ref()?;
    let has_overlaps = variant.violations.get(&Invariant::MutualExclusion) > Some(&0);
    let about = if margin.estimated { "about " } else { "" };
    let text = match margin.least_lease_left_ms {
        // The estimate supposes that the watchdog went on renewing.
        left if left >= 0.0 && margin.estimated && has_overlaps => "unknown".into(),
        left if left >= 0.0 => format!("{about}{}", show_millis(left)),
        left => format!("none ({about}{} over)", show_millis(-left)),
    };
    let is_short = margin.least_lease_left_ms <= 0.0 || margin.luck.is_some();
    Some(Cell { text, tone: if is_short { Tone::Notable } else { Tone::Plain } })
}

/// What a reader must know about how a scenario's figures were taken.
pub fn footnotes(scenario: &ScenarioResult) -> Vec<String> {
    let repeated = scenario.variants.iter().find_map(|variant| variant.repeated.as_ref());
    let repeated = repeated.map(|repeated| {
        format!(
            "Over {} repetitions: counts are totals, and figures with ± are means with their {:.0}% confidence interval.",
            repeated.repetitions.len(),
            CONFIDENCE * 100.0
        )
    });
    let parallel = (scenario.jobs > 1).then(|| {
        format!(
            "Run in parallel, {} at once: the timings are those of a shared machine.",
            scenario.jobs
        )
    });
    let jobs = scenario.variants.iter().any(|variant| variant.figures.jobs.is_some()).then(|| {
        "Throughput, errors and waits are those of jobs, and a wait lasts until the job's answer. Acquired, \
         refused and holds are those of locks."
            .into()
    });
    jobs.into_iter().chain(repeated).chain(parallel).chain(sharded(scenario)).collect()
}

fn sharded(scenario: &ScenarioResult) -> Option<String> {
    let runs = scenario.variants.iter().flat_map(repetitions);
    let fleets: Vec<_> = runs.filter_map(|run| run.setting.as_ref()?.fleet.as_ref()).collect();
    let worst = &fleets.iter().max_by_key(|fleet| fleet.shards.uncertainty_ns)?.shards;
    Some(format!(
        "Merged from {} of {} shards, whose clocks are uncertain by up to {} against each other. \
         Overlaps within that, which do not count: {}.",
        worst.clocks.iter().flatten().count(),
        worst.clocks.len(),
        show(worst.uncertainty_ns),
        count(fleets.iter().map(|fleet| fleet.uncertain_overlaps).sum()),
    ))
}

/// Half the confidence interval of a row that shows a mean over repetitions.
fn half_interval(variant: &VariantResult, label: &str) -> Option<String> {
    let is_mean = matches!(label, "throughput" | "fairness") || label.contains(" p");
    let interval = variant.repeated.as_ref()?.intervals.get(&label.replace(' ', "_"))?;
    (is_mean && interval.mean > 0.0)
        .then(|| format!(" ±{:.1}%", (interval.high / interval.mean - 1.0) * 100.0))
}

pub fn verdict(verdict: Verdict) -> Cell {
    let tone = match verdict {
        Verdict::Pass => Tone::Good,
        Verdict::Inconclusive => Tone::Notable,
        Verdict::Fail => Tone::Bad,
    };
    Cell { text: verdict.to_string(), tone }
}

/// A pass with violations is not green, which would read as safe.
pub fn gate(outcome: Verdict, violations: u64) -> Cell {
    let cell = verdict(outcome);
    let is_excused = outcome == Verdict::Pass && violations > 0;
    Cell { tone: if is_excused { Tone::Notable } else { cell.tone }, ..cell }
}

fn invariant(result: &InvariantResult) -> Cell {
    let violated = |remark: &str| format!("{} violated{remark}", count(result.count));
    let (text, tone) = match (result.status, result.stance) {
        (Status::NotApplicable, _) => ("n/a".into(), Tone::Plain),
        (Status::Held, Stance::ExpectViolated) => ("held (not expected)".into(), Tone::Bad),
        (Status::Held, _) => ("held".into(), Tone::Good),
        (Status::Violated, Stance::Required) => (violated(""), Tone::Bad),
        (Status::Violated, Stance::ExpectViolated) => (violated(" (expected)"), Tone::Notable),
        (Status::Violated, Stance::Tolerated) => (violated(" (tolerated)"), Tone::Notable),
    };
    Cell { text, tone }
}

pub fn count(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

pub fn rate(rate: f64) -> String {
    match rate {
        ..9.995 => format!("{rate:.2}"),
        ..99.95 => format!("{rate:.1}"),
        _ => count(rate.round() as u64),
    }
}

pub fn per_second(throughput: f64) -> String {
    format!("{}/s", rate(throughput))
}

fn nonzero(number: Option<u64>) -> Option<String> {
    number.filter(|&number| number > 0).map(count)
}

fn share(number: u64, ratio: Option<f64>) -> Option<String> {
    Some(format!("{} ({:.1}%)", nonzero(Some(number))?, ratio? * 100.0))
}

fn timing(quantiles: Option<Quantiles>, pick: fn(Quantiles) -> f64) -> Option<String> {
    quantiles.map(pick).map(show_millis)
}
