//! The clients of a [`Lock`]. For each job a client asks, holds and releases, and stamps each step.

use std::fmt::Write;
use std::pin::pin;
use std::rc::Rc;

use anyhow::Result;
use lockstorm_model::scenario::DriverName;
use lockstorm_model::schedule::Behaviour;
use lockstorm_system::clock;
use tokio::sync::watch;

use super::orders::{self, Clients, Jobs};
use super::{Answer, Lock, Released, Reporter, Request};
use crate::protocol::{Detail, JobRow, OnLossName, Setup, StepName};

/// Whether the run has stopped. Any change, to true or not, cancels the acquires in flight.
struct Stopping(bool);

/// What a worker's clients share.
struct Shared<L> {
    lock: L,
    setup: Setup,
    reporter: Reporter,
    stopping: watch::Sender<Stopping>,
}

struct Client<'a, L> {
    number: u32,
    lock: &'a L,
    setup: &'a Setup,
    reporter: &'a Reporter,
    stopping: watch::Receiver<Stopping>,
}

pub fn serve<L: Lock>(name: DriverName) -> Result<()> {
    orders::serve(L::hello(name), async |setup, jobs| {
        let reporter = Reporter::new(setup.live);
        let lock = L::connect(name, &setup, &reporter).await?;
        let stopping = watch::Sender::new(Stopping(false));
        let shared = Rc::new(Shared { lock, setup, reporter, stopping });
        for (number, jobs) in (0..).zip(jobs) {
            let (shared, stopping) = (Rc::clone(&shared), shared.stopping.subscribe());
            tokio::task::spawn_local(async move {
                let Shared { lock, setup, reporter, .. } = &*shared;
                Client { number, lock, setup, reporter, stopping }.work(jobs).await;
            });
        }
        Ok(shared)
    })
}

impl<L> Clients for Shared<L> {
    fn flush(&self) {
        self.reporter.flush();
    }

    fn cancel(&self) {
        self.stopping.send_modify(|_| {});
    }

    fn stop(&self) {
        self.stopping.send_replace(Stopping(true));
    }
}

impl<L: Lock> Client<'_, L> {
    async fn work(mut self, mut jobs: Jobs) {
        let mut name = self.setup.prefix.clone();
        while let Some(JobRow(client, key, due_ns, think_ns, hold_ns, depth, work)) =
            jobs.recv().await
        {
            if due_ns > 0 || think_ns > 0 {
                clock::sleep_until(due_ns.max(clock::now().saturating_add(think_ns))).await;
            }
            if self.stopping.borrow_and_update().0 {
                return;
            }
            name.truncate(self.setup.prefix.len());
            write!(name, "{key}").expect("a string takes any text");
            self.attempt(&Request { client, name: &name, depth, work }, hold_ns).await;
        }
    }

    async fn attempt(&mut self, request: &Request<'_>, hold_ns: u64) {
        self.step(StepName::Ask, Detail::None);
        let cancel = async { drop(self.stopping.changed().await) };
        let (name, detail) = match self.lock.acquire(request, cancel).await {
            Answer::Refused => (StepName::Refused, Detail::None),
            Answer::Cancelled => (StepName::Cancelled, Detail::None),
            Answer::Failed(message) => (StepName::Error, Detail::Text(message)),
            Answer::Acquired { held, .. } if self.stopping.borrow().0 => {
                self.lock.release(&Request { work: Behaviour::Finish, ..*request }, held).await;
                (StepName::Cancelled, Detail::None)
            }
            Answer::Acquired { held, token } => {
                let entered =
                    self.step(StepName::Enter, token.map_or(Detail::None, Detail::Number));
                let ending = self.hold(&held, request.work, entered.saturating_add(hold_ns)).await;
                // Stamp before sending the release: once Redis has it, the next grant is legitimate.
                self.step(ending, Detail::None);
                self.release(request, held, ending).await
            }
        };
        self.step(name, detail);
    }

    async fn hold(&self, held: &L::Held, work: Behaviour, until_ns: u64) -> StepName {
        let mut work = pin!(async {
            match work {
                Behaviour::Hang => {
                    drop(self.stopping.clone().wait_for(|stopping| stopping.0).await)
                }
                _ => clock::sleep_until(until_ns).await,
            }
        });
        tokio::select! {
            // After a pause both are ready, and the loss came first.
            biased;
            () = self.lock.lost(held) => self.step(StepName::Lost, Detail::None),
            () = &mut work => return StepName::Exit,
        };
        if self.setup.lock.on_loss == OnLossName::Abort {
            return StepName::Abort;
        }
        work.await;
        StepName::Exit
    }

    async fn release(
        &self,
        request: &Request<'_>,
        held: L::Held,
        ending: StepName,
    ) -> (StepName, Detail) {
        if request.work == Behaviour::Forget && ending == StepName::Exit {
            self.lock.forget(held);
            return (StepName::Kept, Detail::None);
        }
        match self.lock.release(request, held).await {
            Released::Clean => (StepName::Released, Detail::None),
            Released::NotOwner => (StepName::NotOwner, Detail::None),
            Released::Skipped => (StepName::Kept, Detail::None),
            Released::Failed(message) => (StepName::ReleaseError, Detail::Text(message)),
        }
    }

    fn step(&self, name: StepName, detail: Detail) -> u64 {
        self.reporter.step(self.number, name, detail)
    }
}
