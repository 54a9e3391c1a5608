//! A progress bar on standard error. Off a terminal it is one plain line for each variant.

use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use lockstorm_model::attempt::{Attempt, Change, Outcome};
use lockstorm_model::history::Note;
use lockstorm_model::invariant::Violation;
use lockstorm_model::live::LiveOutput;
use lockstorm_model::result::VariantResult;
use lockstorm_model::scenario::{Scenario, Variant};
use lockstorm_model::time::{Nanos, Window, nanos};

use super::terminal::plain;
use lockstorm_model::traffic::Measure;

const REDRAW_NS: Nanos = 100_000_000;

/// There is one standard error, so variants that run at once share it, a line each.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub struct Progress {
    bar: ProgressBar,
    label: String,
    phase: &'static str,
    started: Nanos,
    drawn: Nanos,
    acquired: u64,
    violations: u64,
}

impl Progress {
    pub fn new(scenario: &Scenario, variant: &Variant) -> Self {
        let label = plain(&format!("{}: {}", scenario.name, variant.name));
        let style = ProgressStyle::with_template("{prefix:.bold} {bar:24.cyan/dim} {wide_msg}")
            .expect("the template is valid");
        let bar =
            BARS.add(ProgressBar::new(nanos(variant.warmup + variant.duration))).with_style(style);
        let bar = bar.with_prefix(label.clone()).with_finish(ProgressFinish::AndClear);
        bar.set_message("starting");
        Self { bar, label, phase: "", started: Nanos::MAX, drawn: 0, acquired: 0, violations: 0 }
    }
}

impl LiveOutput for Progress {
    fn change(&mut self, change: Change, _: &Attempt, _: Window) {
        self.acquired += u64::from(change == Change::Answered(Outcome::Acquired));
    }

    fn note(&mut self, at: Nanos, note: &Note, _: Window) {
        match note {
            Note::Started => self.started = at,
            Note::Stopped => self.phase = ", draining",
            _ => {}
        }
    }

    fn measure(&mut self, measure: Measure) {
        self.acquired += u64::from(measure == Measure::Acquired);
    }

    fn violation(&mut self, _: &Violation) {
        self.violations += 1;
    }

    fn tick(&mut self, now: Nanos, _: Nanos) {
        if now - self.drawn >= REDRAW_NS {
            self.drawn = now;
            self.bar.set_position(now.saturating_sub(self.started));
            self.bar.set_message(format!(
                "acquired: {}, violations: {}{}",
                self.acquired, self.violations, self.phase
            ));
        }
    }

    fn finish(&mut self, result: &VariantResult) {
        if !io::stderr().is_terminal() {
            let _ = writeln!(io::stderr(), "{}: {}", self.label, result.verdict);
        }
    }
}
