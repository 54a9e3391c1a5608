//! The driver side of the protocol, for locks written in Rust: `lockstorm worker NAME`.

mod client;
mod native;
mod none;
mod reporter;
mod setnx;

use std::io;
use std::os::fd::AsFd;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use client::{Client, Stopping};
use lockstorm_model::scenario::DriverName;
use lockstorm_model::schedule::Behaviour;
use lockstorm_system::BadInput;
use reporter::Reporter;
use tokio::io::{AsyncBufReadExt, BufReader, Split};
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, watch};

use crate::protocol::{Capability, Hello, LockSetup, Order, Report, Setup, VERSION};

const REPORT_PERIOD: Duration = Duration::from_millis(5);

/// A driver that this binary runs itself, and what it can tell before it is started.
pub struct Worker {
    pub hello: fn(DriverName) -> Hello,
    /// Refuses the settings that the driver would refuse in its `setup`.
    pub vet: fn(&LockSetup) -> Result<()>,
    /// Speaks the protocol on standard input and output.
    pub serve: fn(DriverName) -> Result<()>,
}

pub(crate) const NATIVE: Worker = Worker::of::<native::Native>();
pub(crate) const NO_LOCK: Worker = Worker::of::<none::NoLock>();
pub(crate) const SETNX: Worker = Worker::of::<setnx::SetNx>();

impl Worker {
    const fn of<L: Lock>() -> Self {
        Self { hello: L::hello, vet: L::vet, serve: serve::<L> }
    }
}

fn serve<L: Lock>(name: DriverName) -> Result<()> {
    // Under a `LocalSet`, each turn from a client to a library's own task would cost system calls.
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build_local(Default::default())?.block_on(drive::<L>(name))
}

/// A lock under test. The stamps, the hold and the reports are the same for all.
trait Lock: Sized + 'static {
    type Held;

    fn hello(name: DriverName) -> Hello;

    /// Reads the settings as `connect` does, with no server.
    fn vet(_lock: &LockSetup) -> Result<()> {
        Ok(())
    }

    async fn connect(name: DriverName, setup: &Setup, reporter: &Reporter) -> Result<Self>;

    /// When `cancel` resolves, it gives up as soon as it can without leaving a grant behind.
    async fn acquire(
        &self,
        request: &Request<'_>,
        cancel: impl Future<Output = ()>,
    ) -> Answer<Self::Held>;

    /// Resolves if the library says that the lock is gone.
    async fn lost(&self, _held: &Self::Held) {
        std::future::pending().await
    }

    async fn release(&self, request: &Request<'_>, held: Self::Held) -> Released;

    /// Lets go of the handle without releasing.
    fn forget(&self, held: Self::Held) {
        std::mem::forget(held);
    }
}

struct Request<'a> {
    client: u32,
    name: &'a str,
    depth: u32,
    work: Behaviour,
}

enum Answer<Held> {
    Acquired { held: Held, token: Option<u64> },
    Refused,
    Cancelled,
    Failed(String),
}

enum Released {
    Clean,
    NotOwner,
    /// The calling code never got as far as its release.
    Skipped,
    Failed(String),
}

/// The `hello` of a driver that is part of this binary.
fn hello(name: DriverName, can: &[Capability], topologies: &[&str], options: &[&str]) -> Hello {
    let owned = |words: &[&str]| words.iter().map(ToString::to_string).collect();
    Hello {
        protocol: VERSION,
        driver: name.to_string(),
        version: env!("CARGO_PKG_VERSION").into(),
        can: can.iter().copied().collect(),
        topologies: owned(topologies),
        options: owned(options),
        key_prefix: String::new(),
        wire: None,
    }
}

type Orders = Split<BufReader<pipe::Receiver>>;

async fn drive<L: Lock>(name: DriverName) -> Result<()> {
    let input = pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?);
    let input = input.context("a worker takes its orders from the harness, through a pipe")?;
    let mut orders = BufReader::with_capacity(1 << 16, input).split(b'\n');
    reporter::send(&Report::Hello(L::hello(name)));
    let Some(line) = orders.next_segment().await? else { return Ok(()) };
    let Order::Setup(setup) = Order::parse(&line)? else {
        bail!("the first order must be `setup`")
    };

    let reporter = Reporter::new(setup.live);
    match L::connect(name, &setup, &reporter).await {
        Ok(lock) => {
            reporter::send(&Report::Ready { can: None });
            obey(lock, *setup, reporter, orders).await
        }
        Err(error) => {
            reporter::send(&Report::Fatal {
                message: format!("{error:#}"),
                bad_input: error.is::<BadInput>(),
            });
            Ok(())
        }
    }
}

async fn obey<L: Lock>(
    lock: L,
    setup: Setup,
    reporter: Reporter,
    mut orders: Orders,
) -> Result<()> {
    let (stopping, watched) = watch::channel(Stopping(false));
    let clients = setup.clients as u32;
    let shared = Rc::new((lock, setup, reporter.clone()));
    let start = |number: u32| {
        // Bounded by the harness, which sends more only as it hears of attempts.
        let (queue, jobs) = mpsc::unbounded_channel();
        let (shared, stopping) = (Rc::clone(&shared), watched.clone());
        tokio::task::spawn_local(async move {
            let (lock, setup, reporter) = &*shared;
            Client { number, lock, setup, reporter, stopping }.work(jobs).await;
        });
        queue
    };
    let queues: Vec<_> = (0..clients).map(start).collect();

    let mut period = tokio::time::interval(REPORT_PERIOD);
    period.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        let line = tokio::select! {
            line = orders.next_segment() => line?,
            _ = period.tick() => {
                reporter.flush();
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
            Some(Order::Cancel) => stopping.send_modify(|_| {}),
            Some(Order::Stop) => stopping.send_modify(|stopping| stopping.0 = true),
            Some(Order::Setup(_)) => bail!("`setup` came twice"),
        }
    }
}
