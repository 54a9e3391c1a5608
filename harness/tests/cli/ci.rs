//! What a CI system gets: JUnit, the Markdown summary, and a plain log.

use std::fs::read_to_string;

use pulldown_cmark::{Event, Options, Parser, Tag};
use quick_junit::{NonSuccessKind, Report, TestCaseStatus};

use crate::support::{Finished, Sandbox};

const EVERY_VERDICT: &str = "
    duration = '300ms'
    [[variant]]
    name = 'safe'
    [[variant]]
    name = 'unsafe'
    lock.driver = 'none'
    [[variant]]
    name = 'cut off'
    fault = [{ kind = 'partition', at = '0s' }]";

const MARKUP: &str = "<b>a</b> | *b* `c` [d](e) &amp; ~~f~~ $g$ ]]> \\";

fn junit(sandbox: &Sandbox, name: &str) -> Report {
    Report::deserialize_from_str(&read_to_string(sandbox.path(name)).unwrap()).unwrap()
}

#[test]
fn junit_has_a_case_for_each_variant_and_inconclusive_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.run(EVERY_VERDICT, &["--junit", "out/reports/junit.xml"]).exits(1);
    let report = junit(&sandbox, "out/reports/junit.xml");
    assert_eq!((report.tests, report.failures, report.errors), (3, 1, 1));
    // Only the attributes that Jenkins' xUnit schema allows.
    let text = read_to_string(sandbox.path("out/reports/junit.xml")).unwrap();
    assert!(text.contains(r#"<testsuites name="lockstorm" tests="3" failures="1" errors="1">"#));
    let TestCaseStatus::NonSuccess { kind, description, .. } =
        &report.test_suites[0].test_cases[1].status
    else {
        panic!("{report:?}");
    };
    assert_eq!(*kind, NonSuccessKind::Failure);
    assert!(description.as_ref().unwrap().contains("Why: the driver takes no lock"));
}

#[test]
fn a_run_that_cannot_start_leaves_no_pass_in_junit() {
    let sandbox = Sandbox::new();
    sandbox.write("junit.xml", "<testsuites failures=\"0\"/>");
    sandbox.run("lock.tll = '1s'", &["--junit", "junit.xml"]).exits(2);
    assert_eq!(read_to_string(sandbox.path("junit.xml")).unwrap(), "");
    sandbox.run("lock.driver = { command = ['false'] }", &["--junit", "junit.xml"]).exits(4);
    assert_eq!(junit(&sandbox, "junit.xml").errors, 1);
}

#[test]
fn a_junit_file_that_cannot_be_written_is_refused_before_the_run() {
    let sandbox = Sandbox::new();
    sandbox.run(EVERY_VERDICT, &["--junit", "scenario.toml/junit.xml"]).exits(2).says("--junit");
    assert!(!sandbox.path("out").exists());
}

#[test]
fn the_summary_is_saved_and_appended_for_github_and_names_stay_text() {
    let sandbox = Sandbox::new();
    let scenario = format!(
        "name = '{MARKUP}'\ndescription = '1. {MARKUP}'\nduration = '300ms'\nlock.driver = 'none'
        variant = [{{ name = '{MARKUP}' }}]"
    );
    sandbox.write("scenario.toml", scenario);
    sandbox.write("step.md", "earlier\n");
    let mut command =
        sandbox.command(&["run", "scenario.toml", "--out", "out", "--junit", "junit.xml"]);
    Finished::from(command.env("GITHUB_STEP_SUMMARY", "step.md").output().unwrap()).exits(1);

    let summary = read_to_string(sandbox.path("out/summary.md")).unwrap();
    assert_eq!(read_to_string(sandbox.path("step.md")).unwrap(), format!("earlier\n{summary}\n"));
    let (mut text, mut tables) = (String::new(), 0);
    for event in Parser::new_ext(&summary, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
        match event {
            Event::Text(more) => text += &more,
            Event::Start(Tag::Table(_)) => tables += 1,
            _ => {}
        }
    }
    assert_eq!((text.matches(MARKUP).count(), tables), (4, 1), "{summary}");
    assert!(text.contains("lockstorm: fail") && text.contains("Why: the driver takes no lock"));
    assert_eq!(junit(&sandbox, "junit.xml").test_suites[0].test_cases[0].name.as_str(), MARKUP);
}

#[test]
fn off_a_terminal_the_log_is_a_line_for_each_variant_and_nothing_has_colour() {
    let sandbox = Sandbox::new();
    sandbox.write("scenario.toml", EVERY_VERDICT);
    let finished = sandbox.lockstorm(&["run", "scenario.toml", "--jobs", "2"]).exits(1);
    let progress = finished.stderr.lines().filter(|line| line.starts_with("scenario: "));
    assert_eq!(progress.count(), 3);
    assert!(finished.stderr.lines().count() <= 5, "{}", finished.stderr);
    let refused = sandbox.lockstorm(&["run", "scenario.toml", "--set", "lock.ttl=5"]).exits(2);
    for text in [&finished.stdout, &finished.stderr, &refused.stderr] {
        assert!(!text.contains(['\x1b', '\r']), "{text:?}");
    }
    finished.says("Run in parallel, 2 at once");
}
