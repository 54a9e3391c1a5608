//! How long a ttl must be, if a fault strikes the longest hold at its worst moment.
//!
//! A run's margin, the ttl that a remedy suggests and the worst case of `tune` all come from here.

use std::time::Duration;

use crate::fault::{
    CommandAction, Direction, Fault, FaultKind, Obstacle, Operation, Scope, Target,
};
use crate::settings::{Expiry, Lock, OnLoss, Topology};
use crate::setup::Setup;

/// A holder that stops at the loss signal gets it when this share of its lease is left.
pub const WARNING_SHARE: f64 = 0.1;

#[derive(Clone, Debug, PartialEq)]
pub struct Need {
    /// The ttl must be longer than this.
    pub ttl: Duration,
    pub hold: Duration,
    /// The fault that asks for the most, if any asks for more than the hold does.
    pub delay: Option<Delay>,
}

/// A way in which a fault uses up a holder's lease.
#[derive(Clone, Debug, PartialEq)]
pub struct Delay {
    pub fault: Fault,
    pub of: Delayed,
    pub length: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delayed {
    /// The work, and the watchdog with it.
    Holder,
    /// The grant's reply, while the lease already runs.
    Grant,
    Renewal,
}

impl Need {
    /// For the longest hold that the load can draw. Where that has no bound, `seen` counts too.
    pub fn of(setup: &Setup, seen: Duration) -> Self {
        let spread = &setup.load.hold;
        let hold = match spread.bounds().1 {
            _ if setup.load.work.hang > 0.0 => setup.duration,
            Duration::MAX => spread.nearly_longest().max(seen),
            longest => longest,
        };
        let lock = &setup.lock;
        let outlives = matches!(lock.expiry, Expiry::Lease(_)) && lock.on_loss == OnLoss::Continue;
        let calm = Self { ttl: if outlives { hold } else { Duration::ZERO }, hold, delay: None };
        let delays = setup.faults.iter().flat_map(|fault| delays(fault, setup));
        delays.fold(calm, |most, delay| match ttl_for(lock, hold, &delay) {
            ttl if ttl > most.ttl => Self { ttl, hold, delay: Some(delay) },
            _ => most,
        })
    }
}

/// The longest that a holder which meets no fault goes without a renewal, under a watchdog.
pub fn renewal_period(lock: &Lock) -> Duration {
    lock.expiry.ttl().mul_f64(1.0 - renewal_margin(lock))
}

fn renewal_margin(lock: &Lock) -> f64 {
    let margins = lock.drivers.iter().filter_map(|driver| driver.abilities().renewal_margin);
    margins.fold(2.0 / 3.0, f64::min)
}

fn ttl_for(lock: &Lock, hold: Duration, Delay { of, length, .. }: &Delay) -> Duration {
    let (whole, within) = (hold + *length, |share: f64| length.div_f64(share));
    match (of, lock.expiry, lock.on_loss) {
        (Delayed::Holder, Expiry::Watchdog(_), _) => whole.min(within(renewal_margin(lock))),
        (Delayed::Holder, Expiry::Lease(_), OnLoss::Abort) => whole.min(within(WARNING_SHARE)),
        (Delayed::Holder | Delayed::Grant, Expiry::Lease(_), OnLoss::Continue) => whole,
        // Work that ends within its first lease needs no renewal.
        (Delayed::Renewal, Expiry::Watchdog(_), OnLoss::Continue) => {
            hold.min(within(renewal_margin(lock)))
        }
        _ => Duration::ZERO,
    }
}

/// Only what is sure to hold a holder up. What a crash or a failover does to a lock, no ttl prevents.
fn delays(fault: &Fault, setup: &Setup) -> Vec<Delay> {
    let on_holders = matches!(fault.target, Target::All | Target::Holder | Target::Worker(_));
    let on_only_server = fault.target.is_node() && setup.redis.topology == Topology::Single;
    let lasts = fault.longest_within(setup.duration);
    let effect = fault.kind.effect();
    let lengths = match (fault.kind, effect.command) {
        _ if !(on_holders || on_only_server) => Vec::new(),
        (FaultKind::Pause, _) if on_holders => vec![(Delayed::Holder, lasts)],
        (FaultKind::Pause, _) => vec![(Delayed::Renewal, lasts)],
        (FaultKind::Latency { delay, jitter, direction }, _) => {
            let ways =
                [(Delayed::Grant, Direction::Requests), (Delayed::Renewal, Direction::Replies)];
            let met = ways.into_iter().filter(|&(_, spared_by)| direction != spared_by);
            met.map(|(of, _)| (of, delay + jitter)).collect()
        }
        (FaultKind::Partition { direction: Direction::Replies }, _) => Vec::new(),
        (_, Some(command)) => match (command.operation, command.action) {
            (Operation::Acquire, CommandAction::DelayReply(delay)) => vec![(Delayed::Grant, delay)],
            (Operation::Renew, CommandAction::DelayRequest(delay)) => {
                vec![(Delayed::Renewal, delay)]
            }
            _ => Vec::new(),
        },
        (kind, None) => {
            let blocks = matches!(effect.obstacle, Obstacle::Hold | Obstacle::Outage);
            Vec::from_iter(
                (blocks && kind.scope() == Scope::Links).then_some((Delayed::Renewal, lasts)),
            )
        }
    };
    lengths.into_iter().map(|(of, length)| Delay { fault: fault.clone(), of, length }).collect()
}
