//! A worker's side of the protocol: `hello`, `setup` and `ready`, and then orders until its input ends.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use lockstorm_system::BadInput;
use tokio::io::{AsyncBufReadExt, BufReader, Split};
use tokio::net::unix::pipe;
use tokio::sync::mpsc;

use crate::protocol::{self, Hello, JobRow, Order, Report, Setup};

const REPORT_PERIOD: Duration = Duration::from_millis(5);

/// One client's jobs. Bounded by the harness, which sends more only as it hears of attempts.
pub type Jobs = mpsc::UnboundedReceiver<JobRow>;

type Input = Split<BufReader<pipe::Receiver>>;

/// A worker's clients, once they run.
pub trait Clients {
    /// Reports the steps that they have taken since the last report.
    fn flush(&self);

    /// Only a driver whose `hello` says that it can cancel gets this order.
    fn cancel(&self) {}

    fn stop(&self);
}

/// Speaks the protocol on standard input and output, on this thread. `start` connects, and spawns a
/// local task for each client's jobs.
pub fn serve<C: Clients>(
    hello: Hello,
    start: impl AsyncFnOnce(Setup, Vec<Jobs>) -> Result<Rc<C>>,
) -> Result<()> {
    // Under a `LocalSet`, each turn from a client to a library's own task would cost system calls.
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build_local(Default::default())?.block_on(drive(hello, start))
}

pub fn send(report: &Report) {
    // If the harness is gone, so is the input, whose end stops the worker.
    let _ = io::stdout().write_all(&protocol::line(report));
}

async fn drive<C: Clients>(
    hello: Hello,
    start: impl AsyncFnOnce(Setup, Vec<Jobs>) -> Result<Rc<C>>,
) -> Result<()> {
    let input = pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?);
    let input = input.context("a worker takes its orders from the harness, through a pipe")?;
    let mut input = BufReader::with_capacity(1 << 16, input).split(b'\n');
    send(&Report::Hello(hello));
    let Some(line) = input.next_segment().await? else { return Ok(()) };
    let Order::Setup(setup) = Order::parse(&line)? else {
        bail!("the first order must be `setup`")
    };

    let (queues, jobs): (Vec<_>, _) = (0..setup.clients).map(|_| mpsc::unbounded_channel()).unzip();
    match start(*setup, jobs).await {
        Ok(clients) => {
            send(&Report::Ready { can: None });
            take_orders(input, &*clients, &queues).await
        }
        Err(error) => {
            send(&Report::Fatal {
                message: format!("{error:#}"),
                bad_input: error.is::<BadInput>(),
            });
            Ok(())
        }
    }
}

async fn take_orders(
    mut input: Input,
    clients: &impl Clients,
    queues: &[mpsc::UnboundedSender<JobRow>],
) -> Result<()> {
    let mut period = tokio::time::interval(REPORT_PERIOD);
    period.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        let line = tokio::select! {
            line = input.next_segment() => line?,
            _ = period.tick() => {
                clients.flush();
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
            Some(Order::Cancel) => clients.cancel(),
            Some(Order::Stop) => clients.stop(),
            Some(Order::Setup(_)) => bail!("`setup` came twice"),
        }
    }
}
