//! The pause before a failed request is sent again.

use std::time::Duration;

const PAUSE_MAX: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Backoff {
    failures: u32,
}

impl Backoff {
    /// The first retry is immediate: a closed connection or a flushed script needs no time to heal.
    /// No pause is more than a twentieth of the ttl, so that a short lease gets many tries.
    pub fn next(&mut self, ttl: Duration) -> Duration {
        let pause = Duration::from_millis(5) * ((1 << self.failures) - 1);
        self.failures = (self.failures + 1).min(8);
        pause.min(PAUSE_MAX).min(ttl / 20)
    }
}
