//! Turns the workers' reports into events, keeps the run ticking, and notices when a run breaks.

use std::time::Duration;

use anyhow::Result;
use lockstorm_drivers::protocol::{Detail, Report, StepName, StepRow};
use lockstorm_model::attempt::State;
use lockstorm_model::history::{Client, Event, Note, Step};
use lockstorm_model::schedule::Behaviour;
use lockstorm_model::time::{Nanos, nanos};
use lockstorm_system::{clock, descriptors};
use lockstorm_testbed::{Breakdown, Reports as WorkerOutput};
use tokio::sync::mpsc;

use super::Run;
use super::generator::Generator;

const FLUSH_PERIOD: Duration = Duration::from_millis(250);
/// A worker reports every 20 ms, so one that is silent for this long has hung.
const SILENCE_LIMIT: Duration = Duration::from_secs(10);
const QUEUED_REPORTS: usize = 64;

pub type WorkerReport = (usize, Result<Report, Breakdown>);

pub struct Reports(mpsc::Receiver<WorkerReport>);

pub fn channel() -> (mpsc::Sender<WorkerReport>, Reports) {
    let (sender, receiver) = mpsc::channel(QUEUED_REPORTS);
    (sender, Reports(receiver))
}

pub async fn forward(worker: usize, mut reports: WorkerOutput, sender: mpsc::Sender<WorkerReport>) {
    loop {
        let report = reports.next().await;
        let is_last = report.is_err();
        if sender.send((worker, report)).await.is_err() || is_last {
            return;
        }
    }
}

impl Run<'_> {
    /// Records for as long as the run can go on, and returns only to say why it cannot.
    pub async fn listen(&self, Reports(mut receiver): Reports) -> Result<String> {
        let (mut next_tick, mut next_flush) = (0, 0);
        loop {
            let broken = tokio::select! {
                biased;
                () = self.sleep_until(next_tick) => {
                    let now = self.now();
                    self.note_deletes(now);
                    self.follow_monitor(now);
                    self.recorder.borrow_mut().tick(now, now - next_tick)?;
                    if now >= next_flush {
                        next_flush = now + nanos(FLUSH_PERIOD);
                        if let Some(reason) = self.check_health()? {
                            return Ok(reason);
                        }
                    }
                    next_tick = self.now() + self.recorder.borrow().tick_period();
                    self.silent_worker()
                }
                Some((worker, report)) = receiver.recv() => self.take(worker, report).err().map(|breakdown| (worker, breakdown)),
            };
            if let Some((number, breakdown)) = broken {
                return Ok(self.explain(number, breakdown).await);
            }
            self.dispatch();
            self.changed.notify_waiters();
        }
    }

    /// A later note could fall beyond the history's end, and count in the metrics but not the result.
    pub fn note_last_usage(&self) {
        self.note_usage();
        self.has_last_usage.set(true);
    }

    /// Notes what has been spent since the last call.
    fn note_usage(&self) {
        if self.has_last_usage.get() {
            return;
        }
        let cpu = self.testbed.nodes.iter().filter_map(|node| node.take_cpu_ns());
        self.note(Note::Usage {
            commands: self.testbed.take_commands(),
            server_cpu_ns: cpu.reduce(|sum, more| sum + more),
        });
    }

    /// Notes whether a worker's error says that it ran out of open files.
    pub fn hear_error(&self, text: &str) {
        self.is_starved.update(|was| was || descriptors::are_blamed_in(text));
    }

    fn check_health(&self) -> Result<Option<String>> {
        self.note_dropped();
        if self.now() > self.recorder.borrow().window().from.saturating_add(nanos(FLUSH_PERIOD)) {
            self.note_usage();
        }
        let workers = self.workers.borrow();
        let mut living = workers.iter().filter(|state| state.killed.is_none());
        let of_instance = living.find_map(|state| state.instance.as_ref()?.death());
        let mut workers = workers.iter().filter_map(|state| state.worker.as_ref());
        if workers.any(|worker| descriptors::are_used_up_by(worker.process.id())) {
            self.is_starved.set(true);
        }
        self.testbed.look_at_folders();
        let mut nodes = self.testbed.nodes.iter().enumerate();
        let death =
            nodes.find_map(|(number, node)| Some(format!("Node {number} {}", node.death()?)));
        Ok(death.or(of_instance).or(self.recorder.borrow_mut().flush()?.map(String::from)))
    }

    /// A sentence that names a living worker and what went wrong with it.
    pub async fn explain(&self, number: usize, breakdown: Breakdown) -> String {
        let worker = self.workers.borrow()[number].worker.clone().expect("the worker is alive");
        let driver = self.variant().lock.driver_of(number);
        format!("Worker {number} ({driver}) {}", worker.explain(breakdown).await)
    }

    fn silent_worker(&self) -> Option<(usize, Breakdown)> {
        let (awake, workers) = (self.awake_time(), self.workers.borrow());
        let is_silent = |&worker: &usize| {
            awake.saturating_sub(workers[worker].last_heard) > nanos(SILENCE_LIMIT)
                && self.app.is_none()
                && self.is_running(worker)
        };
        let what = || format!("hung: it sent no `steps` for {} s", SILENCE_LIMIT.as_secs());
        (0..workers.len()).find(is_silent).map(|worker| (worker, Breakdown::Misbehaved(what())))
    }

    fn take(&self, worker: usize, report: Result<Report, Breakdown>) -> Result<(), Breakdown> {
        let killed = self.workers.borrow()[worker].killed;
        match (report, killed) {
            (Ok(Report::Steps { now_ns, steps }), _) => {
                self.take_steps(worker, now_ns, steps).map_err(Breakdown::Misbehaved)
            }
            (Ok(Report::Fatal { message, .. }), _) => {
                Err(Breakdown::Misbehaved(format!("gave up: {message}")))
            }
            (Ok(_), _) => {
                Err(Breakdown::Misbehaved("sent `hello` or `ready` a second time".into()))
            }
            (Err(Breakdown::Closed), Some(killed)) => {
                self.close_killed(worker, killed);
                Ok(())
            }
            (Err(breakdown), _) => Err(breakdown),
        }
    }

    fn take_steps(&self, worker: usize, now_ns: u64, steps: Vec<StepRow>) -> Result<(), String> {
        let (heard_ns, awake, clients) =
            (clock::now(), self.awake_time(), self.variant().load.clients_of(worker));
        let (mut workers, mut recorder, mut generator) =
            (self.workers.borrow_mut(), self.recorder.borrow_mut(), self.generator.borrow_mut());
        let state = &mut workers[worker];
        state.last_heard = awake;
        let mut stamp = |at_ns: u64| -> Result<Nanos, String> {
            if !(state.last_stamp_ns..=heard_ns).contains(&at_ns) {
                return Err("sent a stamp that goes back, or is ahead of CLOCK_MONOTONIC. Stamp and append under one mutex".into());
            }
            state.last_stamp_ns = at_ns;
            Ok(at_ns.saturating_sub(self.origin_ns))
        };

        for StepRow(local, name, at_ns, detail) in steps {
            let at = stamp(at_ns)?;
            // The library's own threads may still speak of the scratch cycle.
            let is_stray = matches!(name, StepName::Renewed | StepName::Lost);
            let generator = match generator
                .as_mut()
                .filter(|_| (local as usize) < clients.len() && at >= recorder.heard_until(worker))
            {
                Some(generator) => generator,
                None if is_stray => continue,
                None => return Err(format!("sent a step for client {local}, which has no job")),
            };
            recorder.note_silence(worker, at);
            let client = clients.start as Client + local;
            let step = step(client, name, &detail, generator)?;
            recorder.record(worker, Event::Step { at, client, step }, |at, _, attempt| {
                if attempt.state == State::Idle {
                    generator.finished(client, at);
                }
            })?;
            if let Detail::Text(text) = detail {
                self.hear_error(&text);
                recorder.message(self.now(), &text);
            }
        }
        let promised = stamp(now_ns)?.max(recorder.heard_until(worker));
        recorder.note_silence(worker, promised);
        recorder.promise(worker, promised);
        Ok(())
    }
}

/// A driver's step, with what only the harness knows of its job.
fn step(
    client: Client,
    name: StepName,
    detail: &Detail,
    generator: &mut Generator,
) -> Result<Step, String> {
    Ok(match name {
        StepName::Ask => {
            let job = generator.asked(client).ok_or("sent an `ask` for which it had no job")?;
            Step::Ask { key: job.key, due: job.due }
        }
        StepName::Refused => Step::Refused,
        StepName::Cancelled => Step::Cancelled,
        StepName::Error => Step::Error,
        StepName::Enter if matches!(detail, Detail::Text(_)) => {
            return Err("sent a token that is not a number".into());
        }
        StepName::Enter => Step::Enter { token: detail.number() },
        StepName::Renewed => {
            Step::Renewed { margin: detail.number().ok_or("sent a `renewed` without its margin")? }
        }
        StepName::Lost => Step::Lost,
        StepName::Exit
            if generator.current(client).is_some_and(|job| job.work == Behaviour::Fail) =>
        {
            Step::Fail
        }
        StepName::Exit => Step::Exit,
        StepName::Abort => Step::Abort,
        StepName::Released => Step::Released,
        StepName::NotOwner => Step::NotOwner,
        StepName::ReleaseError => Step::ReleaseError,
        StepName::Kept => Step::Kept,
    })
}
