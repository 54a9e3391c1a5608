//! Clients that do no more than a closed loop with no fault on a process needs.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::{Result, bail};
use lockstorm_drivers::protocol::{Detail, JobRow, Report, Setup, StepName, StepRow};
use lockstorm_drivers::worker::hello;
use lockstorm_drivers::worker::orders::{self, Clients, Jobs};
use lockstorm_system::clock;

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
    orders::serve(hello(name, &[], L::TOPOLOGIES, L::OPTIONS), async |setup, jobs| {
        if setup.live || setup.lock.wait_ns.is_some_and(|wait_ns| wait_ns > 0) {
            bail!("this driver takes no fault on a process, and no `wait`");
        }
        let worker =
            Rc::new(Worker { may_wait: setup.lock.wait_ns.is_none(), ..Worker::default() });
        for (lock, jobs) in L::connect(&setup).await?.into_iter().zip(jobs) {
            tokio::task::spawn_local(Rc::clone(&worker).work(lock, jobs));
        }
        Ok(worker)
    })
}

impl Clients for Worker {
    fn flush(&self) {
        orders::send(&Report::Steps { now_ns: clock::now(), steps: self.steps.take() });
    }

    fn stop(&self) {
        self.is_stopped.set(true);
    }
}

impl Worker {
    async fn work<L: Lock>(self: Rc<Self>, mut lock: L, mut jobs: Jobs) {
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
