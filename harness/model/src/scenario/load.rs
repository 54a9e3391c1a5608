//! The `[load]` and `[resource]` tables: who asks for which key, when, and to do what.

use std::time::Duration;

#[derive(Clone, Debug, PartialEq)]
pub struct Load {
    pub workers: usize,
    /// For each worker.
    pub clients: usize,
    pub keys: u64,
    pub key_choice: KeyChoice,
    pub hold: Spread,
    pub pace: Pace,
    /// How many times a holder takes its lock: 1 is no re-entry.
    pub depth: u32,
    pub work: Work,
}

impl Load {
    pub fn total_clients(&self) -> usize {
        self.workers * self.clients
    }
}

impl Default for Load {
    fn default() -> Self {
        Self {
            workers: 2,
            clients: 4,
            keys: 1,
            key_choice: KeyChoice::Uniform,
            hold: Spread::Fixed(Duration::from_millis(10)),
            pace: Pace::Closed { think: Spread::Fixed(Duration::ZERO) },
            depth: 1,
            work: Work::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyChoice {
    Uniform,
    /// Key `k` is picked in proportion to `1 / (k + 1)^exponent`.
    Zipf {
        exponent: f64,
    },
    /// Keys in turn, each asked for `repeat` times running, as duplicated events are.
    Sequential {
        repeat: u64,
    },
}

/// A distribution of durations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spread {
    Fixed(Duration),
    Uniform {
        low: Duration,
        high: Duration,
    },
    Exponential {
        mean: Duration,
    },
    /// Long-tailed. Draws above `max` are cut to it.
    LogNormal {
        median: Duration,
        p99: Duration,
        max: Option<Duration>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// Each client asks again once its last attempt is over and it has thought.
    Closed { think: Spread },
    /// `rate` attempts a second arrive whatever happens. Up to `queue` wait for a free client.
    Open { rate: f64, arrivals: Arrivals, queue: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrivals {
    Poisson,
    Even,
}

/// The shares of jobs whose work goes wrong. Each is from 0 to 1, and so is their sum.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Work {
    /// Ends in an error, without writing to the resource.
    pub fail: f64,
    /// Holds until the run ends.
    pub hang: f64,
    /// Finishes, and never calls release.
    pub forget: f64,
}

/// What the lock protects. It is modelled from the history, one for each key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resource {
    pub kind: ResourceKind,
    /// Reads and writes carry the token, and one older than any seen is refused.
    pub fenced: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ResourceKind {
    /// Read at enter, written at exit.
    #[default]
    Counter,
    /// Done at exit, unless it was done at enter.
    Once,
}
