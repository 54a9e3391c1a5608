//! What the engine and one holder share.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::task::Poll;

use tokio::sync::Notify;

use crate::Event;
use crate::observer::Observers;
use crate::protocol::Time;

const GRANTED: u8 = 0;
const ENTERED: u8 = 1;
const ENDED: u8 = 2;

#[derive(Debug)]
pub(crate) struct Hold {
    pub token: u64,
    pub granted_at: Time,
    valid_until_micros: AtomicU64,
    stage: AtomicU8,
    signal: Notify,
}

impl Hold {
    pub(super) fn new(token: u64, granted_at: Time, valid_until: Time) -> Self {
        let valid_until_micros = AtomicU64::new(valid_until.as_micros() as u64);
        Self { token, granted_at, valid_until_micros, stage: GRANTED.into(), signal: Notify::new() }
    }

    /// Says whether the caller may enter. Only one of this and [`Self::revoke`] succeeds.
    pub fn enter(&self) -> bool {
        self.stage.compare_exchange(GRANTED, ENTERED, SeqCst, SeqCst).is_ok()
    }

    /// Says whether the caller had yet to enter, which it now cannot.
    pub(super) fn revoke(&self) -> bool {
        self.stage.compare_exchange(GRANTED, ENDED, SeqCst, SeqCst).is_ok()
    }

    pub(super) fn renew(&self, valid_until: Time) {
        self.valid_until_micros.store(valid_until.as_micros() as u64, SeqCst);
    }

    /// The time of the loss signal, which is zero once it has fired.
    pub fn valid_until(&self) -> Time {
        match self.stage.load(SeqCst) {
            ENDED => Time::ZERO,
            _ => Time::from_micros(self.valid_until_micros.load(SeqCst)),
        }
    }

    /// Fires the loss signal, and reports the first time that it does so for a caller that entered.
    pub fn lose(&self, name: &str, observers: &Observers) {
        if self.end() {
            tracing::warn!(lock = name, token = self.token, "the lock is lost");
            observers.tell(name, Event::Lost);
        }
    }

    pub(super) fn end(&self) -> bool {
        let was_entered = self.stage.swap(ENDED, SeqCst) == ENTERED;
        self.signal.notify_waiters();
        was_entered
    }

    /// Completes once `is_held` says no. That is asked at every poll, since after a pause of the
    /// whole process the caller may run before the engine does.
    pub async fn lost(&self, is_held: impl Fn() -> bool) {
        let mut signal = pin!(self.signal.notified());
        poll_fn(|task| if is_held() { signal.as_mut().poll(task) } else { Poll::Ready(()) }).await;
    }
}
