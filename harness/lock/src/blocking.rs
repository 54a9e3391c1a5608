//! The calls for code that is not async. They need no runtime, since the client has its own thread.

use std::time::Duration;

use redis::IntoConnectionInfo;

use crate::reentry::Style;
use crate::{Builder, Error, Guard, Locks, Options, reentry};

/// Unconstrained, because inside a tokio task a forced yield would wait for a runtime that this blocks.
fn wait<F: Future>(call: F) -> F::Output {
    pollster::block_on(tokio::task::unconstrained(call))
}

impl Builder {
    /// [`connect`](Self::connect), blocking the thread.
    pub fn blocking_connect(self) -> Result<Locks, Error> {
        wait(self.connect())
    }
}

impl Locks {
    /// [`connect`](Self::connect), blocking the thread.
    pub fn blocking_connect(url: impl IntoConnectionInfo) -> Result<Self, Error> {
        wait(Self::connect(url))
    }

    /// [`lock`](Self::lock), blocking the thread.
    ///
    /// It never re-enters, since a thread pool may run an unrelated job on a thread that holds the
    /// lock. Under work that holds the name it gives [`Error::Invalid`]: use [`Guard::reenter`].
    pub fn blocking_lock(
        &self,
        name: impl AsRef<str>,
        options: impl Into<Options>,
    ) -> Result<Guard, Error> {
        wait(self.acquire(name.as_ref(), None, options.into(), Style::Blocking))
    }

    /// [`try_lock`](Self::try_lock), blocking the thread.
    pub fn blocking_try_lock(
        &self,
        name: impl AsRef<str>,
        limit: Duration,
        options: impl Into<Options>,
    ) -> Result<Guard, Error> {
        wait(self.acquire(name.as_ref(), Some(limit), options.into(), Style::Blocking))
    }

    /// Waits for the lock, calls `work`, and releases it. See [`Guard::blocking_run`].
    ///
    /// ```no_run
    /// use lockstorm_lock::{Locks, Options};
    ///
    /// # fn write_page(page: u32, token: u64) {}
    /// let locks = Locks::blocking_connect("redis://127.0.0.1:6379")?;
    /// locks.blocking_with_lock("report", Options::default(), |guard| {
    ///     for page in (0..100).take_while(|_| guard.is_held()) {
    ///         write_page(page, guard.token());
    ///     }
    /// })?;
    /// # Ok::<(), lockstorm_lock::Error>(())
    /// ```
    pub fn blocking_with_lock<T>(
        &self,
        name: impl AsRef<str>,
        options: impl Into<Options>,
        work: impl FnOnce(&Guard) -> T,
    ) -> Result<T, Error> {
        self.blocking_lock(name, options)?.blocking_run(work)
    }

    /// [`is_locked`](Self::is_locked), blocking the thread.
    pub fn blocking_is_locked(&self, name: impl AsRef<str>) -> Result<bool, Error> {
        wait(self.is_locked(name))
    }

    /// [`force_release`](Self::force_release), blocking the thread.
    pub fn blocking_force_release(&self, name: impl AsRef<str>) -> Result<bool, Error> {
        wait(self.force_release(name))
    }

    /// [`drain`](Self::drain), blocking the thread.
    pub fn blocking_drain(&self, limit: Duration) -> Result<(), Error> {
        wait(self.drain(limit))
    }
}

impl Guard {
    /// Calls `work` and releases the lock, with the results of [`run`](Self::run).
    ///
    /// Nothing can stop blocking work, so it should ask [`is_held`](Self::is_held) between its steps.
    pub fn blocking_run<T>(self, work: impl FnOnce(&Self) -> T) -> Result<T, Error> {
        if !self.is_held() {
            return Err(Error::Lost);
        }
        let output = self.span().in_scope(|| reentry::call_under(&self.0, || work(&self)));
        wait(self.release_after_work()).map(|()| output)
    }

    /// [`extend`](Self::extend), blocking the thread.
    pub fn blocking_extend(&self, ttl: Duration) -> Result<(), Error> {
        wait(self.extend(ttl))
    }

    /// [`release`](Self::release), blocking the thread.
    pub fn blocking_release(self) -> Result<(), Error> {
        wait(self.release())
    }
}
