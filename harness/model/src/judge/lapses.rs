//! Finds work that went on after its lock was gone, while nobody else took it.
//!
//! No invariant breaks, but only because the load left the key alone, or a waiter polled too seldom.

use crate::attempt::{Attempt, Change, Ending, NOT_YET, Release};
use crate::cause::Causes;
use crate::invariant::Names;
use crate::scenario::{Expiry, Variant};
use crate::stats::Stats;
use crate::time::{Nanos, Window, nanos};

pub struct Lapses {
    expiry: Expiry,
    /// For each client, whether its latest work was finished, and is yet to be released.
    has_finished: Vec<bool>,
    first: Option<Attempt>,
}

impl Lapses {
    pub fn new(variant: &Variant) -> Self {
        let has_finished = vec![false; variant.load.total_clients()];
        Self { expiry: variant.lock.expiry, has_finished, first: None }
    }

    /// `stats` must have seen this change.
    pub fn change(
        &mut self,
        at: Nanos,
        change: Change,
        hold: &Attempt,
        stats: &Stats,
        causes: &Causes,
    ) {
        let has_finished = &mut self.has_finished[hold.client as usize];
        let has_lapsed = match change {
            Change::Exited(Ending::Finished) => {
                *has_finished = true;
                let (held, ttl) = (Window { from: hold.answered, until: at }, self.expiry.ttl());
                let is_long = held.length() > nanos(ttl);
                let was_gone = match self.expiry {
                    Expiry::Lease(_) => is_long,
                    Expiry::Watchdog(_) => hold.lost != NOT_YET,
                };
                // A waiter that stayed out may show that the lock lasted, so then the release decides.
                // Waiters that were frozen together with the holder show nothing.
                (was_gone && !stats.has_waiters(hold.key))
                    || (is_long
                        && causes.timeline().is_some_and(|timeline| {
                            timeline.longest_pause(hold.worker, held) > nanos(ttl)
                        }))
            }
            // A release that was held up or sent twice says this of a lock that outlasted the work.
            Change::Released(release) => {
                std::mem::take(has_finished)
                    && release == Release::NotOwner
                    && !causes.disturbed_release(hold, at)
            }
            _ => false,
        };
        if has_lapsed {
            self.first.get_or_insert(*hold);
        }
    }

    pub fn inconclusive_reason(&self, names: &impl Names) -> Option<String> {
        let hold = self.first.as_ref()?;
        Some(format!(
            "{} held key {} from {} to {}, and its lease ran out or was lost while the work went on. \
             Only luck kept a second holder out. Lower `keys` or add `workers` to see the overlap, \
             raise `ttl` to prevent it, or list mutual_exclusion under `gate.tolerate`.",
            names.owner(hold),
            names.key(hold.key),
            names.moment(hold.answered),
            names.moment(hold.exit)
        ))
    }
}
