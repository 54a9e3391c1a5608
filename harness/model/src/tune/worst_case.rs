//! A short variant in which the worst fault strikes the longest hold at its worst moment.
//!
//! In the load as it is written the two may not meet for hours, and a ttl that is too short passes.

use std::time::Duration;

use crate::need::{Delay, Delayed, Need, WARNING_SHARE, renewal_period};
use crate::scenario::{Expiry, Fault, Gate, Length, Load, OnLoss, Pace, Spread, Target, Variant};

/// The least that a hold must have left, for a fault to be aimed at it.
const AIM: Duration = Duration::from_millis(50);
/// Keeps a refused `try_lock` from spinning.
const THINK: Duration = Duration::from_millis(5);

/// Nothing, if no case is worse than the variant itself.
pub fn of(variant: &Variant) -> Option<Variant> {
    let Need { ttl: needed, hold, delay } = Need::of(&variant.setup(), Duration::ZERO);
    let (hold, end, fault) = match delay {
        None if needed.is_zero() || matches!(variant.load.hold, Spread::Fixed(_)) => return None,
        None => (hold, hold, None),
        Some(delay) => aimed(variant, hold, delay)?,
    };
    // The first attempt of each worker meets the others' at once, so the first hold starts with the load.
    let load = Load {
        workers: variant.lock.drivers.len().max(2),
        clients: vec![1],
        hold: Spread::Fixed(hold),
        pace: Pace::Closed { think: Spread::Fixed(THINK) },
        depth: variant.load.depth,
        ..Load::default()
    };
    // Thresholds and expected violations are about the real load.
    let Gate { tolerate, expect_violated, wait_tolerance, .. } = &variant.gate;
    let gate = Gate {
        tolerate: tolerate | expect_violated,
        wait_tolerance: *wait_tolerance,
        ..Gate::default()
    };
    // The other worker must still be waiting when the first hold ends.
    let (duration, faults) = (end + 2 * AIM, Vec::from_iter(fault));
    let (name, warmup, drain) = ("worst case".into(), Duration::ZERO, variant.drain + hold);
    let worst = Variant { name, duration, warmup, drain, load, faults, gate, ..variant.clone() };
    // A hold of days is beyond the limits, once a fault is added to it.
    worst.with(&[]).ok()
}

/// The length of each hold, when the first has ended, and the fault.
fn aimed(
    variant: &Variant,
    longest: Duration,
    delay: Delay,
) -> Option<(Duration, Duration, Option<Fault>)> {
    let (Delay { fault, of, length }, lock) = (delay, &variant.lock);
    let ttl = lock.expiry.ttl();
    let just_before = |moment: Duration| moment - (moment / 20).min(length / 2);
    let (at, hold, end) = match of {
        // Work here is a timer, which runs on through a pause. Real work stops with its process, so
        // any pause lengthens it, as only one at the very end of a timer does.
        Delayed::Holder => {
            let at = longest.min(match (lock.expiry, lock.on_loss) {
                (Expiry::Watchdog(_), _) => just_before(renewal_period(lock)),
                (Expiry::Lease(_), OnLoss::Abort) => just_before(ttl.mul_f64(1.0 - WARNING_SHARE)),
                (Expiry::Lease(_), OnLoss::Continue) => longest,
            });
            (at, at + length.clamp(AIM, 2 * AIM), at + length)
        }
        Delayed::Grant => (Duration::ZERO, longest, longest + 2 * length),
        Delayed::Renewal if longest <= ttl => return None,
        Delayed::Renewal => {
            let at = just_before(renewal_period(lock));
            // The holder stays until its first lease is surely over.
            let end = ttl.max(at + length) + AIM;
            (at, longest.min(end), end)
        }
    };
    let target = match of {
        _ if fault.target.is_node() => fault.target,
        Delayed::Grant => Target::All,
        Delayed::Holder | Delayed::Renewal => Target::Holder,
    };
    let lasts = Some(fault.longest_within(variant.duration)).filter(|&lasts| at + lasts <= end);
    Some((
        hold,
        end,
        Some(Fault { at, lasts: lasts.map(Length::from), ..Fault::new(fault.kind, target) }),
    ))
}
