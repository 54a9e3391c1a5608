//! A running variant: its workers, their jobs, and the record of what they do.
//!
//! Everything here lives on one thread. The runner and the faults share it by reference, and
//! never hold a borrow across an await.

mod app;
mod generator;
mod monitor;
mod processes;
mod recorder;
mod reports;

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
pub use app::{AppState, ReadyApp};
use generator::Generator;
use lockstorm_drivers::protocol::{JobRow, Order};
use lockstorm_model::attempt::{Attempt, State};
use lockstorm_model::history::{Header, Note};
use lockstorm_model::live::LiveOutputs;
use lockstorm_model::result::VariantResult;
use lockstorm_model::scenario::Variant;
use lockstorm_model::schedule::Behaviour;
use lockstorm_model::time::{Nanos, Window, nanos};
use lockstorm_proxy::Link;
use lockstorm_system::clock;
use lockstorm_testbed::{End, Naming, ReadyWorker, Testbed};
use processes::WorkerState;
use recorder::Recorder;
pub use reports::Reports;
use reports::WorkerReport;
use tokio::sync::{Notify, mpsc};

/// A hold with less than this left, or half its length if that is less, would be over before a
/// fault could land on it.
const AIM: Duration = Duration::from_millis(20);
/// A release that takes this long is held up by a fault, not by a busy machine.
const STUCK_RELEASE: Duration = Duration::from_millis(100);
/// A queue can hold millions. Between batches, the workers' reports and Ctrl-C are heard.
const UNSERVED_BATCH: usize = 1024;

/// The workers of a variant that is about to start.
pub enum Ready {
    Drivers(Vec<ReadyWorker>),
    App(ReadyApp),
}

pub struct Run<'a> {
    pub testbed: &'a Testbed,
    pub naming: Naming,
    pub app: Option<AppState>,
    /// Each worker's links.
    links: Vec<Vec<Link>>,
    /// The clock's reading at stamp 0.
    origin_ns: u64,
    workers: RefCell<Vec<WorkerState>>,
    /// How many faults keep each node paused.
    node_pauses: RefCell<Vec<u32>>,
    /// From the start of the load on.
    generator: RefCell<Option<Generator>>,
    recorder: RefCell<Recorder>,
    sender: mpsc::Sender<WorkerReport>,
    /// When the monitor's latest whole look at the servers began.
    servers_seen: Cell<Nanos>,
    stopped: Cell<bool>,
    has_last_usage: Cell<bool>,
    /// When the last request that a fault has delayed reaches its server.
    pub delayed_until: Cell<Nanos>,
    /// A worker has run out of open files.
    pub is_starved: Cell<bool>,
    changed: Notify,
}

impl<'a> Run<'a> {
    /// Starts the history at `path`, with stamps that count from `origin_ns`. The receiver must be given to [`Self::listen`].
    pub fn new(
        testbed: &'a Testbed,
        ready: Ready,
        header: Header,
        origin_ns: u64,
        path: &Path,
        outputs: LiveOutputs,
    ) -> Result<(Self, Reports)> {
        let (sender, receiver) = reports::channel();
        let (ready_workers, (app, instances)) = match ready {
            Ready::Drivers(workers) => (workers, (None, None)),
            Ready::App(app) => (Vec::new(), Some(app.into_parts(testbed, origin_ns)?).unzip()),
        };
        let naming = Naming {
            prefix: testbed.prefix.clone(),
            affixes: ready_workers.iter().flat_map(|ready| ready.affixes.clone()).collect(),
            keys: testbed.variant.load.keys,
        };
        let links_of = |worker| testbed.links.select(|caller, _| caller == End::Worker(worker));
        let workers = testbed.variant.load.workers;
        let mut recorder = Recorder::new(header, path, outputs)?;
        // Other shards' workers never report here, and an app's instances never do.
        (0..workers).for_each(|worker| recorder.promise(worker, Nanos::MAX));
        let run = Self {
            testbed,
            naming,
            app,
            links: (0..workers).map(links_of).collect(),
            recorder: RefCell::new(recorder),
            workers: RefCell::new((0..workers).map(|_| WorkerState::default()).collect()),
            node_pauses: RefCell::new(vec![0; testbed.nodes.len()]),
            generator: RefCell::new(None),
            sender,
            servers_seen: Cell::new(0),
            stopped: Cell::new(false),
            has_last_usage: Cell::new(false),
            delayed_until: Cell::new(0),
            is_starved: Cell::new(false),
            changed: Notify::new(),
            origin_ns,
        };
        testbed.workers().zip(ready_workers).for_each(|(number, ready)| run.attach(number, ready));
        instances
            .into_iter()
            .flatten()
            .enumerate()
            .for_each(|(number, instance)| run.attach_instance(number, instance));
        Ok((run, receiver))
    }

    pub fn variant(&self) -> &Variant {
        &self.testbed.variant
    }

    pub fn now(&self) -> Nanos {
        clock::now() - self.origin_ns
    }

    pub async fn sleep_until(&self, at: Nanos) {
        clock::sleep_until(self.origin_ns.saturating_add(at)).await;
    }

    /// Waits until `look` finds something. It looks again after every report, note and tick.
    pub async fn until<T>(&self, mut look: impl FnMut() -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            match look() {
                Some(found) => return found,
                None => changed.await,
            }
        }
    }

    pub fn note(&self, note: Note) {
        let now = self.now();
        self.note_deletes(now);
        self.recorder.borrow_mut().note(now, note);
        self.changed.notify_waiters();
    }

    /// The measured window, once the load has started.
    pub async fn window(&self) -> Window {
        self.until(|| {
            Some(self.recorder.borrow().window()).filter(|window| *window != Window::PENDING)
        })
        .await
    }

    pub fn start_load(&self) {
        let Variant { load, seed, warmup, .. } = self.variant();
        self.note(Note::Started);
        let window = self.recorder.borrow().window();
        let during = window.from - nanos(*warmup)..window.until;
        let mut generator = Generator::new(load, *seed, during, self.testbed.workers());
        generator.join(self.testbed.workers());
        // An app's clients are the harness's own, and outlive their worker.
        self.testbed
            .workers()
            .filter(|&worker| self.app.is_none() && !self.is_alive(worker))
            .for_each(|worker| generator.leave(worker));
        let drives_itself = self.variant().app.as_ref().is_some_and(|app| !app.takes_jobs());
        self.generator.replace(Some(generator).filter(|_| !drives_itself));
        self.dispatch();
    }

    pub fn stop_load(&self) {
        if self.stopped.replace(true) {
            return;
        }
        self.workers.borrow().iter().for_each(|state| state.send(&Order::Stop));
        self.app.iter().flat_map(|app| &app.clients).for_each(Notify::notify_one);
        if let Some(generator) = self.generator.borrow_mut().as_mut() {
            generator.stop(self.now());
        }
        self.note_dropped();
        self.note(Note::Stopped);
    }

    pub async fn stopped(&self) {
        self.until(|| self.stopped.get().then_some(())).await;
    }

    /// The worker of the latest holder that a fault can still catch in its hold.
    pub fn holder(&self) -> Option<usize> {
        if let Some(app) = &self.app {
            return app.holders.borrow().holder(self.now(), |worker| self.is_running(worker));
        }
        let holders =
            self.running(State::Holding).into_iter().filter(|hold| self.can_be_caught(hold));
        holders.max_by_key(|attempt| attempt.answered).map(|attempt| attempt.worker)
    }

    /// The worker of a client that waits for a key which another client holds or asked for first,
    /// and that is not about to get it.
    pub fn waiter(&self) -> Option<usize> {
        if let Some(app) = &self.app {
            let is_running =
                |worker| self.testbed.workers().contains(&worker) && self.is_running(worker);
            return app.holders.borrow().waiter(is_running);
        }
        let recorder = self.recorder.borrow();
        let mut rivals: Vec<&Attempt> = recorder
            .attempts()
            .all()
            .iter()
            .filter(|attempt| attempt.state != State::Idle)
            .collect();
        rivals.sort_by_key(|attempt| (attempt.key, attempt.state == State::Waiting, attempt.asked));
        let lines = rivals.chunk_by(|one, next| one.key == next.key);
        let waiters = lines.flat_map(|line| {
            let is_held = line.iter().any(|hold| {
                hold.state == State::Holding
                    && (!self.is_running(hold.worker) || self.can_be_caught(hold))
            });
            // Otherwise the key is changing hands, unless the workers' own reports show it is not.
            let is_still = line.iter().all(|attempt| {
                let (since, needed) = match attempt.state {
                    State::Releasing => (attempt.exit, STUCK_RELEASE),
                    State::Waiting => (line[0].asked, AIM),
                    _ => return false,
                };
                !self.is_running(attempt.worker)
                    || recorder.heard_until(attempt.worker) >= since + nanos(needed)
            });
            let behind = if is_held || is_still { &line[1..] } else { &[] };
            behind.iter().filter(|attempt| attempt.state == State::Waiting)
        });
        let waiters = waiters.filter(|attempt| self.is_running(attempt.worker));
        // The last in line is the surest to be waiting still when the fault lands.
        waiters.max_by_key(|attempt| attempt.asked).map(|attempt| attempt.worker)
    }

    fn can_be_caught(&self, hold: &Attempt) -> bool {
        let job =
            self.generator.borrow().as_ref().and_then(|generator| generator.current(hold.client));
        job.is_some_and(|job| {
            let left = hold.answered.saturating_add(job.hold).saturating_sub(self.now());
            job.work == Behaviour::Hang
                || left >= nanos(AIM).min(job.hold / 2)
                || job.hold < nanos(AIM) / 10
        })
    }

    /// The attempts in this state in workers that are alive and not paused.
    pub fn running(&self, state: State) -> Vec<Attempt> {
        let recorder = self.recorder.borrow();
        let attempts = recorder.attempts().all().iter();
        attempts
            .filter(|attempt| attempt.state == state && self.is_running(attempt.worker))
            .copied()
            .collect()
    }

    /// A count that rises whenever any attempt moves on.
    pub fn changes(&self) -> u64 {
        self.recorder.borrow().changes()
    }

    /// Waits until every worker has reported all that it did until now.
    pub async fn catch_up(&self) {
        let (now, workers) = (self.now(), self.variant().load.workers);
        self.until(|| {
            (0..workers)
                .all(|worker| self.recorder.borrow().heard_until(worker) > now)
                .then_some(())
        })
        .await;
    }

    /// Notes the arrivals that no client took up. Call it once the workers have stopped asking.
    pub async fn note_unserved(&self) {
        let unserved =
            self.generator.borrow().as_ref().map(Generator::unserved).unwrap_or_default();
        let until = self.recorder.borrow().window().until;
        for batch in unserved.chunks(UNSERVED_BATCH) {
            batch
                .iter()
                .filter(|&&due| due < until)
                .for_each(|&due| self.note(Note::Unserved { due }));
            tokio::task::yield_now().await;
        }
    }

    /// Ends the workers, and the history at `end`, when listening stopped. `reasons` say why the run is not whole.
    pub fn finish(self, end: Nanos, reasons: Vec<Note>) -> Result<VariantResult> {
        self.note_deletes(end);
        let mut recorder = self.recorder.into_inner();
        recorder.tick(end, 0)?;
        drop(self.workers);
        recorder.finish(reasons)
    }

    /// Comes before anything else is noted at `now`, so that each delete keeps the proxy's stamp.
    fn note_deletes(&self, now: Nanos) {
        let mut seen = Vec::new();
        for (worker, links) in self.links.iter().enumerate() {
            let take = |link| self.testbed.proxy.take_deletes(link, self.origin_ns + now);
            seen.extend(links.iter().flat_map(take).filter_map(|delete| {
                let key = self.naming.lock_of(&delete.name)?;
                Some((delete.at_ns.checked_sub(self.origin_ns)?, Note::Deleted { worker, key }))
            }));
        }
        self.recorder.borrow_mut().witness(now, seen);
    }

    fn note_dropped(&self) {
        let count = self.generator.borrow_mut().as_mut().map_or(0, Generator::take_dropped);
        if count > 0 {
            self.note(Note::Dropped { count });
        }
    }

    fn dispatch(&self) {
        let mut generator = self.generator.borrow_mut();
        let Some(generator) = generator.as_mut().filter(|_| !self.stopped.get()) else { return };
        generator.dispatch(self.now());
        let load = &self.variant().load;
        if let Some(app) = &self.app {
            let given = (0..load.workers).flat_map(|worker| generator.take_outgoing(worker));
            return given.for_each(|(client, _)| app.clients[client as usize].notify_one());
        }
        for (worker, state) in self.workers.borrow().iter().enumerate() {
            let jobs = generator.take_outgoing(worker).into_iter().map(|(client, job)| {
                let due_ns = job.due.map_or(0, |due| self.origin_ns + due);
                JobRow(
                    client - load.clients_of(worker).start as u32,
                    job.key,
                    due_ns,
                    job.think,
                    job.hold,
                    load.depth,
                    job.work,
                )
            });
            let jobs: Vec<JobRow> = jobs.collect();
            if !jobs.is_empty() {
                state.send(&Order::Jobs { jobs });
            }
        }
    }
}
