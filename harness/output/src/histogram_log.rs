//! Waits, holds and hand-offs in HdrHistogram's interval log format, a second at a time.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::{IntervalLogWriterBuilder, Tag};
use lockstorm_model::attempt::{Attempt, Change};
use lockstorm_model::history::Note;
use lockstorm_model::judge::Observer;
use lockstorm_model::scenario::Variant;
use lockstorm_model::stats::{Timings, window_after};
use lockstorm_model::time::{Nanos, Window};
use lockstorm_model::traffic::Measure;

pub const FILE: &str = "histograms.hlog";
const INTERVAL: Nanos = 1_000_000_000;
const TAGS: [&str; 3] = ["wait", "hold", "handoff"];
const WAIT: usize = 0;
const HOLD: usize = 1;
const HANDOFF: usize = 2;
const HEADING: &str = r#"#[Histogram log format version 1.3]
#[Values are nanoseconds. Timestamps are seconds from the end of the warm-up.]
"StartTimestamp","Interval_Length","Interval_Max","Interval_Compressed_Histogram"
"#;

/// Records the same samples as the figures do.
pub struct HistogramLog<W> {
    sink: W,
    variant: Variant,
    window: Window,
    interval: u64,
    latest_note: Nanos,
    timings: [Timings; 3],
    /// An observer cannot fail, so the first error waits here for `finish`.
    written: Result<()>,
}

impl<W: Write> HistogramLog<W> {
    pub fn new(mut sink: W, variant: &Variant) -> Self {
        Self {
            written: sink.write_all(HEADING.as_bytes()).map_err(Into::into),
            sink,
            variant: variant.clone(),
            window: Window::PENDING,
            interval: 0,
            latest_note: 0,
            timings: Default::default(),
        }
    }

    pub fn finish(mut self) -> Result<()> {
        self.write_interval()?;
        self.sink.flush()?;
        self.written
    }

    fn record(&mut self, at: Nanos, tag: usize, length: Option<Nanos>) {
        let Some(length) = length else { return };
        let interval = at.saturating_sub(self.window.from) / INTERVAL;
        if interval != self.interval && self.written.is_ok() {
            self.written = self.write_interval();
            self.interval = interval;
        }
        self.timings[tag].record(length);
    }

    fn write_interval(&mut self) -> Result<()> {
        let mut serializer = V2DeflateSerializer::new();
        let mut log =
            IntervalLogWriterBuilder::new().begin_log_with(&mut self.sink, &mut serializer)?;
        let start = Duration::from_nanos(self.interval * INTERVAL);
        for (tag, timings) in TAGS.into_iter().zip(std::mem::take(&mut self.timings)) {
            if !timings.histogram().is_empty() {
                let length = Duration::from_nanos(INTERVAL);
                log.write_histogram(timings.histogram(), start, length, Tag::new(tag))?;
            }
        }
        Ok(())
    }
}

impl<W: Write> Observer for HistogramLog<W> {
    fn change(&mut self, at: Nanos, change: Change, attempt: &Attempt) {
        match change {
            Change::Answered(outcome) => {
                self.record(at, WAIT, attempt.measure(outcome, self.window).map(|(_, wait)| wait))
            }
            Change::Exited(_) => self.record(at, HOLD, attempt.hold(self.window)),
            _ => {}
        }
    }

    fn note(&mut self, at: Nanos, note: &Note) {
        self.window = window_after(self.window, at, note, &self.variant);
        self.latest_note = at;
        if let Note::Unserved { due } = *note {
            let wait = at.min(self.window.until).saturating_sub(due);
            self.record(at, WAIT, (at >= self.window.from).then_some(wait));
        } else if let Note::Answered(delivery) = note {
            self.record(at, WAIT, delivery.measure(at, self.window).map(|(_, wait)| wait));
        }
    }

    fn measure(&mut self, measure: Measure) {
        if let Measure::Held(length) = measure {
            self.record(self.latest_note, HOLD, Some(length));
        }
    }

    fn handoff(&mut self, at: Nanos, length: Nanos) {
        self.record(at, HANDOFF, Some(length));
    }
}
