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
    let (plan, allowance) = (folder.plan(), allowance(folder));
    let details = choose_details(result, |number, index| {
        let planned = &plan.scenarios[number].variants[index];
        detail::replay(folder, planned, &result.scenarios[number].variants[index], allowance)
    })?;
    write_page(folder.path(), result, &details)
}

/// As [`write`], but it judges the folder in the same replay. `amend` adds to the result what no
/// history has.
pub fn judge_and_write(
    folder: &RunFolder,
    amend: impl FnOnce(&mut RunResult) -> Result<()>,
) -> Result<PathBuf> {
    let (allowance, mut in_order) = (allowance(folder), Vec::new());
    let mut result = RunResult::new(folder.judge_by(|planned| {
        let (result, detail) = detail::judge(folder, planned, allowance)?;
        in_order.push(detail);
        Ok(result)
    })?);
    amend(&mut result)?;
    let mut in_order = in_order.into_iter();
    let of_scenario =
        |scenario: &ScenarioResult| Vec::from_iter(in_order.by_ref().take(scenario.variants.len()));
    let mut all = Vec::from_iter(result.scenarios.iter().map(of_scenario));
    let details = choose_details(&result, |number, index| Ok(all[number][index].take()))?;
    write_page(folder.path(), &result, &details)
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

/// How many attempts each timeline may keep.
fn allowance(folder: &RunFolder) -> usize {
    let scenarios = folder.plan().scenarios.iter();
    let wanted: usize = scenarios.map(|one| one.variants.len().min(DETAILS_PER_SCENARIO)).sum();
    ATTEMPTS / wanted.clamp(1, DETAILS)
}

/// Keeps the details of the most urgent variants while there is room. `detail_of` takes a scenario's
/// place and its variant's, and is called for every variant but a watch.
fn choose_details(
    result: &RunResult,
    mut detail_of: impl FnMut(usize, usize) -> Result<Option<Detail>>,
) -> Result<Vec<Vec<Option<Detail>>>> {
    let (mut queue, mut details) = (Vec::new(), Vec::<Vec<Option<Detail>>>::new());
    for (number, scenario) in result.scenarios.iter().enumerate() {
        let winners = ranking::rank(&scenario.variants).winners;
        for (index, variant) in scenario.variants.iter().enumerate() {
            let lost =
                !winners.iter().take(DETAILS_PER_SCENARIO).any(|one| one.name == variant.name);
            queue.push((lost, number, index, variant));
        }
        details.push(scenario.variants.iter().map(|_| None).collect());
    }
    queue.retain(|(.., variant)| variant.locks.is_none() || variant.app.is_some());
    queue.sort_by_key(|&(lost, _, _, variant)| (urgency(variant), lost));
    let (mut room, mut kept) = (DETAILS_BYTES, 0);
    for (lost, number, index, _) in queue {
        let Some(detail) = detail_of(number, index)? else { continue };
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
    Reverse((variant.verdict, variant.violation_count() > 0))
}
