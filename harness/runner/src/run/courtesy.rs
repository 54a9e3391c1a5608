//! Lets the lock under test go first while the harness works through a pile of events.
//!
//! With few cores, a millisecond of bookkeeping keeps a worker or a server waiting as long, and the
//! figures show it. A lower priority would cure that too, but cannot be taken back, and on a busy
//! machine the harness would starve.

use lockstorm_system::clock;

/// About 20 µs of work. A run with fewer events in a tick never yields.
const EVENTS_BETWEEN_YIELDS: u32 = 48;
/// A yield that lasts this long is followed by as long without one.
const FAIR_YIELD_NS: u64 = 4_000_000;

#[derive(Default)]
pub struct Courtesy {
    events: u32,
    not_before_ns: u64,
}

impl Courtesy {
    pub fn tick(&mut self) {
        self.events = 0;
    }

    pub fn event(&mut self) {
        self.events += 1;
        if self.events == EVENTS_BETWEEN_YIELDS {
            self.events = 0;
            let began_ns = clock::now();
            if began_ns >= self.not_before_ns {
                std::thread::yield_now();
                let back_ns = clock::now();
                self.not_before_ns = back_ns.saturating_add(respite_ns(back_ns - began_ns));
            }
        }
    }
}

/// It grows with the square of what a yield cost, so that a busy machine gets almost none.
fn respite_ns(yielded_ns: u64) -> u64 {
    yielded_ns.saturating_mul(yielded_ns) / FAIR_YIELD_NS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_yield_earns_almost_no_respite_and_a_long_one_a_great_deal() {
        assert!(respite_ns(200_000) <= 10_000);
        assert!(respite_ns(80_000_000) >= 1_600_000_000);
    }
}
