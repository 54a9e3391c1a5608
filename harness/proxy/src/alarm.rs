//! Waits for a delayed chunk's time. A thread wakes tens of microseconds after its timer, and each
//! delay would be that much too long, so the timer is set early by what the last ones were late.

use std::cell::Cell;

use lockstorm_system::clock;

/// This also bounds the spin after a wake-up that came too soon.
const LEAD_MAX_NS: u64 = 80_000;
const LEAD_STEP_NS: u64 = 4_000;

thread_local! {
    static LEAD_NS: Cell<u64> = const { Cell::new(0) };
}

/// Never returns before `due_ns`.
pub async fn ring_at(due_ns: u64) {
    let early_ns = due_ns.saturating_sub(LEAD_NS.get());
    if clock::now() >= early_ns {
        return clock::sleep_until(due_ns).await;
    }
    clock::sleep_until(early_ns).await;
    LEAD_NS.set(next_lead(LEAD_NS.get(), clock::now() > due_ns));
    while clock::now() < due_ns {
        std::hint::spin_loop();
    }
}

/// It settles where half of the wake-ups are late.
fn next_lead(lead_ns: u64, was_late: bool) -> u64 {
    match was_late {
        true => LEAD_MAX_NS.min(lead_ns + LEAD_STEP_NS),
        false => lead_ns.saturating_sub(LEAD_STEP_NS),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lead_follows_the_lateness_up_to_its_limit() {
        let settle = |from_ns, late_ns| (0..100).fold(from_ns, |ns, _| next_lead(ns, late_ns > ns));
        assert!(settle(0, 41_000).abs_diff(41_000) <= LEAD_STEP_NS);
        assert!(settle(LEAD_MAX_NS, 9_000).abs_diff(9_000) <= LEAD_STEP_NS);
        assert_eq!(settle(0, 5_000_000), LEAD_MAX_NS);
    }

    #[tokio::test]
    async fn it_never_rings_early() {
        for wait_ns in (0..200).map(|step| step * 2_000) {
            LEAD_NS.set(LEAD_MAX_NS);
            let due_ns = clock::now() + wait_ns;
            ring_at(due_ns).await;
            assert!(clock::now() >= due_ns);
        }
    }
}
