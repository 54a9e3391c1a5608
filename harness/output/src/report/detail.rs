//! Replays a variant: exports its histograms, and makes its panel and the data for its charts.

use std::f64::consts::LOG10_2;
use std::fs::File;
use std::io::BufWriter;

use anyhow::{Context, Result};
use hdrhistogram::Histogram;
use lockstorm_model::attempt::{Attempt, Change};
use lockstorm_model::history::{Header, Note};
use lockstorm_model::invariant::Violation;
use lockstorm_model::judge::{Judge, Observer};
use lockstorm_model::repeat;
use lockstorm_model::result::{Quantiles, VariantResult};
use lockstorm_model::scenario::Quantile;
use lockstorm_model::stats::Timings;
use lockstorm_model::time::{Nanos, show_millis};
use lockstorm_model::traffic::Measure;
use lockstorm_saved::{PlannedVariant, RunFolder};
use maud::Markup;
use serde_json::{Value, json};

use super::panel;
use super::timeline::Timeline;
use crate::histogram_log::{self, HistogramLog};

const POINTS_PER_NINE: f64 = 24.0;
/// The percentiles that results have, each with the share of the samples that lie beyond it.
const NAMED: [(Quantile, f64); 4] =
    [(Quantile::P50, 0.5), (Quantile::P90, 0.1), (Quantile::P99, 0.01), (Quantile::P999, 0.001)];
const SHARE_BARS: usize = 96;

pub struct Detail {
    pub panel: Markup,
    /// JSON that can stand inside a `script` element.
    pub data: String,
}

impl Detail {
    pub fn bytes(&self) -> usize {
        self.panel.0.len() + self.data.len()
    }
}

/// Returns nothing for a variant that has no history. Curves and shares pool its repetitions, and
/// the timeline, which keeps about `allowance` attempts, is of the one that `result` shows.
pub fn replay(
    folder: &RunFolder,
    planned: &PlannedVariant,
    result: &VariantResult,
    allowance: usize,
) -> Result<Option<Detail>> {
    let mut replay = Replay::new(folder, planned, allowance, shown(result));
    for (repetition, outcome) in repeat::repetitions(result).iter().enumerate() {
        if outcome.setting.is_some() {
            replay.add(repetition)?;
        }
    }
    replay.finish(result)
}

/// As [`replay`], for a variant that has no result yet. The same replay gives it one.
pub fn judge(
    folder: &RunFolder,
    planned: &PlannedVariant,
    allowance: usize,
) -> Result<(VariantResult, Option<Detail>)> {
    let mut replay = Replay::new(folder, planned, allowance, 0);
    let result = folder.judge_variant_by(planned, |repetition| replay.add(repetition))?;
    let detail = replay.finish(&result)?;
    Ok((result, detail))
}

fn shown(result: &VariantResult) -> usize {
    result.repeated.as_ref().map_or(0, |repeated| repeated.shown_repetition - 1)
}

/// What a variant's repetitions have shown so far.
struct Replay<'a> {
    folder: &'a RunFolder,
    planned: &'a PlannedVariant,
    allowance: usize,
    /// The repetition that gets a timeline.
    drawn: usize,
    timeline: Option<(Timeline, Header)>,
    /// Waits, holds and hand-offs.
    pooled: [Histogram<u64>; 3],
    acquired: Vec<u64>,
}

impl<'a> Replay<'a> {
    fn new(
        folder: &'a RunFolder,
        planned: &'a PlannedVariant,
        allowance: usize,
        drawn: usize,
    ) -> Self {
        let pooled = std::array::from_fn(|_| Timings::default().histogram().clone());
        Self { folder, planned, allowance, drawn, timeline: None, pooled, acquired: Vec::new() }
    }

    fn add(&mut self, repetition: usize) -> Result<Option<Judge>> {
        let Some(judge) = self.observe(repetition)? else { return Ok(None) };
        let stats = judge.stats();
        for (pool, more) in
            self.pooled.iter_mut().zip([&stats.tally().waits, stats.holds(), stats.handoffs()])
        {
            *pool += more.histogram();
        }
        let by_client = stats.acquired_by_client();
        self.acquired.resize(by_client.len(), 0);
        self.acquired.iter_mut().zip(by_client).for_each(|(sum, more)| *sum += more);
        Ok(Some(judge))
    }

    fn observe(&mut self, repetition: usize) -> Result<Option<Judge>> {
        let Some(history) = self.folder.history(self.planned, repetition) else { return Ok(None) };
        let path = history.with_file_name(histogram_log::FILE);
        let cannot_write = || format!("cannot write {}", path.display());
        let file = BufWriter::new(File::create(&path).with_context(cannot_write)?);
        let replayed =
            self.folder.replay_repetition(self.planned, repetition, |variant| Observers {
                log: HistogramLog::new(file, variant),
                timeline: (repetition == self.drawn)
                    .then(|| Timeline::new(variant, self.allowance)),
            })?;
        let Some((judge, Observers { log, timeline })) = replayed else { return Ok(None) };
        log.finish().with_context(cannot_write)?;
        if let Some(timeline) = timeline {
            self.timeline = Some((timeline, judge.header().clone()));
        }
        Ok(Some(judge))
    }

    fn finish(mut self, result: &VariantResult) -> Result<Option<Detail>> {
        // Which one is shown is known only once all are judged, and a timeline of each would be too much.
        if self.drawn != shown(result) {
            (self.drawn, self.timeline) = (shown(result), None);
            self.observe(self.drawn)?;
        }
        let Some((timeline, header)) = self.timeline else { return Ok(None) };
        let ([waits, holds, handoffs], figures) = (&self.pooled, &result.figures);
        let data = json!({
            "name": result.name,
            "repeated": result.repeated.is_some(),
            "timeline": timeline.finish(result),
            "curves": {
                "wait": curve(waits, figures.wait_ms),
                "hold": curve(holds, figures.hold_ms),
                "handoff": curve(handoffs, figures.handoff_ms),
            },
            "shares": shares(self.acquired),
        });
        // Only `<` can end a script element or open a comment in it, and JSON has it only in strings.
        let data = data.to_string().replace('<', "\\u003c");
        Ok(Some(Detail { panel: panel::render(result, &header), data }))
    }
}

/// Points of (nines, nanoseconds), where p99 is two nines. It ends where the samples do. `named` has the
/// result's own percentiles as the table writes them, so that the two cannot disagree.
fn curve(histogram: &Histogram<u64>, quantiles: Option<Quantiles>) -> Value {
    let Some(quantiles) = quantiles else {
        return json!({"samples": 0, "points": [], "named": []});
    };
    let (last, longest) =
        ((quantiles.count as f64).log10(), (quantiles.max * 1e6).round() as Nanos);
    let grid =
        (0..(last * POINTS_PER_NINE).ceil() as u32).map(|point| f64::from(point) / POINTS_PER_NINE);
    let mut stops: Vec<f64> = grid.chain(Some(LOG10_2).filter(|&median| median < last)).collect();
    stops.sort_by(f64::total_cmp);
    let value = |nines: f64| histogram.value_at_quantile(1.0 - 0.1_f64.powf(nines)).min(longest);
    let rounded = |nines: f64| (nines * 1e3).round() / 1e3;
    let points = stops.into_iter().map(|nines| (nines, value(nines))).chain([(last, longest)]);
    let points: Value = points.map(|(nines, value)| json!([rounded(nines), value])).collect();
    let named = NAMED.map(|(quantile, beyond)| {
        json!([rounded(-beyond.log10()), show_millis(quantiles.get(quantile))])
    });
    json!({"samples": quantiles.count, "points": points, "named": named})
}

/// Acquisitions for each client. Too many clients are ranked, and neighbours share a bar.
fn shares(mut acquired: Vec<u64>) -> Value {
    let group = acquired.len().div_ceil(SHARE_BARS).max(1);
    if group > 1 {
        acquired.sort_unstable_by(|left, right| right.cmp(left));
    }
    let mean = |clients: &[u64]| clients.iter().sum::<u64>() as f64 / clients.len() as f64;
    json!({
        "group": group,
        "bars": acquired.chunks(group).map(mean).collect::<Value>(),
        "total": acquired.iter().sum::<u64>(),
        "fewest": acquired.iter().min(),
        "most": acquired.iter().max(),
    })
}

struct Observers {
    log: HistogramLog<BufWriter<File>>,
    timeline: Option<Timeline>,
}

impl Observer for Observers {
    fn change(&mut self, at: Nanos, change: Change, attempt: &Attempt) {
        self.log.change(at, change, attempt);
        self.timeline.iter_mut().for_each(|timeline| timeline.change(at, change, attempt));
    }

    fn note(&mut self, at: Nanos, note: &Note) {
        self.log.note(at, note);
        self.timeline.iter_mut().for_each(|timeline| timeline.note(at, note));
    }

    fn measure(&mut self, measure: Measure) {
        self.log.measure(measure);
    }

    fn handoff(&mut self, at: Nanos, length: Nanos) {
        self.log.handoff(at, length);
    }

    fn violation(&mut self, violation: &Violation) {
        self.timeline.iter_mut().for_each(|timeline| timeline.violation(violation));
    }
}
