//! Follows how much of its lease each holder has left, and says when a run was only lucky.

use std::time::Duration;

use crate::attempt::{Attempt, Change, Ending, Outcome};
use crate::need::{Need, renewal_period};
use crate::result::Margin;
use crate::scenario::{Expiry, Variant};
use crate::time::{Nanos, Window, millis, nanos, show};
use crate::timeline::Timeline;

pub struct Margins {
    /// For each client, when its hold last learned of a fresh lease.
    confirmed: Vec<Nanos>,
    /// For each worker, whether its driver is known to report renewals.
    reports_renewals: Vec<bool>,
    /// The most of a lease that any holder used up.
    most_used: Option<Nanos>,
    /// The same, of the holds whose renewals are not known.
    most_estimated: Option<Nanos>,
    /// Of the work that finished and was never paused.
    longest_work: Nanos,
}

impl Margins {
    pub fn new(Variant { load, lock, .. }: &Variant) -> Self {
        Self {
            confirmed: vec![0; load.total_clients()],
            reports_renewals: (0..load.workers).map(|one| lock.driver_of(one).is_own()).collect(),
            most_used: None,
            most_estimated: None,
            longest_work: 0,
        }
    }

    pub fn change(&mut self, at: Nanos, change: Change, hold: &Attempt, timeline: &Timeline) {
        let confirmed = &mut self.confirmed[hold.client as usize];
        match change {
            Change::Answered(Outcome::Acquired) => *confirmed = at,
            Change::Renewed { margin } => {
                *confirmed = at;
                self.reports_renewals[hold.worker] = true;
                self.most_used =
                    self.most_used.max(Some(timeline.setup.ttl().saturating_sub(margin)));
            }
            Change::Exited(ending) => {
                self.exit(Window { from: hold.answered, until: at }, ending, hold, timeline)
            }
            _ => {}
        }
    }

    fn exit(&mut self, held: Window, ending: Ending, hold: &Attempt, timeline: &Timeline) {
        let (lock, worker) = (&timeline.setup.lock, hold.worker);
        let abilities = lock.driver_of(worker).abilities();
        if !(abilities.takes_lock && abilities.expires) {
            return;
        }
        let unconfirmed = held.until - self.confirmed[hold.client as usize];
        let is_known = matches!(lock.expiry, Expiry::Lease(_))
            || self.reports_renewals[worker]
            || unconfirmed <= nanos(renewal_period(lock));
        if is_known {
            self.most_used = self.most_used.max(Some(unconfirmed));
        } else {
            let used = nanos(renewal_period(lock)).max(timeline.longest_pause(worker, held));
            self.most_estimated = self.most_estimated.max(Some(used));
        }
        if ending == Ending::Finished
            && held.length() > self.longest_work
            && timeline.freezes(worker, held).next().is_none()
        {
            self.longest_work = held.length();
        }
    }

    /// Nothing, if nobody held a lock that expires.
    pub fn result(&self, timeline: &Timeline, has_overlaps: bool) -> Option<Margin> {
        let (used, ttl) = (self.most_used.max(self.most_estimated)?, timeline.setup.ttl());
        let need = Need::of(&timeline.setup, Duration::from_nanos(self.longest_work));
        let [hold, needed] = [need.hold, need.ttl].map(nanos);
        let fault = need.delay.map(|delay| delay.fault.to_string());
        let why = match &fault {
            _ if has_overlaps => None,
            Some(fault) if needed >= ttl => Some(format!(
                "If the fault `{fault}` struck the longest hold, of {}, at its worst moment, the ttl \
                 would have to be over {}",
                show(hold),
                show(needed)
            )),
            None if needed >= ttl => Some(format!("The longest hold takes {}", show(hold))),
            _ => (used > ttl).then(|| format!("A holder went {} on one lease", show(used))),
        };
        let luck = why.map(|why| {
            format!(
                "This run was lucky to have no overlap. {why}, and the ttl is {}. Raise `lock.ttl`: \
                 `lockstorm tune` finds how far.",
                show(ttl)
            )
        });
        Some(Margin {
            least_lease_left_ms: millis(ttl) - millis(used),
            estimated: self.most_estimated.is_some(),
            ttl_ms: millis(ttl),
            longest_hold_ms: millis(hold),
            needed_ttl_ms: millis(needed),
            fault,
            luck,
        })
    }
}
