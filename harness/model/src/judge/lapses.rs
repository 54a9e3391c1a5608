//! Finds work that went on after its lock was gone, while nobody else was there to take it.
//!
//! No invariant breaks, but only because the load left the key alone.

use crate::attempt::{Attempt, Change, Ending, NOT_YET, Release};
use crate::cause::Causes;
use crate::invariant::Names;
use crate::scenario::{Expiry, Variant};
use crate::stats::Stats;
use crate::time::{Nanos, Window, nanos};

pub struct Lapses {
    expiry: Expiry,
    /// For each client, whether its latest work was finished with nobody waiting for its key.
    finished_alone: Vec<bool>,
    first: Option<Attempt>,
}

impl Lapses {
    pub fn new(variant: &Variant) -> Self {
        let finished_alone = vec![false; variant.load.total_clients()];
        Self { expiry: variant.lock.expiry, finished_alone, first: None }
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
        let finished_alone = &mut self.finished_alone[hold.client as usize];
        let has_lapsed = match change {
            Change::Exited(Ending::Finished) => {
                *finished_alone = !stats.has_waiters(hold.key);
                let (held, ttl) = (Window { from: hold.answered, until: at }, self.expiry.ttl());
                let is_long = held.length() > nanos(ttl);
                let was_gone = match self.expiry {
                    Expiry::Lease(_) => is_long,
                    Expiry::Watchdog(_) => hold.lost != NOT_YET,
                };
                // Waiters that were frozen together with the holder were no rivals to it.
                (was_gone && *finished_alone)
                    || (is_long
                        && causes.timeline().is_some_and(|timeline| {
                            timeline.longest_pause(hold.worker, held) > nanos(ttl)
                        }))
            }
            // A release that was held up or sent twice says this of a lock that outlasted the work.
            Change::Released(release) => {
                std::mem::take(finished_alone)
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
