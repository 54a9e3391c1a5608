//! A result as JUnit XML: a suite for each scenario, and a case for each variant.

use std::time::Duration;

use anyhow::Result;
use lockstorm_model::compare::{RunComparison, VariantComparison};
use lockstorm_model::result::{ScenarioResult, VariantResult, Verdict};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::rows::{self, Row};
use super::{comparison, terminal};

pub fn render(scenarios: &[ScenarioResult], compared: Option<&RunComparison>) -> Result<String> {
    let mut report = Report::new("lockstorm");
    report.add_test_suites(scenarios.iter().map(scenario).chain(compared.map(against_baseline)));
    // Jenkins' xUnit schema forbids `skipped` on the root, which is the first element to have it.
    Ok(report.to_string()?.replacen(r#" skipped="0""#, "", 1))
}

fn scenario(scenario: &ScenarioResult) -> TestSuite {
    let case = |variant: &VariantResult| {
        let status = status(variant.verdict, &variant.reasons, &terminal::remarks(variant));
        let figures = rows::rows(std::slice::from_ref(variant));
        let notes = [terminal::caveats(variant), rows::footnotes(scenario)].concat();
        let mut case = case(&scenario.name, &variant.name, status, figures, notes);
        case.set_time(Duration::from_secs_f64(variant.figures.duration_s));
        case
    };
    let mut suite = TestSuite::new(text(&scenario.name));
    suite.add_test_cases(scenario.variants.iter().map(case));
    suite
}

fn against_baseline(compared: &RunComparison) -> TestSuite {
    let case = |variant: &VariantComparison| {
        let status = status(variant.verdict, &variant.reasons, &variant.reasons);
        let name = format!("{} against the baseline", variant.name);
        let figures = variant.figures.iter().map(comparison::row).collect();
        case(&variant.scenario, &name, status, figures, comparison::footnotes(compared))
    };
    let mut suite = TestSuite::new("against the baseline");
    suite.add_test_cases(compared.variants.iter().map(case));
    suite
}

fn case(
    scenario: &str,
    name: &str,
    status: TestCaseStatus,
    figures: Vec<Row>,
    notes: Vec<String>,
) -> TestCase {
    let line = |row: Row| {
        let cells: Vec<String> = row.cells.into_iter().map(|cell| cell.text).collect();
        format!("{}: {}", row.label, cells.join(", "))
    };
    let lines: Vec<String> = figures.into_iter().map(line).chain(notes).collect();
    let mut case = TestCase::new(text(name), status);
    case.set_classname(text(scenario)).set_system_out(text(&lines.join("\n")));
    case
}

fn status(verdict: Verdict, reasons: &[String], details: &[String]) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(match verdict {
        Verdict::Pass => return TestCaseStatus::success(),
        // Not "skipped", which CI systems count as green.
        Verdict::Inconclusive => NonSuccessKind::Error,
        Verdict::Fail => NonSuccessKind::Failure,
    });
    status.set_type(verdict.to_string()).set_message(text(&reasons.join(" ")));
    status.set_description(text(&details.join("\n")));
    status
}

/// XML cannot carry control characters, nor these two.
fn text(text: &str) -> String {
    terminal::plain(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
