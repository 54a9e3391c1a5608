//! `report.html`: one file that works offline, and stays under 5 MB whatever the run.
//!
//! - `detail` replays a variant into a `timeline`, which is made of `series` and `lanes`.
//! - `page`, `section`, `card`, `panel` and `table` write the words and tables.
//! - `app` has the story of the user's own service, and `app_lanes` its locks and jobs on the timeline.
//! - `baseline` shows the comparison with an earlier run.
//! - `traffic` is the section of a watch, in place of those.
//! - The script in `assets` draws the charts.

mod app;
mod app_lanes;
mod baseline;
mod buckets;
mod card;
mod detail;
mod lanes;
mod page;
mod panel;
mod section;
mod series;
mod table;
#[cfg(test)]
mod tests;
mod timeline;
mod traffic;
mod words;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use detail::Detail;
use lockstorm_model::result::{RunResult, ScenarioResult, VariantResult, Verdict};
use lockstorm_saved::RunFolder;
use page::Part;

use crate::ranking;

pub const FILE: &str = "report.html";
const SECTIONS_BYTES: usize = 4_800_000;
/// The part of that which charts may take. The rest is enough for a table of 500 variants.
const DETAILS_BYTES: usize = 3_400_000;
/// Single attempts on all timelines together.
const ATTEMPTS: usize = 40_000;
const DETAILS: usize = 100;
const DETAILS_PER_SCENARIO: usize = 12;

/// Writes the report, and the histograms beside each history. `result` is the folder's.
pub fn write(folder: &RunFolder, result: &RunResult) -> Result<PathBuf> {
    write_page(folder.path(), result, &details(folder, result)?)
}

/// Writes the report of a result that has no history, as a log's has none.
pub fn write_without_charts(folder: &Path, result: &RunResult) -> Result<PathBuf> {
    let none = |scenario: &ScenarioResult| scenario.variants.iter().map(|_| None).collect();
    write_page(folder, result, &Vec::from_iter(result.scenarios.iter().map(none)))
}

fn write_page(
    folder: &Path,
    result: &RunResult,
    details: &[Vec<Option<Detail>>],
) -> Result<PathBuf> {
    let mut order: Vec<usize> = (0..result.scenarios.len()).collect();
    order.sort_by_key(|&number| result.scenarios[number].variants.iter().map(urgency).min());
    let compared = result.comparison.as_ref().map(baseline::render).unwrap_or_default();
    let (mut parts, mut room) = (BTreeMap::new(), SECTIONS_BYTES.saturating_sub(compared.0.len()));
    for number in order {
        let scenario = &result.scenarios[number];
        let section = match &scenario.variants[..] {
            [only @ VariantResult { locks: Some(families), app: None, .. }] => {
                traffic::render(number, scenario, only, families)
            }
            _ => section::render(number, scenario, &details[number]),
        };
        let entry = page::entry(number, result);
        let Some(left) = room.checked_sub(section.0.len() + entry.0.len()) else { break };
        room = left;
        parts.insert(number, Part { entry, section });
    }
    let page = page::render(result, &compared, &parts.into_values().collect::<Vec<_>>());
    let path = folder.join(FILE);
    fs::write(&path, page.0).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

/// The variant that the report names as the winner, if the evidence shows exactly one.
pub fn winner(variants: &[VariantResult]) -> Option<&VariantResult> {
    <[_; 1]>::try_from(ranking::rank(variants).winners).ok().map(|[only]| only)
}

/// Replays every variant, and keeps the details of the most urgent while there is room.
fn details(folder: &RunFolder, result: &RunResult) -> Result<Vec<Vec<Option<Detail>>>> {
    let (mut queue, mut details) = (Vec::new(), Vec::<Vec<Option<Detail>>>::new());
    let mut wanted = 0;
    for (number, (planned, scenario)) in
        folder.plan().scenarios.iter().zip(&result.scenarios).enumerate()
    {
        let winners = ranking::rank(&scenario.variants).winners;
        for (index, (planned, variant)) in
            planned.variants.iter().zip(&scenario.variants).enumerate()
        {
            let lost =
                !winners.iter().take(DETAILS_PER_SCENARIO).any(|one| one.name == variant.name);
            queue.push((lost, number, index, planned, variant));
        }
        details.push(scenario.variants.iter().map(|_| None).collect());
        wanted += scenario.variants.len().min(DETAILS_PER_SCENARIO);
    }
    queue.retain(|(.., variant)| variant.locks.is_none() || variant.app.is_some());
    queue.sort_by_key(|&(lost, _, _, _, variant)| (urgency(variant), lost));
    let allowance = ATTEMPTS / wanted.clamp(1, DETAILS);
    let (mut room, mut kept) = (DETAILS_BYTES, 0);
    for (lost, number, index, planned, variant) in queue {
        let Some(detail) = detail::replay(folder, planned, variant, allowance)? else { continue };
        let has_place = !lost || details[number].iter().flatten().count() < DETAILS_PER_SCENARIO;
        if kept < DETAILS && has_place && detail.bytes() <= room {
            (room, kept) = (room - detail.bytes(), kept + 1);
            details[number][index] = Some(detail);
        }
    }
    Ok(details)
}

/// Sorts first what a reader most needs to see: failures, doubts, then expected violations.
fn urgency(variant: &VariantResult) -> Reverse<(Verdict, bool)> {
    Reverse((variant.verdict, words::violations(variant) > 0))
}
