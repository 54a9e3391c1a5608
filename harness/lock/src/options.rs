//! How long a lock lasts.

use std::time::Duration;

use crate::Error;

const TTL_MIN: Duration = Duration::from_millis(10);
const TTL_MAX: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// What ends a hold whose owner never releases it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expiry {
    /// The lock ends this long after it was granted, even if the work has not.
    Lease(Duration),
    /// The lock is renewed every third of this ttl for as long as its guard lives.
    Watchdog(Duration),
}

impl Expiry {
    /// How long the lock outlasts its grant or its last renewal.
    pub fn ttl(self) -> Duration {
        match self {
            Self::Lease(ttl) | Self::Watchdog(ttl) => ttl,
        }
    }
}

impl Default for Expiry {
    /// A watchdog with a ttl of 30 seconds.
    fn default() -> Self {
        Self::Watchdog(Duration::from_secs(30))
    }
}

/// The terms of one hold. The default is a watchdog with a ttl of 30 seconds and no cap.
///
/// ```
/// # use std::time::Duration;
/// # use lockstorm_lock::Options;
/// let short_job = Options::lease(Duration::from_secs(5));
/// let long_job = Options::default().max_hold(Duration::from_secs(3600));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub(crate) expiry: Expiry,
    pub(crate) max_hold: Option<Duration>,
}

impl Options {
    /// A fixed lease, never renewed. The loss signal fires a little over a tenth of it early.
    pub fn lease(ttl: Duration) -> Self {
        Expiry::Lease(ttl).into()
    }

    /// A lock that is renewed while its guard lives, and outlasts a dead holder by at most `ttl`.
    pub fn watchdog(ttl: Duration) -> Self {
        Expiry::Watchdog(ttl).into()
    }

    /// Caps the hold, so that work which hangs cannot keep the lock for ever. The loss signal fires
    /// at the cap, and the lock is given up about a tenth of the ttl later.
    #[must_use]
    pub fn max_hold(mut self, cap: Duration) -> Self {
        self.max_hold = Some(cap);
        self
    }

    /// These options as Redis will keep them, or [`Error::Invalid`]. Every `lock` does this; call it
    /// to refuse a bad configuration at start-up.
    pub fn checked(self) -> Result<Self, Error> {
        if self.max_hold == Some(Duration::ZERO) {
            return Err(Error::Invalid("`max_hold` is zero: give a longer cap, or none".into()));
        }
        let expiry = match self.expiry {
            Expiry::Lease(ttl) => Expiry::Lease(checked_ttl(ttl)?),
            Expiry::Watchdog(ttl) => Expiry::Watchdog(checked_ttl(ttl)?),
        };
        Ok(Self { expiry, ..self })
    }
}

impl From<Expiry> for Options {
    fn from(expiry: Expiry) -> Self {
        Self { expiry, max_hold: None }
    }
}

/// Cuts a ttl to whole milliseconds, as Redis will, so that both sides count the same lease.
pub(crate) fn checked_ttl(ttl: Duration) -> Result<Duration, Error> {
    if !(TTL_MIN..=TTL_MAX).contains(&ttl) {
        return Err(Error::Invalid(format!(
            "a ttl of {ttl:?} cannot be kept: choose one between 10 ms and a year"
        )));
    }
    Ok(Duration::from_millis(ttl.as_millis() as u64))
}
