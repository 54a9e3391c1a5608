//! The machine's monotonic clock, and sleeps that are good to tens of microseconds.
//!
//! tokio's timer rounds up to whole milliseconds, which would turn a hold of 200 µs into one of 1 ms.
//! Here the sleepers of a runtime share one `timerfd`, which is set for the earliest of them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::task::{Poll, Waker};
use std::time::Duration;

pub use lockstorm_model::time::nanos;
use rustix::time::{
    ClockId, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, clock_gettime,
    timerfd_create, timerfd_settime,
};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::runtime::{Handle, Id};

const NANOS_PER_SECOND: u64 = 1_000_000_000;
/// A core that has been idle for longer than this takes tens of microseconds to wake.
const LONG_SLEEP_NS: u64 = 1_000_000;
/// So the alarm rings this much before the end of a long sleep, and is set again for the rest. Nothing
/// spins: the cost is at most a thousand more wake-ups a second.
const LAST_STRETCH_NS: u64 = 150_000;

/// Nanoseconds of `CLOCK_MONOTONIC`, which every process on the machine shares.
pub fn now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * NANOS_PER_SECOND + time.tv_nsec as u64
}

/// Gives this thread's runtime its timer now, so that no later sleep needs a free file descriptor.
pub fn prepare() -> std::io::Result<()> {
    Timer::current().map(drop)
}

/// Sleeps for `duration`, counted from the first poll.
pub async fn sleep(duration: Duration) {
    sleep_until(now().saturating_add(nanos(duration))).await;
}

/// Sleeps until [`now`] reads `deadline_ns`. If it already does, this does not yield. Cancel-safe.
///
/// # Panics
/// Outside a tokio runtime with I/O enabled, or when it has no timer yet and no file descriptor is free.
pub async fn sleep_until(deadline_ns: u64) {
    let mut sleeper: Option<Sleeper> = None;
    poll_fn(|context| {
        if now() >= deadline_ns {
            return Poll::Ready(());
        }
        sleeper.get_or_insert_with(|| Sleeper::new(deadline_ns)).wait(context.waker());
        Poll::Pending
    })
    .await;
}

/// A deadline, and a serial number that tells equal deadlines apart.
type Place = (u64, u64);

/// One sleep's place in the queue, given up on drop.
struct Sleeper {
    timer: Arc<Timer>,
    place: Place,
}

impl Sleeper {
    fn new(deadline_ns: u64) -> Self {
        let timer = Timer::current().expect("cannot create a timer: raise `ulimit -n`");
        let mut queue = timer.queue();
        queue.serial += 1;
        let place = (deadline_ns, queue.serial);
        drop(queue);
        Self { timer, place }
    }

    fn wait(&self, waker: &Waker) {
        let mut queue = self.timer.queue();
        queue.sleepers.insert(self.place, waker.clone());
        self.timer.ring_by(&mut queue, self.place.0);
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        // The alarm stays set: ringing once for nobody is cheaper than a system call for each cancel.
        self.timer.queue().sleepers.remove(&self.place);
    }
}

struct Timer {
    alarm: AsyncFd<OwnedFd>,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    sleepers: BTreeMap<Place, Waker>,
    serial: u64,
    alarm_ns: Option<u64>,
}

thread_local! {
    /// Weak, because a timer belongs to its runtime's task and must end with it.
    static TIMER: RefCell<Option<(Id, Weak<Timer>)>> = const { RefCell::new(None) };
}

impl Timer {
    fn current() -> std::io::Result<Arc<Self>> {
        let runtime = Handle::current().id();
        TIMER.with_borrow_mut(|slot| {
            let known = slot.as_ref().filter(|(owner, _)| *owner == runtime);
            if let Some(timer) = known.and_then(|(_, timer)| timer.upgrade()) {
                return Ok(timer);
            }
            let timer = Arc::new(Self::new()?);
            *slot = Some((runtime, Arc::downgrade(&timer)));
            tokio::spawn(Arc::clone(&timer).run());
            Ok(timer)
        })
    }

    fn new() -> std::io::Result<Self> {
        let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
        let alarm = timerfd_create(TimerfdClockId::Monotonic, flags)?;
        #[allow(unsafe_code)]
        // SAFETY: the `AsyncFd` owns the descriptor, and nothing replaces or closes it.
        let alarm = unsafe { AsyncFd::register_with_interest(alarm, Interest::READABLE) }?;
        Ok(Self { alarm, queue: Mutex::default() })
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        crate::locked(&self.queue)
    }

    async fn run(self: Arc<Self>) {
        // Readiness is edge-triggered and every expiry is an edge, so the descriptor is never read.
        while let Ok(mut rang) = self.alarm.readable().await {
            rang.clear_ready();
            self.wake_those_due();
        }
    }

    fn wake_those_due(&self) {
        let mut queue = self.queue();
        queue.alarm_ns = None;
        let now_ns = now();
        while let Some(first) = queue.sleepers.first_entry() {
            let (deadline_ns, _) = *first.key();
            if deadline_ns > now_ns {
                return self.ring_by(&mut queue, deadline_ns);
            }
            first.remove().wake();
        }
    }

    fn ring_by(&self, queue: &mut Queue, deadline_ns: u64) {
        if queue.alarm_ns.is_some_and(|alarm_ns| alarm_ns <= deadline_ns) {
            return;
        }
        let alarm_ns = alarm_for(deadline_ns, now());
        queue.alarm_ns = Some(alarm_ns);
        let once = Itimerspec {
            it_interval: Timespec::default(),
            it_value: Timespec {
                tv_sec: (alarm_ns / NANOS_PER_SECOND) as _,
                tv_nsec: (alarm_ns % NANOS_PER_SECOND) as _,
            },
        };
        timerfd_settime(self.alarm.get_ref(), TimerfdTimerFlags::ABSTIME, &once)
            .expect("the descriptor is a timer and the time is in range");
    }
}

fn alarm_for(deadline_ns: u64, now_ns: u64) -> u64 {
    let is_long = deadline_ns.saturating_sub(now_ns) > LONG_SLEEP_NS + LAST_STRETCH_NS;
    if is_long { deadline_ns - LAST_STRETCH_NS } else { deadline_ns }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    /// Whether the alarm ends a short sleep. The timeout is asked first, since any poll ends one that is due.
    async fn alarm_rings() -> bool {
        tokio::select! {
            biased;
            () = tokio::time::sleep(Duration::from_secs(20)) => false,
            () = sleep(Duration::from_millis(30)) => true,
        }
    }

    #[test]
    fn a_deadline_that_has_passed_needs_no_runtime() {
        assert!(sleep_until(now()).now_or_never().is_some());
    }

    #[test]
    fn only_a_long_sleep_rings_early_and_only_once() {
        assert_eq!(alarm_for(LONG_SLEEP_NS, 0), LONG_SLEEP_NS);
        let deadline_ns = 10 * LONG_SLEEP_NS;
        let early_ns = alarm_for(deadline_ns, 0);
        assert!(early_ns < deadline_ns);
        assert_eq!(alarm_for(deadline_ns, early_ns), deadline_ns);
    }

    #[tokio::test]
    async fn ten_thousand_sleepers_all_wake_and_none_early() {
        let start_ns = now();
        let sleepers: Vec<_> = (0..10_000)
            .map(|index| start_ns + index * 7_919 % 5_000 * 20_000)
            .map(|deadline_ns| {
                tokio::spawn(sleep_until(deadline_ns).map(move |()| now() >= deadline_ns))
            })
            .collect();
        for sleeper in sleepers {
            assert!(sleeper.await.unwrap());
        }
    }

    #[tokio::test]
    async fn an_earlier_sleep_overtakes_a_later_one_and_a_cancelled_one_leaves_nothing() {
        tokio::select! {
            biased;
            () = sleep(Duration::MAX) => panic!("woke early"),
            () = sleep(Duration::from_millis(20)) => {}
        }
        assert!(Timer::current().unwrap().queue().sleepers.is_empty());
    }

    #[tokio::test]
    async fn cancelling_the_earliest_sleep_does_not_strand_the_next() {
        let _ = sleep(Duration::from_millis(10)).now_or_never();
        assert!(alarm_rings().await);
    }

    #[test]
    fn a_thread_can_sleep_in_one_runtime_after_another() {
        let [first, second] = [(); 2].map(|()| crate::runtime().unwrap());
        for runtime in [&first, &second, &first] {
            assert!(runtime.block_on(alarm_rings()));
        }
    }
}
