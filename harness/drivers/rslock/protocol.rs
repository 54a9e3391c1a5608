//! Version 1 of lockstorm's driver protocol, with a task for each client.
//!
//! Nothing here knows the lock library. To test your own lock, edit lock.rs.

use std::collections::HashMap;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::unix::AsyncFd;
use tokio::runtime::Runtime;
use tokio::sync::{Notify, mpsc, watch};

const FLUSH_INTERVAL: Duration = Duration::from_millis(5);
const FOREVER: u64 = i64::MAX as u64;

pub trait Locks: Send + Sync + 'static {
    type Held: Send;

    /// `None` if the lock is busy. `cancel` drops this future.
    fn acquire(
        &self,
        attempt: &Arc<Attempt>,
    ) -> impl Future<Output = Result<Option<Self::Held>>> + Send;

    /// False if the lock was no longer this client's. Forgotten work drops `held` instead.
    fn release(&self, held: Self::Held) -> impl Future<Output = Result<bool>> + Send;

    fn token(_: &Self::Held) -> Option<u64> {
        None
    }
}

/// One call for a lock. Any task may report on its hold.
pub struct Attempt {
    pub name: String,
    pub client: usize,
    lost: Notify,
    worker: Arc<Worker>,
}

impl Attempt {
    pub fn lost(&self) {
        self.lost.notify_one();
    }

    /// `left` is how long the lease before this renewal had left.
    pub fn renewed(&self, left: Duration) {
        self.step("renewed", left.as_nanos());
    }

    /// Whether `stop` has come, so that an acquire can give up between commands.
    pub fn is_stopped(&self) -> bool {
        *self.worker.stopped.borrow()
    }

    fn step(&self, name: &str, detail: impl Serialize) -> u64 {
        let at = {
            let steps = &mut *self.worker.steps.lock().unwrap();
            let at = now();
            steps.push(b',');
            serde_json::to_writer(steps, &(self.client, name, at, detail)).unwrap();
            at
        };
        if self.worker.setup.live {
            self.worker.flush();
        }
        at
    }
}

#[derive(Deserialize)]
pub struct Setup {
    clients: usize,
    prefix: String,
    live: bool,
    pub redis: Server,
    pub lock: Settings,
}

#[derive(Deserialize)]
pub struct Server {
    pub topology: String,
    pub addresses: Vec<String>,
    pub address_map: HashMap<String, String>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub database: i64,
    pub tls: bool,
}

#[derive(Deserialize)]
pub struct Settings {
    /// `None`: as long as it takes. 0: one attempt.
    pub wait_ns: Option<u64>,
    pub expiry: String,
    pub ttl_ms: u64,
    on_loss: String,
    options: HashMap<String, Value>,
}

impl Settings {
    /// Reads an option, and blames the scenario if it is not what was `expected`.
    pub fn option<T: DeserializeOwned>(&self, option: &str, expected: &str) -> Option<T> {
        let value = self.options.get(option)?;
        Some(T::deserialize(value).unwrap_or_else(|_| bad_input(option, expected)))
    }
}

pub fn bad_input(option: &str, expected: &str) -> ! {
    fatal(&format!("{option} must be {expected}"), true)
}

fn fatal(message: &str, bad_input: bool) -> ! {
    println!("{}", json!({"type": "fatal", "message": message, "bad_input": bad_input}));
    std::process::exit(1)
}

fn now() -> u64 {
    let time = time::clock_gettime(time::ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[derive(Deserialize)]
struct Message {
    r#type: String,
    #[serde(default)]
    jobs: Vec<Job>,
}

#[derive(Deserialize)]
struct Job {
    client: usize,
    key: u64,
    due: u64,
    think: u64,
    hold: u64,
    depth: usize,
    work: String,
}

type Ending = (&'static str, Option<String>);

/// What the clients share.
struct Worker {
    setup: Setup,
    steps: Mutex<Vec<u8>>,
    stopped: watch::Sender<bool>,
}

impl Worker {
    fn flush(&self) {
        let mut output = std::io::stdout().lock();
        let (steps, at) = {
            let mut steps = self.steps.lock().unwrap();
            (steps.split_off(0), now())
        };
        let start = format!(r#"{{"type":"steps","now_ns":{at},"steps":["#);
        let line = [start.as_bytes(), steps.get(1..).unwrap_or_default(), b"]}\n"].concat();
        output.write_all(&line).expect("the harness reads until it closes the input");
    }
}

/// One owner, which runs its jobs in order.
struct Client<L> {
    worker: Arc<Worker>,
    locks: Arc<L>,
    cancelled: Arc<Notify>,
    /// Tokio's timers are good to a millisecond or so. This is finer.
    timer: AsyncFd<OwnedFd>,
}

impl<L: Locks> Client<L> {
    async fn run(self, mut jobs: mpsc::UnboundedReceiver<Job>) {
        while let Some(job) = jobs.recv().await {
            self.sleep(job.due.max(now() + job.think), true).await;
            let attempt = Arc::new(Attempt {
                name: format!("{}{}", self.worker.setup.prefix, job.key),
                client: job.client,
                lost: Notify::new(),
                worker: self.worker.clone(),
            });
            if attempt.is_stopped() {
                return;
            }
            let (name, detail) = self.attempt(&attempt, &job).await;
            attempt.step(name, detail);
        }
    }

    async fn attempt(&self, attempt: &Arc<Attempt>, job: &Job) -> Ending {
        let mut cancelled = std::pin::pin!(self.cancelled.notified());
        let mut grants = Vec::with_capacity(job.depth);
        attempt.step("ask", ());
        while grants.len() < job.depth {
            let ending = tokio::select! {
                biased;
                outcome = self.locks.acquire(attempt) => match outcome {
                    Ok(Some(held)) => {
                        grants.push(held);
                        continue;
                    }
                    Ok(None) if attempt.is_stopped() => ("cancelled", None),
                    Ok(None) => ("refused", None),
                    Err(error) => ("error", Some(format!("{error:#}"))),
                },
                () = &mut cancelled => ("cancelled", None),
            };
            self.release(grants).await;
            return ending;
        }
        if attempt.is_stopped() {
            self.release(grants).await;
            return ("cancelled", None);
        }
        let entered = attempt.step("enter", L::token(&grants[0]));
        let until = if job.work == "hang" { FOREVER } else { entered + job.hold };
        attempt.step(self.hold(attempt, until).await, ());
        if job.work == "forget" { ("kept", None) } else { self.release(grants).await }
    }

    /// Returns the step that ends it.
    async fn hold(&self, attempt: &Attempt, until: u64) -> &'static str {
        tokio::select! {
            biased;
            () = attempt.lost.notified() => attempt.step("lost", ()),
            () = self.sleep(until, until == FOREVER) => return "exit",
        };
        if self.worker.setup.lock.on_loss == "abort" {
            return "abort";
        }
        self.sleep(until, until == FOREVER).await;
        "exit"
    }

    async fn release(&self, grants: Vec<L::Held>) -> Ending {
        let mut ending = ("released", None);
        for held in grants.into_iter().rev() {
            match self.locks.release(held).await {
                Ok(true) => {}
                Ok(false) => ending = ("not_owner", None),
                Err(error) => ending = ("release_error", Some(format!("{error:#}"))),
            }
        }
        ending
    }

    async fn sleep(&self, until: u64, ends_at_stop: bool) {
        while now() < until {
            let it_value = Timespec::try_from(Duration::from_nanos(until)).unwrap();
            let expiry = Itimerspec { it_interval: Timespec::default(), it_value };
            time::timerfd_settime(&self.timer, TimerfdTimerFlags::ABSTIME, &expiry).unwrap();
            let mut stopped = self.worker.stopped.subscribe();
            tokio::select! {
                ready = self.timer.readable() => ready.unwrap().clear_ready(),
                _ = stopped.wait_for(|stopped| *stopped), if ends_at_stop => return,
            }
        }
    }
}

/// Speaks the protocol until the input ends.
pub fn serve<L: Locks>(
    mut hello: Value,
    connect: impl FnOnce(&Setup) -> Result<(Runtime, L)>,
) -> Result<()> {
    // A client that died alone would look like one that waits.
    std::panic::set_hook(Box::new(|panic| fatal(&panic.to_string(), false)));
    (hello["type"], hello["protocol"]) = (json!("hello"), json!(1));
    println!("{hello}");
    let mut input = std::io::stdin().lines();
    let Some(line) = input.next() else { return Ok(()) };
    let setup: Setup = serde_json::from_str(&line?)?;
    let (runtime, locks) =
        connect(&setup).unwrap_or_else(|error| fatal(&format!("{error:#}"), false));
    let _inside = runtime.enter();
    let (locks, stopped) = (Arc::new(locks), watch::Sender::new(false));
    let worker = Arc::new(Worker { setup, steps: Mutex::default(), stopped });
    let mut clients = Vec::new();
    for _ in 0..worker.setup.clients {
        let (sender, jobs) = mpsc::unbounded_channel();
        let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
        let timer = time::timerfd_create(TimerfdClockId::Monotonic, flags)?;
        // SAFETY: the `AsyncFd` owns the descriptor, and nothing replaces or closes it.
        let timer = unsafe { AsyncFd::register(timer) }?;
        let cancelled = Arc::new(Notify::new());
        clients.push((sender, cancelled.clone()));
        runtime.spawn(
            Client { worker: worker.clone(), locks: locks.clone(), cancelled, timer }.run(jobs),
        );
    }
    println!("{}", json!({"type": "ready"}));
    let flushed = worker.clone();
    std::thread::spawn(move || {
        loop {
            flushed.flush();
            std::thread::sleep(FLUSH_INTERVAL);
        }
    });
    for line in input {
        let message: Message = serde_json::from_str(&line?)?;
        match message.r#type.as_str() {
            // A client that has stopped takes no more.
            "jobs" => message.jobs.into_iter().for_each(|job| _ = clients[job.client].0.send(job)),
            "cancel" => clients.iter().for_each(|(_, cancelled)| cancelled.notify_waiters()),
            "stop" => _ = worker.stopped.send_replace(true),
            _ => {}
        }
    }
    std::process::exit(0)
}
