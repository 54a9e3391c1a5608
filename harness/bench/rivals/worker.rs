//! As much of the driver protocol as a closed loop with no fault on a process needs, on one thread.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use lockstorm_drivers::protocol::{
    self, Detail, JobRow, Order, Report, Setup, StepName, StepRow, VERSION,
};
use lockstorm_system::clock;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::mpsc;

const REPORT_PERIOD: Duration = Duration::from_millis(5);

/// One client's side of a lock. It holds one key at a time.
pub trait Lock: Sized + 'static {
    const TOPOLOGIES: &[&str];
    const OPTIONS: &[&str];

    /// One for each client.
    async fn connect(setup: &Setup) -> Result<Vec<Self>>;

    /// It may come back without the lock even if it `may_wait`, and is then called again.
    async fn acquire(&mut self, key: u64, may_wait: bool) -> Result<bool>;

    /// Returns whether the lock was still this client's.
    async fn release(&mut self, key: u64) -> Result<bool>;
}

#[derive(Default)]
struct Worker {
    steps: RefCell<Vec<StepRow>>,
    is_stopped: Cell<bool>,
    may_wait: bool,
}

pub fn serve<L: Lock>(name: &str) -> Result<()> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build_local(Default::default())?.block_on(drive::<L>(name))
}

async fn drive<L: Lock>(name: &str) -> Result<()> {
    let input = pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?;
    let mut orders = BufReader::with_capacity(1 << 16, input).split(b'\n');
    send(&json!({
        "type": "hello", "protocol": VERSION, "driver": name, "version": "1",
        "topologies": L::TOPOLOGIES, "options": L::OPTIONS,
    }))?;
    let Some(line) = orders.next_segment().await? else { return Ok(()) };
    let Order::Setup(setup) = Order::parse(&line)? else { bail!("`setup` must come first") };
    if setup.live || setup.lock.wait_ns.is_some_and(|wait_ns| wait_ns > 0) {
        bail!("this driver takes no fault on a process, and no `wait`");
    }
    let worker = Rc::new(Worker { may_wait: setup.lock.wait_ns.is_none(), ..Worker::default() });
    let start = |lock| {
        let (queue, jobs) = mpsc::unbounded_channel();
        tokio::task::spawn_local(Rc::clone(&worker).work::<L>(lock, jobs));
        queue
    };
    let queues = Vec::from_iter(L::connect(&setup).await?.into_iter().map(start));
    send(&Report::Ready { can: None })?;

    let mut period = tokio::time::interval(REPORT_PERIOD);
    period.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        let line = tokio::select! {
            line = orders.next_segment() => line?,
            _ = period.tick() => {
                send(&Report::Steps { now_ns: clock::now(), steps: worker.steps.take() })?;
                continue;
            }
        };
        match line.as_deref().map(Order::parse).transpose()? {
            None => return Ok(()),
            Some(Order::Jobs { jobs }) => {
                for job in jobs {
                    // A client that has stopped takes no more.
                    let _ = queues.get(job.0 as usize).context("a job names no client")?.send(job);
                }
            }
            Some(Order::Stop) => worker.is_stopped.set(true),
            Some(_) => bail!("this driver takes only `jobs` and `stop`"),
        }
    }
}

fn send(message: &impl serde::Serialize) -> io::Result<()> {
    io::stdout().write_all(&protocol::line(message))
}

impl Worker {
    async fn work<L: Lock>(self: Rc<Self>, mut lock: L, mut jobs: mpsc::UnboundedReceiver<JobRow>) {
        while let Some(JobRow(client, key, _, _, hold_ns, ..)) = jobs.recv().await
            && !self.is_stopped.get()
        {
            self.step(client, StepName::Ask, Detail::None);
            let (name, detail) = match self.acquire(&mut lock, key).await {
                Ok(StepName::Enter) => self.hold(&mut lock, client, key, hold_ns).await,
                Ok(ending) => (ending, Detail::None),
                Err(error) => (StepName::Error, Detail::Text(error.to_string())),
            };
            self.step(client, name, detail);
        }
    }

    async fn acquire(&self, lock: &mut impl Lock, key: u64) -> Result<StepName> {
        loop {
            match (lock.acquire(key, self.may_wait).await?, self.is_stopped.get()) {
                (true, false) => return Ok(StepName::Enter),
                (true, true) => return lock.release(key).await.map(|_| StepName::Cancelled),
                (false, _) if !self.may_wait => return Ok(StepName::Refused),
                (false, true) => return Ok(StepName::Cancelled),
                (false, false) => {}
            }
        }
    }

    async fn hold(
        &self,
        lock: &mut impl Lock,
        client: u32,
        key: u64,
        hold_ns: u64,
    ) -> (StepName, Detail) {
        clock::sleep_until(self.step(client, StepName::Enter, Detail::None) + hold_ns).await;
        self.step(client, StepName::Exit, Detail::None);
        match lock.release(key).await {
            Ok(true) => (StepName::Released, Detail::None),
            Ok(false) => (StepName::NotOwner, Detail::None),
            Err(error) => (StepName::ReleaseError, Detail::Text(error.to_string())),
        }
    }

    fn step(&self, client: u32, name: StepName, detail: Detail) -> u64 {
        let at = clock::now();
        self.steps.borrow_mut().push(StepRow(client, name, at, detail));
        at
    }
}
