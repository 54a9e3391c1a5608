//! Everything that a trial can do to a lock, and the bounds that the user and the driver set on it.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use crate::scenario::{
    CommandAction, Direction, Expiry, FAULT_KINDS, FaultKind, Operation, Spread, Target, Topology,
    Variant,
};

pub const FAILING_WORK: &str = "failing_work";
pub const SLOW_WORK: &str = "slow_work";

/// The names of all kinds: the faults, and two ways that work goes wrong.
pub static TROUBLES: LazyLock<Vec<&str>> =
    LazyLock::new(|| [FAULT_KINDS, &[FAILING_WORK, SLOW_WORK]].concat());

#[derive(Clone, Debug)]
pub struct Bounds {
    /// From [`TROUBLES`].
    pub kinds: BTreeSet<&'static str>,
    /// Leaves out every fault that targets a server or its links.
    pub spares_servers: bool,
    /// The ttl of trials, and the scale of their times.
    pub ttl: Duration,
    /// Whether a driver takes `retry_delay`. It may be notified all the same.
    pub polls: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    Fault(FaultKind, Target),
    FailingWork,
    /// Work that takes longer than the ttl.
    SlowWork,
}

impl Trouble {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fault(kind, _) => kind.name(),
            Self::FailingWork => FAILING_WORK,
            Self::SlowWork => SLOW_WORK,
        }
    }

    /// Higher for what breaks locks most often, and most reproducibly, so that it is tried first.
    pub fn promise(self) -> u8 {
        match self {
            Self::FailingWork
            | Self::SlowWork
            | Self::Fault(FaultKind::Command { .. }, Target::Holder) => 2,
            Self::Fault(FaultKind::Pause | FaultKind::Crash, Target::Holder) => 1,
            Self::Fault(..) => 0,
        }
    }

    pub fn is_on_server(self) -> bool {
        matches!(self, Self::Fault(_, target) if is_server(target))
    }
}

fn is_server(target: Target) -> bool {
    !matches!(target, Target::All | Target::Holder | Target::Waiter)
}

/// A fault on any server shortens the timers, so a busy machine may do the rest.
pub fn may_fail_over(topology: Topology, kind: FaultKind, target: Target) -> bool {
    topology.fails_over() && is_server(target) && kind != FaultKind::ScriptFlush
}

/// Long enough for a lease to run out, and for the next holder to be well into its own.
pub fn outlasting(ttl: Duration) -> Duration {
    ttl * 3 / 2
}

pub fn slow_hold(ttl: Duration) -> Spread {
    Spread::Fixed(outlasting(ttl))
}

/// Times with which a release arrives a quarter of a ttl after its lease has ended: well inside the
/// next owner's first hold, and not near either end of it, where it would be a matter of luck.
pub struct LateRelease {
    pub hold: Duration,
    pub delay: Duration,
}

impl LateRelease {
    pub fn under(expiry: Expiry, ttl: Duration) -> Self {
        let (hold, lease_ends) = match expiry {
            Expiry::Lease(_) => (ttl * 2 / 3, ttl),
            Expiry::Watchdog(_) => (ttl / 2, ttl / 3 + ttl),
        };
        Self { hold: whole_millis(hold), delay: whole_millis(lease_ends + ttl / 4 - hold) }
    }
}

pub fn whole_millis(duration: Duration) -> Duration {
    Duration::from_millis(duration.as_millis() as u64)
}

/// Each trouble in bounds, in its harshest form.
pub fn repertoire(base: &Variant, bounds: &Bounds) -> Vec<Trouble> {
    let mut all = vec![Trouble::FailingWork, Trouble::SlowWork];
    let faults = [on_commands(base, bounds), on_workers(bounds.ttl), on_servers(base, bounds.ttl)];
    all.extend(faults.into_iter().flatten().map(|(kind, target)| Trouble::Fault(kind, target)));
    all.retain(|one| {
        bounds.kinds.contains(one.name()) && !(bounds.spares_servers && one.is_on_server())
    });
    all
}

/// Just after a grant, at a renewal, at a release, and at the call to the next waiter.
fn on_commands(base: &Variant, bounds: &Bounds) -> Vec<(FaultKind, Target)> {
    let mut faults = Vec::new();
    for operation in Operation::ALL {
        let delay = match operation {
            Operation::Release => LateRelease::under(base.lock.expiry, bounds.ttl).delay,
            _ => outlasting(bounds.ttl),
        };
        let actions = [
            CommandAction::DropReply { close: true },
            CommandAction::DropReply { close: false },
            CommandAction::DelayReply(delay),
            CommandAction::DelayRequest(delay),
            CommandAction::ErrorReply,
        ];
        let (actions, target) = match operation {
            Operation::Renew if matches!(base.lock.expiry, Expiry::Lease(_)) => continue,
            Operation::Notify => (&actions[..3], Target::All),
            Operation::Acquire => (&actions[..], Target::All),
            Operation::Renew | Operation::Release => (&actions[..], Target::Holder),
        };
        faults.extend(
            actions
                .iter()
                .map(|&action| (FaultKind::Command { action, operation, count: 1 }, target)),
        );
    }
    faults
}

fn on_workers(ttl: Duration) -> Vec<(FaultKind, Target)> {
    let direction = Direction::Both;
    let on_either =
        [FaultKind::Pause, FaultKind::Crash, FaultKind::Partition { direction }, FaultKind::Reset];
    let on_holder = [
        FaultKind::Latency { delay: ttl * 2 / 3, jitter: Duration::ZERO, direction },
        FaultKind::Bandwidth { bytes_per_second: 200, direction },
        FaultKind::Refuse,
    ];
    let on_holder = on_either.into_iter().chain(on_holder).map(|kind| (kind, Target::Holder));
    let on_waiter = on_either.map(|kind| (kind, Target::Waiter));
    on_holder.chain(on_waiter).chain([(FaultKind::Cancel, Target::All)]).collect()
}

fn on_servers(base: &Variant, ttl: Duration) -> Vec<(FaultKind, Target)> {
    let partition = FaultKind::Partition { direction: Direction::Both };
    let jump = FaultKind::ClockJump { by_ms: outlasting(ttl).as_millis() as i64 };
    let server = match base.redis.topology {
        Topology::Quorum { .. } => Target::Node(0),
        _ => Target::Primary,
    };
    let kinds = [
        FaultKind::Pause,
        FaultKind::Crash,
        FaultKind::Evict,
        FaultKind::ScriptFlush,
        FaultKind::ClientKill,
    ];
    let mut faults: Vec<_> =
        kinds.into_iter().chain([partition, jump]).map(|kind| (kind, server)).collect();
    if base.redis.topology.replicas() > 0 {
        faults.extend([
            (partition, Target::Replication),
            (partition, Target::PrimaryWithHolder),
            (FaultKind::Crash, Target::Replica),
        ]);
    }
    faults
}
