//! Everything that a trial can do to a lock, and the bounds that the user and the driver set on it.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use crate::fault::{Draw, FaultKind, Sample, Target, outlasting};
use crate::scenario::Spread;

pub const FAILING_WORK: &str = "failing_work";
pub const SLOW_WORK: &str = "slow_work";

/// The names of all kinds: the faults, and two ways that work goes wrong.
pub static KINDS: LazyLock<Vec<&str>> =
    LazyLock::new(|| FaultKind::names().chain([FAILING_WORK, SLOW_WORK]).collect());

#[derive(Clone, Debug)]
pub struct Bounds {
    /// From [`KINDS`].
    pub kinds: BTreeSet<&'static str>,
    /// Leaves out every fault that targets a server or its links.
    pub spares_servers: bool,
    /// The ttl of trials, and the scale of their times.
    pub ttl: Duration,
    /// Whether a driver takes `retry_delay`. It may be notified all the same.
    pub polls: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TrialFault {
    Injected(Sample<FaultKind>),
    FailingWork,
    /// Work that takes longer than the ttl.
    SlowWork,
}

impl TrialFault {
    pub fn name(self) -> &'static str {
        match self {
            Self::Injected(sample) => sample.kind.name(),
            Self::FailingWork => FAILING_WORK,
            Self::SlowWork => SLOW_WORK,
        }
    }

    pub fn priority(self) -> u8 {
        if let Self::Injected(sample) = self { sample.priority } else { 2 }
    }
}

pub fn is_on_server(target: Target) -> bool {
    !(target == Target::All || target.is_worker() || target.is_one_link())
}

pub fn slow_hold(ttl: Duration) -> Spread {
    Spread::Fixed(outlasting(ttl))
}

/// Each fault in bounds, in the same order for any `draw`.
pub fn within(bounds: &Bounds, mut draw: Draw<'_>) -> Vec<TrialFault> {
    let mut samples = FaultKind::samples(&mut draw);
    samples.retain(|sample| !(bounds.spares_servers && is_on_server(sample.target)));
    let all = [TrialFault::FailingWork, TrialFault::SlowWork]
        .into_iter()
        .chain(samples.into_iter().map(TrialFault::Injected));
    all.filter(|one| bounds.kinds.contains(one.name())).collect()
}
