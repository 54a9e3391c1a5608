//! The way to look on while a variant runs.

use crate::attempt::{Attempt, Change};
use crate::history::Note;
use crate::invariant::Violation;
use crate::judge::Observer;
use crate::result::VariantResult;
use crate::time::{Nanos, Window};
use crate::traffic::Measure;

/// Changes and notes come as they arrive, so they keep coming while a worker is paused. Hand-offs
/// and violations need every worker's steps, so they wait for it. Neither is ever taken back.
pub trait LiveOutput: Send {
    fn change(&mut self, _change: Change, _attempt: &Attempt, _window: Window) {}
    fn note(&mut self, _at: Nanos, _note: &Note, _window: Window) {}
    fn handoff(&mut self, _length: Nanos) {}
    fn violation(&mut self, _finding: &Violation) {}
    /// Stands in for changes where the run is of an app.
    fn measure(&mut self, _measure: Measure) {}
    /// Comes every few milliseconds, with how late the harness was for it.
    fn tick(&mut self, _now: Nanos, _lag: Nanos) {}
    fn finish(&mut self, _result: &VariantResult) {}
}

pub struct LiveOutputs(pub Vec<Box<dyn LiveOutput>>);

impl LiveOutputs {
    pub fn each(&mut self, mut tell: impl FnMut(&mut dyn LiveOutput)) {
        self.0.iter_mut().for_each(|output| tell(output.as_mut()));
    }
}

impl Observer for LiveOutputs {
    fn handoff(&mut self, _: Nanos, length: Nanos) {
        self.each(|output| output.handoff(length));
    }

    fn measure(&mut self, measure: Measure) {
        self.each(|output| output.measure(measure));
    }

    fn violation(&mut self, violation: &Violation) {
        self.each(|output| output.violation(violation));
    }
}
