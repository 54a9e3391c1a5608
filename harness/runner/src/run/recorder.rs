//! Takes events as they arrive, and saves and judges them in the order of their stamps.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use lockstorm_model::attempt::{Attempt, Attempts, Change};
use lockstorm_model::history::{Event, Header, Merge, Note, Writer};
use lockstorm_model::judge::Judge;
use lockstorm_model::live::LiveOutputs;
use lockstorm_model::result::VariantResult;
use lockstorm_model::stats::window_after;
use lockstorm_model::time::{Nanos, Window, nanos};

/// Under a short ttl, the tick and the stall are a part of it, but never less than these.
const TICK: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(5)];
const STALL: [Duration; 2] = [Duration::from_millis(3), Duration::from_millis(100)];
/// Twice the time between the reports of the slowest driver.
const SHORTEST_SILENCE: Duration = Duration::from_millis(40);
const HISTORY_LIMIT_BYTES: u64 = 8 << 30;
/// About 1.3 GB of memory.
const HELD_BACK_LIMIT_EVENTS: usize = 1 << 25;
const MESSAGES_KEPT: usize = 20;
const MESSAGE_LIMIT_CHARACTERS: usize = 500;

pub struct Recorder {
    /// In the order of arrival, so it is as fresh as the reports are.
    attempts: Attempts,
    window: Window,
    /// A stream for each worker, then the harness's own, then the monitor's.
    merge: Merge,
    own_stream: usize,
    writer: Writer<File>,
    judge: Judge,
    outputs: LiveOutputs,
    messages: Vec<String>,
    changes: u64,
    stalled: Nanos,
    ttl: Duration,
}

impl Recorder {
    pub fn new(header: Header, path: &Path, outputs: LiveOutputs) -> Result<Self> {
        let writer = File::create_new(path).and_then(|file| Writer::new(file, &header));
        let judge = Judge::new(header)?;
        let load = &judge.variant().load;
        Ok(Self {
            attempts: Attempts::new(load),
            window: Window::PENDING,
            merge: Merge::new(load.workers + 2),
            own_stream: load.workers,
            writer: writer.with_context(|| format!("cannot write {}", path.display()))?,
            ttl: judge.variant().lock.expiry.ttl(),
            judge,
            outputs,
            messages: Vec::new(),
            changes: 0,
            stalled: 0,
        })
    }

    pub fn attempts(&self) -> &Attempts {
        &self.attempts
    }

    pub fn window(&self) -> Window {
        self.window
    }

    /// How many changes there have been, to tell whether anything is still happening.
    pub fn changes(&self) -> u64 {
        self.changes
    }

    /// How often [`Self::tick`] must be called.
    pub fn tick_period(&self) -> Nanos {
        nanos((self.ttl / 16).clamp(TICK[0], TICK[1]))
    }

    /// A harness that did not run for this long was stalled, and so, most likely, was everything else.
    fn shortest_stall(&self) -> Nanos {
        nanos((self.ttl / 4).clamp(STALL[0], STALL[1]))
    }

    /// How long the harness has been stalled in all.
    pub fn stalled(&self) -> Nanos {
        self.stalled
    }

    /// The stamp up to which a worker has reported everything.
    pub fn heard_until(&self, worker: usize) -> Nanos {
        self.merge.promised(worker)
    }

    pub fn promise(&mut self, worker: usize, at: Nanos) {
        self.merge.promise(worker, at);
    }

    /// Adds to a worker's stream. Fails if its client could not have done that.
    pub fn record(
        &mut self,
        worker: usize,
        event: Event,
        mut changed: impl FnMut(Nanos, Change, &Attempt),
    ) -> Result<(), String> {
        let window = self.window;
        self.attempts.apply(&event, |at, change, attempt| {
            self.changes += 1;
            self.outputs.each(|output| output.change(change, attempt, window));
            changed(at, change, attempt);
        })?;
        if let Event::Note { at, ref note } = event {
            self.window = window_after(window, at, note, self.judge.variant());
            self.outputs.each(|output| output.note(at, note, self.window));
        }
        self.merge.push(worker, event);
        Ok(())
    }

    /// Takes a worker's next stamp, and notes it if the worker had long been silent.
    pub fn note_silence(&mut self, worker: usize, until: Nanos) {
        let at = self.heard_until(worker);
        if until.saturating_sub(at) >= self.shortest_stall().max(nanos(SHORTEST_SILENCE)) {
            self.add_to(worker, at, Note::Silent { worker, until });
        }
    }

    /// Adds to the monitor's stream, ahead of all that the change can explain.
    pub fn note_server(&mut self, note: Note) {
        let stream = self.own_stream + 1;
        self.add_to(stream, self.merge.promised(stream), note);
    }

    /// No change of a server from before `at` is still to be noted.
    pub fn promise_servers(&mut self, at: Nanos) {
        self.merge.promise(self.own_stream + 1, at);
    }

    /// Adds to the harness's own stream.
    pub fn note(&mut self, now: Nanos, note: Note) {
        self.awake(now);
        self.add_note(now, note);
    }

    /// Adds what a proxy saw until `now`, each at its own stamp if nothing later has been noted.
    pub fn witness(&mut self, now: Nanos, mut seen: Vec<(Nanos, Note)>) {
        let last = self.note_stall(now);
        seen.sort_by_key(|(at, _)| *at);
        seen.into_iter().for_each(|(at, note)| self.add_note(at.max(last), note));
        self.merge.promise(self.own_stream, now);
    }

    /// Keeps the text of a client's error, if it is among the first of its kind.
    pub fn message(&mut self, now: Nanos, text: &str) {
        if self.messages.len() < MESSAGES_KEPT {
            let text: String = text.chars().take(MESSAGE_LIMIT_CHARACTERS).collect();
            // Errors that differ only in a key or a port are one kind.
            let kind = text.replace(|character: char| character.is_ascii_digit(), "");
            if !self.messages.contains(&kind) {
                self.messages.push(kind);
                self.note(now, Note::Message { text });
            }
        }
    }

    pub fn tick(&mut self, now: Nanos, lag: Nanos) -> Result<()> {
        self.awake(now);
        self.outputs.each(|output| output.tick(now, lag));
        self.settle()
    }

    /// Makes the history so far readable. Returns why the run must stop, if it has hit a limit.
    pub fn flush(&mut self) -> Result<Option<&'static str>> {
        self.writer.flush().context("cannot write the history")?;
        Ok(if self.writer.sink().metadata()?.len() > HISTORY_LIMIT_BYTES {
            Some("The history reached its limit of 8 GiB, so the run stopped. Shorten `duration`.")
        } else if self.merge.held_back() > HELD_BACK_LIMIT_EVENTS {
            Some(
                "33 million steps piled up behind a paused worker, so the run stopped. Shorten the pause.",
            )
        } else {
            None
        })
    }

    /// Ends the history at the last stamp that every worker has reported up to. What others sent
    /// beyond it is dropped: a hold whose end was never heard of would seem to overlap theirs.
    pub fn finish(mut self, reasons: Vec<Note>) -> Result<VariantResult> {
        self.promise_servers(Nanos::MAX);
        self.settle()?;
        let end =
            (0..=self.own_stream).map(|stream| self.merge.promised(stream)).min().unwrap_or(0);
        self.merge = Merge::new(self.own_stream + 1);
        for note in reasons {
            self.add_note(end, note);
        }
        // Later than any step, for the outputs, which have also seen those that were dropped.
        let stamps =
            self.attempts.all().iter().flat_map(|attempt| [attempt.asked, attempt.answered]);
        let last = stamps.filter(|&stamp| stamp != Nanos::MAX).fold(end, Nanos::max);
        let window = self.window;
        let cut = self.attempts.apply(&Event::note(last, Note::Ended), |_, change, attempt| {
            self.outputs.each(|output| output.change(change, attempt, window));
        });
        cut.map_err(|message| anyhow!(message))?;
        self.add_note(end, Note::Ended);
        (0..=self.own_stream).for_each(|stream| self.merge.promise(stream, Nanos::MAX));
        self.settle()?;
        self.writer.finish().context("cannot write the history")?;
        let result = self.judge.result();
        self.outputs.each(|output| output.finish(&result));
        Ok(result)
    }

    fn add_note(&mut self, at: Nanos, note: Note) {
        self.add_to(self.own_stream, at, note);
    }

    fn add_to(&mut self, stream: usize, at: Nanos, note: Note) {
        self.record(stream, Event::note(at, note), |_, _, _| {})
            .expect("any note can follow any event");
    }

    fn awake(&mut self, now: Nanos) {
        self.witness(now, Vec::new());
    }

    /// The harness is running at `now`. If it was not for a while, that goes into the history ahead
    /// of all that the workers stamped meanwhile, so the checker knows of it when it judges those.
    /// Returns when it last ran.
    fn note_stall(&mut self, now: Nanos) -> Nanos {
        let last = self.merge.promised(self.own_stream);
        if now - last >= self.shortest_stall() {
            self.stalled += now - last;
            self.add_note(last, Note::Stalled { until: now });
        }
        last
    }

    fn settle(&mut self) -> Result<()> {
        for event in self.merge.settled() {
            self.writer.write(&event).context("cannot write the history")?;
            self.judge.observe(&event, &mut self.outputs).map_err(|message| anyhow!(message))?;
        }
        Ok(())
    }
}
