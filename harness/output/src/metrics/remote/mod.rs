//! Remote write: one thread samples the running variants, and another delivers the samples in order.
//!
//! A variant is also sampled before it starts and after it ends, so the receiver gets its zeros and
//! its totals however short it is. Nothing that goes wrong here changes the verdict.

mod receiver;
mod wire;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::thread;
use std::time::Duration;

pub use receiver::Receiver;
use tokio::sync::oneshot;

use super::export::{Export, Exports};
use super::say;

const RETRY_DELAYS_MS: [u64; 4] = [100, 200, 400, 800];
/// How long the end of a run waits for a receiver that takes nothing.
const FLUSH_PATIENCE: Duration = Duration::from_secs(10);

/// How often series are sampled, and how many batches may wait for the receiver.
#[derive(Clone, Copy)]
pub struct Pace {
    period: Duration,
    queue_batches: usize,
}

impl Pace {
    /// A batch is one sample of each series of one variant: about 4 KB.
    pub const RUN: Self = Self { period: Duration::from_millis(500), queue_batches: 8192 };
    /// A watch may last for days, and its batch grows with its families to about 100 KB.
    pub const WATCH: Self = Self { period: Duration::from_secs(2), queue_batches: 128 };
}

pub struct Remote {
    receiver_name: String,
    series: Exports,
    outbox: Arc<Outbox>,
    delivered: Arc<AtomicU64>,
    emptied: oneshot::Receiver<()>,
}

pub struct Outbox(Mutex<Queue>);

struct Queue {
    /// Absent once the run has ended.
    post: Option<mpsc::SyncSender<Vec<u8>>>,
    latest_ms: i64,
    batches: u64,
}

impl Outbox {
    /// Queues the variant's values as they are now. It never waits for the receiver.
    pub fn sample(&self, series: &dyn Export) {
        // Held throughout, as a receiver refuses samples whose timestamps do not rise.
        let mut queue = self.0.lock().expect("sampling does not panic");
        let at_ms = jiff::Timestamp::now().as_millisecond().max(queue.latest_ms + 1);
        let Some(post) = &queue.post else { return };
        // A batch that does not fit is counted all the same, and so reported as lost.
        let _ = post.try_send(wire::encode(&series.gather(), at_ms));
        queue.latest_ms = at_ms;
        queue.batches += 1;
    }

    /// Returns how many batches there were.
    fn close(&self) -> u64 {
        let mut queue = self.0.lock().expect("sampling does not panic");
        queue.post = None;
        queue.batches
    }
}

impl Remote {
    pub fn start(receiver: Receiver, series: Exports, pace: Pace) -> Self {
        let (post, batches) = mpsc::sync_channel(pace.queue_batches);
        let (note_empty, emptied) = oneshot::channel();
        let queue = Queue { post: Some(post), latest_ms: 0, batches: 0 };
        let remote = Self {
            receiver_name: receiver.to_string(),
            series: series.clone(),
            outbox: Arc::new(Outbox(Mutex::new(queue))),
            delivered: Arc::default(),
            emptied,
        };
        let (outbox, delivered) = (Arc::downgrade(&remote.outbox), remote.delivered.clone());
        thread::spawn(move || sample_while_open(&outbox, &series, pace.period));
        thread::spawn(move || {
            deliver(&receiver, batches, &delivered);
            let _ = note_empty.send(());
        });
        remote
    }

    pub fn outbox(&self) -> Arc<Outbox> {
        self.outbox.clone()
    }

    /// Sends the final values, and says so if anything did not arrive.
    pub async fn close(mut self, impatience: impl Future<Output = ()>) {
        self.series.iter().for_each(|series| self.outbox.sample(&**series));
        let batches = self.outbox.close();
        tokio::select! {
            () = self.flushed() => {}
            () = impatience => {}
        }
        let lost = batches - self.delivered.load(Relaxed);
        if lost > 0 {
            say(&format!(
                "warning: {lost} of {batches} batches of metrics did not reach {}. \
                 The verdict and the saved run are not affected.",
                self.receiver_name
            ));
        }
    }

    /// A slow receiver gets as long as it needs, which the queue's length bounds.
    async fn flushed(&mut self) {
        loop {
            let before = self.delivered.load(Relaxed);
            let is_empty = tokio::time::timeout(FLUSH_PATIENCE, &mut self.emptied).await.is_ok();
            if is_empty || self.delivered.load(Relaxed) == before {
                return;
            }
        }
    }
}

fn sample_while_open(outbox: &Weak<Outbox>, series: &Exports, period: Duration) {
    while let Some(outbox) = outbox.upgrade() {
        let running = series.iter().filter(|series| series.is_running());
        running.for_each(|series| outbox.sample(&**series));
        thread::sleep(period);
    }
}

fn deliver(receiver: &Receiver, batches: mpsc::Receiver<Vec<u8>>, delivered: &AtomicU64) {
    let (mut is_down, mut has_warned) = (false, false);
    for batch in batches {
        let mut sent = receiver.send(&batch);
        // While it is down each batch has one try, so that the newest are not stuck behind the rest.
        for delay_ms in RETRY_DELAYS_MS {
            if is_down || !sent.as_ref().is_err_and(|failure| failure.may_pass) {
                break;
            }
            thread::sleep(Duration::from_millis(delay_ms));
            sent = receiver.send(&batch);
        }
        is_down = sent.is_err();
        delivered.fetch_add(sent.is_ok().into(), Relaxed);
        if let (Err(failure), false) = (sent, has_warned) {
            has_warned = true;
            say(&format!("warning: cannot write metrics to {receiver}: {}", failure.reason));
        }
    }
}
