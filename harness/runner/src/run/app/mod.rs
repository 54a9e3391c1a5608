//! The part of a run that only an app has.
//!
//! The `feed` brings each server's traffic, in which the `reading` finds locks. From those, `holders` knows
//! whom a fault can aim at, and `operations` which commands. `jobs` gives the instances their load, and the
//! `ending` drains, stops and verifies.

mod ending;
mod feed;
mod holders;
mod jobs;
mod operations;
mod reading;

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::future::pending;
use std::time::SystemTime;

use anyhow::Result;
use feed::Feed;
use holders::Holders;
use lockstorm_model::history::{JobId, LockEvent, Note};
use lockstorm_model::scenario::Operation;
use lockstorm_model::time::nanos;
use lockstorm_system::clock;
use lockstorm_testbed::{End, Instance, Testbed};
use operations::Operations;
use reading::Reading;
use tokio::sync::Notify;

use super::Run;

/// An app whose instances are ready for load.
pub struct ReadyApp {
    feed: Feed,
    instances: Vec<Instance>,
    primaries: Vec<usize>,
}

pub struct AppState {
    feed: tokio::sync::Mutex<Feed>,
    reading: RefCell<Reading>,
    pub holders: RefCell<Holders>,
    operations: RefCell<Operations>,
    /// Tells each client that it has a job, or that the load has stopped.
    pub clients: Vec<Notify>,
    next_job: Cell<JobId>,
    /// The jobs that have not ended, and the deliveries that have had no answer.
    unanswered: Cell<usize>,
}

impl ReadyApp {
    pub async fn start(testbed: &Testbed) -> Result<Self> {
        let primaries = testbed.replica_sets().await?.iter().map(|set| set.primary).collect();
        let feed = Feed::start(testbed).await?;
        testbed.run_before().await?;
        Ok(Self { feed, instances: testbed.start_instances().await?, primaries })
    }

    /// `origin_ns` is the clock's reading at the history's stamp 0.
    pub(super) fn into_parts(
        self,
        testbed: &Testbed,
        origin_ns: u64,
    ) -> Result<(AppState, Vec<Instance>)> {
        let origin_unix_ns = nanos(SystemTime::UNIX_EPOCH.elapsed()?) - (clock::now() - origin_ns);
        let state = AppState {
            feed: self.feed.into(),
            reading: RefCell::new(Reading::new(&testbed.variant, &self.primaries, origin_unix_ns)),
            holders: RefCell::default(),
            operations: RefCell::default(),
            clients: (0..testbed.variant.load.total_clients()).map(|_| Notify::new()).collect(),
            next_job: Cell::new(0),
            unanswered: Cell::new(0),
        };
        Ok((state, self.instances))
    }
}

impl Run<'_> {
    /// Reads an app's traffic and sends its jobs. For drivers it does nothing.
    pub async fn serve_app(&self) -> Infallible {
        let Some(app) = &self.app else { return pending().await };
        tokio::join!(self.read_traffic(app), self.send_jobs(app)).0
    }

    /// Whether a fault can be aimed at this operation yet. A driver's are known before the load.
    pub fn knows(&self, operation: Operation) -> bool {
        self.app.as_ref().is_none_or(|app| app.operations.borrow().wire().knows(operation))
    }

    /// What was known of a server's keys no longer holds.
    pub fn forget_keys(&self, node: usize, reason: &str) {
        let Some(app) = &self.app else { return };
        app.reading.borrow_mut().interrupt(node, reason, self.now());
        self.note_sightings(app);
    }

    /// Ends the holds that are still open. Later traffic is ignored.
    pub fn end_traffic(&self) {
        let Some(app) = &self.app else { return };
        app.reading.borrow_mut().finish(self.now());
        self.note_sightings(app);
    }

    async fn read_traffic(&self, app: &AppState) -> Infallible {
        let (mut feed, nodes) = (app.feed.lock().await, &self.testbed.nodes);
        loop {
            let (lines, now) = (feed.next().await, self.now());
            let mut reading = app.reading.borrow_mut();
            for (node, server) in nodes.iter().enumerate() {
                reading.follow_clock(
                    node,
                    server.clock.get().map_or(0, |clock| clock.offset_ms()),
                    now,
                );
            }
            lines.into_iter().for_each(|(node, line)| reading.take(node, line));
            reading.read(|node| nodes[node].is_awake(), now);
            drop(reading);
            self.note_sightings(app);
        }
    }

    fn note_sightings(&self, app: &AppState) {
        let sightings = app.reading.borrow_mut().sightings();
        for sighting in sightings {
            if let Note::Lock { when, event } = &sighting.note {
                let sender = sighting.request.as_ref().map(|request| request.worker);
                app.holders.borrow_mut().take(*when, event, sender);
                if let LockEvent::Granted { lock, .. } = event {
                    self.testbed.app_key.replace(Some(lock.key.to_string()));
                }
                let mut operations = app.operations.borrow_mut();
                if sighting.request.is_some_and(|request| operations.learn(event, &request)) {
                    let links = self.testbed.links.select(|caller, _| {
                        matches!(caller, End::Worker(worker) if self.testbed.workers().contains(&worker))
                    });
                    links.iter().for_each(|link| {
                        self.testbed.proxy.recognise(link, operations.wire().clone())
                    });
                }
            }
            self.note(sighting.note);
        }
    }
}
