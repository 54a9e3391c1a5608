//! Brings a worker from its start to where it can take load: `hello`, `setup`, `ready`, and one
//! cycle on a scratch key, which warms its connections and shows its clock and its commands.

use std::time::Duration;

use anyhow::{Result, anyhow};
use lockstorm_drivers::protocol::{
    Detail, Hello, JobRow, Order, Report, Setup, StepName, StepRow, VERSION,
};
use lockstorm_model::scenario::{Driver, Operation};
use lockstorm_model::schedule::Behaviour;
use lockstorm_model::time::{nanos, show};
use lockstorm_proxy::Wire;
use lockstorm_system::{BadInput, clock, quote};

use super::key_search::{Affixes, KeySearch};
use super::worker::{Breakdown, Reports, Worker};
use super::{End, Testbed, compatibility};

/// For each step. Many JVMs that start at once on a busy machine need most of it.
const PATIENCE: Duration = Duration::from_secs(30);
/// Keeps the scratch cycle's acquire and release well apart on the wire.
const SCRATCH_HOLD: Duration = Duration::from_millis(1);

/// Long enough to look for its key meanwhile, even on a busy machine.
const SEARCHED_HOLD: Duration = Duration::from_millis(150);

/// A worker that is ready for jobs.
pub struct ReadyWorker {
    pub worker: Worker,
    pub reports: Reports,
    pub hello: Hello,
    /// How its library names a lock's key. None, if a held lock could not be found.
    pub affixes: Vec<Affixes>,
}

/// Why a handshake ended early.
enum Failure {
    Worker(Breakdown),
    Scenario(String),
}

impl From<Breakdown> for Failure {
    fn from(breakdown: Breakdown) -> Self {
        Self::Worker(breakdown)
    }
}

fn misbehaved(what: impl Into<String>) -> Failure {
    Breakdown::Misbehaved(what.into()).into()
}

struct Handshake<'a> {
    testbed: &'a Testbed,
    number: usize,
    worker: Worker,
    reports: Reports,
}

impl Testbed {
    /// Starts a worker. One that comes back after a crash skips the scratch cycle, which the faults
    /// in force would spoil.
    pub async fn start_worker(&self, number: usize, is_first_time: bool) -> Result<ReadyWorker> {
        let command = &self.commands[number % self.commands.len()];
        let log = self.log_of(&format!("worker-{number}"));
        let (worker, reports) = Worker::spawn(command, &log, &self.reaper)?;
        let mut handshake = Handshake { testbed: self, number, worker, reports };
        let outcome = handshake.run(is_first_time).await;
        let Handshake { worker, reports, .. } = handshake;
        match outcome {
            Ok((hello, affixes)) => Ok(ReadyWorker { worker, reports, hello, affixes }),
            Err(Failure::Scenario(message)) => Err(BadInput::error(quote::lines(&message))),
            Err(Failure::Worker(breakdown)) => {
                let driver = self.variant.lock.driver_of(number);
                let what = worker.explain(breakdown).await;
                // The worker saw only a reset, so its own words do not say why.
                let links = self.links.select(|caller, _| caller == End::Worker(number));
                let failure = links.iter().find_map(|link| self.proxy.failure(link));
                let why = failure.map(|failure| format!("\nIts link in the proxy: {failure}"));
                Err(anyhow!("Worker {number} ({driver}) {what}{}", why.unwrap_or_default()))
            }
        }
    }
}

impl Handshake<'_> {
    async fn run(&mut self, is_first_time: bool) -> Result<(Hello, Vec<Affixes>), Failure> {
        let variant = &self.testbed.variant;
        let Report::Hello(mut hello) = self.next("`hello`", PATIENCE).await? else {
            return Err(misbehaved("did not begin with `hello`"));
        };
        if hello.protocol != VERSION {
            return Err(misbehaved(format!(
                "speaks protocol {}, and this lockstorm speaks {VERSION}",
                hello.protocol
            )));
        }
        // Options can change what it can do, but it could not even connect to another topology.
        if let Some(complaint) = compatibility::other_topology(variant, &hello) {
            return Err(Failure::Scenario(complaint));
        }
        self.worker.send(&Order::Setup(Box::new(Setup {
            clients: variant.load.clients_of(self.number).len(),
            prefix: self.testbed.prefix.clone(),
            live: compatibility::needs_live_reports(variant),
            redis: self.testbed.redis_setup(self.number),
            lock: compatibility::lock_setup(variant, &hello),
        })));
        let Report::Ready { can } = self.next("`ready`", PATIENCE).await? else {
            return Err(misbehaved("did not answer `setup` with `ready`"));
        };
        hello.can = can.unwrap_or(hello.can);
        if let Some(incompatibility) = compatibility::incompatibility(variant, &hello) {
            return Err(Failure::Scenario(incompatibility));
        }
        let seen = if is_first_time { self.calibrate(&hello).await? } else { None };
        let affixes = seen.unwrap_or_else(|| vec![Affixes::declared(&hello)]);
        Ok((hello, affixes))
    }

    /// Runs the scratch cycle, and tells the worker's links how its operations look.
    /// Returns how the lock's key was named, if the servers were searched for it.
    async fn calibrate(&mut self, hello: &Hello) -> Result<Option<Vec<Affixes>>, Failure> {
        let (testbed, variant) = (self.testbed, &self.testbed.variant);
        let declared = hello.wire.clone().map(serde_json::from_value::<Wire>).transpose();
        let declared = declared.map_err(|error| {
            misbehaved(format!("declares a `wire` that is not valid ({error})"))
        })?;
        let watch_renewal = declared.is_none()
            && compatibility::operations(variant).any(|operation| operation == Operation::Renew);
        // The conformance suite holds the built-in drivers to the keys that they declare.
        let is_unknown = matches!(variant.lock.driver_of(self.number), Driver::Command(_));
        let ttl = variant.lock.expiry.ttl();
        let hold = match (watch_renewal, is_unknown) {
            (true, _) => ttl.mul_f64(0.9),
            (false, true) => (ttl / 4).clamp(SCRATCH_HOLD, SEARCHED_HOLD),
            (false, false) => SCRATCH_HOLD,
        };

        let own = End::Worker(self.number);
        let links = testbed.links.select(|from, to| from == own && matches!(to, End::Node(_)));
        let taps: Vec<_> = links.iter().map(|link| testbed.proxy.tap(link)).collect();
        let key = variant.load.keys + self.number as u64;
        let name = format!("{}{key}", testbed.prefix);
        let (mut search, lease_ends_ns) =
            (KeySearch::new(testbed, &name, hello), clock::now() + nanos(ttl));
        let (enter_ns, exit_ns) = tokio::select! {
            stamps = self.scratch_cycle(key, hold) => stamps?,
            never = search.run(), if is_unknown => match never {},
        };
        let mut seen: Vec<_> = taps.into_iter().flat_map(|tap| tap.finish()).collect();
        seen.sort_by_key(|command| command.at_ns);

        if variant.has_proxy()
            && seen.is_empty()
            && variant.lock.driver_of(self.number).abilities().takes_lock
        {
            return Err(misbehaved(
                "took a lock with no command passing its proxy, where no fault could reach it. \
                 Connect only to the addresses in `setup`",
            ));
        }
        let wire = declared.unwrap_or_else(|| Wire::learn(&seen, &name, enter_ns, exit_ns));
        if let Some(complaint) = compatibility::unknown_operation(variant, hello, &wire) {
            return Err(Failure::Scenario(complaint));
        }
        links.iter().for_each(|link| testbed.proxy.recognise(link, wire.clone()));
        Ok(is_unknown.then(|| search.found_within(enter_ns, exit_ns.min(lease_ends_ns))))
    }

    /// Returns the stamps of its `enter` and `exit`.
    async fn scratch_cycle(&mut self, key: u64, hold: Duration) -> Result<(u64, u64), Failure> {
        let sent_ns = clock::now();
        self.worker.send(&Order::Jobs {
            jobs: vec![JobRow(0, key, 0, 0, nanos(hold), 1, Behaviour::Finish)],
        });
        let deadline = tokio::time::Instant::now() + PATIENCE + hold;
        let (mut enter_ns, mut exit_ns) = (0, 0);
        loop {
            let patience = deadline.saturating_duration_since(tokio::time::Instant::now());
            let Report::Steps { steps, .. } =
                self.next("the steps of its first job", patience).await?
            else {
                return Err(misbehaved("sent something other than `steps` after `ready`"));
            };
            for StepRow(_, name, at_ns, detail) in steps {
                if !(sent_ns..=clock::now()).contains(&at_ns) {
                    return Err(misbehaved(format!(
                        "has another clock: a stamp is {} away from the harness's. Use CLOCK_MONOTONIC, in nanoseconds",
                        show(at_ns.abs_diff(sent_ns))
                    )));
                }
                match (name, detail) {
                    (StepName::Enter, _) => enter_ns = at_ns,
                    (StepName::Exit | StepName::Abort, _) => exit_ns = at_ns,
                    (StepName::Ask | StepName::Renewed | StepName::Lost, _) => {}
                    // A lease can be too short even for this cycle, and that is for the run to show.
                    (StepName::Released | StepName::NotOwner, _) => return Ok((enter_ns, exit_ns)),
                    (_, Detail::Text(error)) => {
                        let ttl = show(nanos(self.testbed.variant.lock.expiry.ttl()));
                        return Err(misbehaved(format!(
                            "could not take and release a scratch key with a ttl of {ttl}: {error}"
                        )));
                    }
                    (name, _) => {
                        return Err(misbehaved(format!(
                            "could not take and release a scratch key: {name:?}"
                        )));
                    }
                }
            }
        }
    }

    async fn next(&mut self, awaited: &str, patience: Duration) -> Result<Report, Failure> {
        let late = || misbehaved(format!("did not send {awaited} within {} s", PATIENCE.as_secs()));
        match tokio::time::timeout(patience, self.reports.next()).await.map_err(|_| late())?? {
            _ if patience.is_zero() => Err(late()),
            Report::Fatal { message, bad_input: true } => Err(Failure::Scenario(message)),
            Report::Fatal { message, .. } => Err(misbehaved(format!("gave up: {message}"))),
            report => Ok(report),
        }
    }
}
