//! Remote write: one thread samples the running variants, and another delivers the samples in order.
//!
//! A variant is also sampled before it starts and after it ends, so the receiver gets its zeros and
//! its totals however short it is. Nothing that goes wrong here changes the verdict.

mod receiver;
mod wire;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, Once, Weak, mpsc};
use std::thread;
use std::time::Duration;

pub use receiver::Receiver;
use tokio::sync::oneshot;
use wire::Content;

use super::export::{Export, Exports};
use super::say;

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
/// Failures that pass before the backoff has grown beyond this are not worth a warning.
const QUIET_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
/// Stale markers are stamped this much after the final values, so that a rule that is evaluated once
/// a minute, as by default, sees those.
const STALE_AFTER_MS: i64 = 60_000;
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
        self.queue().push(series, Content::Values);
    }

    /// Queues the final values and the end of every series. Returns how many batches there were.
    fn close(&self, series: &Exports) -> u64 {
        let mut queue = self.queue();
        for content in [Content::Values, Content::StaleMarkers] {
            series.iter().for_each(|series| queue.push(&**series, content));
        }
        queue.post = None;
        queue.batches
    }

    /// It is held while sampling, as a receiver refuses samples whose timestamps do not rise.
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().expect("sampling does not panic")
    }
}

impl Queue {
    fn push(&mut self, series: &dyn Export, content: Content) {
        let Some(post) = &self.post else { return };
        self.latest_ms = jiff::Timestamp::now().as_millisecond().max(self.latest_ms + 1);
        let delay_ms = if content == Content::Values { 0 } else { STALE_AFTER_MS };
        // A batch that does not fit is counted all the same, and so reported as lost.
        let _ = post.try_send(wire::encode(&series.gather(), content, self.latest_ms + delay_ms));
        self.batches += 1;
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
        let batches = self.outbox.close(&self.series);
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

/// A batch is tried until the receiver takes it or refuses it for good, so an outage loses only
/// what the queue cannot hold.
fn deliver(receiver: &Receiver, batches: mpsc::Receiver<Vec<u8>>, delivered: &AtomicU64) {
    let warning = Once::new();
    for batch in batches {
        let mut backoff = FIRST_BACKOFF;
        loop {
            let Err(failure) = receiver.send(&batch) else {
                delivered.fetch_add(1, Relaxed);
                break;
            };
            if !failure.may_pass || backoff > QUIET_BACKOFF {
                let reason = &failure.reason;
                warning.call_once(|| {
                    say(&format!("warning: cannot write metrics to {receiver}: {reason}"))
                });
            }
            if !failure.may_pass {
                break;
            }
            thread::sleep(
                failure.retry_after.unwrap_or_default().clamp(backoff, LONGEST_RETRY_AFTER),
            );
            backoff = LONGEST_BACKOFF.min(2 * backoff);
        }
    }
}
