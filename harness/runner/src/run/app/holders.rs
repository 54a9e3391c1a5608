//! Who holds an app's locks and who waits for them, as its traffic shows. It has no clock or socket.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use lockstorm_model::history::{HoldEnd, HoldId, LockEvent, worker_named};
use lockstorm_model::time::Nanos;

const LENGTHS_KEPT: usize = 64;
/// Holds that are shorter than this cannot be aimed at, so any holder is tried.
const SHORTEST_AIM_NS: Nanos = 4_000_000;
/// While no hold has ended, one is struck at this age. A younger one may only be loading its code.
const LONG_HOLD_NS: Nanos = 2_000_000_000;

#[derive(Default)]
pub struct Holders {
    open: HashMap<Arc<str>, Hold>,
    keys: HashMap<HoldId, Arc<str>>,
    /// Of the latest holds that no pause made longer.
    lengths: VecDeque<Length>,
    /// The workers that have ended a hold since they started.
    warm: HashSet<usize>,
    /// The locks whose holder was killed, until someone is granted them again.
    pub abandoned: BTreeSet<Arc<str>>,
    /// The latest grant, refusal or end.
    pub last_activity: Nanos,
}

struct Hold {
    id: HoldId,
    worker: usize,
    since: Nanos,
    /// Another worker that was refused meanwhile.
    waiter: Option<usize>,
    was_paused: bool,
}

struct Length {
    length: Nanos,
    /// A process's first hold is slow, while it connects and loads code.
    is_first: bool,
}

impl Holders {
    /// `sender` is the worker whose request it was.
    pub fn take(&mut self, when: Nanos, event: &LockEvent, sender: Option<usize>) {
        match event {
            LockEvent::Granted { hold, lock, client, .. } => {
                let Some(worker) = worker_named(client) else { return };
                self.abandoned.remove(&lock.key);
                self.keys.insert(*hold, lock.key.clone());
                self.open.insert(
                    lock.key.clone(),
                    Hold { id: *hold, worker, since: when, waiter: None, was_paused: false },
                );
            }
            LockEvent::Refused { lock } => {
                if let Some(hold) = self.open.get_mut(&lock.key) {
                    hold.waiter = sender.filter(|&worker| worker != hold.worker).or(hold.waiter);
                }
            }
            LockEvent::Ended { hold, how } => self.end(*hold, when, *how),
            _ => return,
        }
        self.last_activity = self.last_activity.max(when);
    }

    pub fn note_pause(&mut self, worker: usize) {
        self.open.values_mut().for_each(|hold| hold.was_paused |= hold.worker == worker);
    }

    /// A killed worker's locks stay in Redis, but it no longer holds them.
    pub fn note_kill(&mut self, worker: usize) {
        let held = self.open.extract_if(|_, hold| hold.worker == worker);
        self.abandoned.extend(held.map(|(key, _)| key));
        self.warm.remove(&worker);
    }

    /// A worker that is about halfway through a hold: past its check, and short of its write. A pause right
    /// after the grant would be harmless, since the app would look at its data only afterwards.
    pub fn holder(&self, now: Nanos, is_running: impl Fn(usize) -> bool) -> Option<usize> {
        let (ages, must_be_warm) = (self.ages(), !self.lengths.is_empty());
        let holds = self.open.values().filter(|hold| {
            is_running(hold.worker)
                && ages.contains(&now.saturating_sub(hold.since))
                && (!must_be_warm || self.warm.contains(&hold.worker))
        });
        holds.max_by_key(|hold| hold.since).map(|hold| hold.worker)
    }

    /// A worker that was refused a lock which the same holder still has.
    pub fn waiter(&self, is_running: impl Fn(usize) -> bool) -> Option<usize> {
        let waiters = self.open.values().filter_map(|hold| {
            Some((hold.since, hold.waiter.filter(|&worker| is_running(worker))?))
        });
        waiters.max().map(|(_, worker)| worker)
    }

    /// When each open hold began.
    pub fn starts(&self) -> impl Iterator<Item = Nanos> {
        self.open.values().map(|hold| hold.since)
    }

    fn end(&mut self, id: HoldId, when: Nanos, how: HoldEnd) {
        // Under a split brain, the key may have a later holder.
        let is_latest = |key: &Arc<str>| self.open.get(key).is_some_and(|hold| hold.id == id);
        let Some(hold) =
            self.keys.remove(&id).filter(is_latest).and_then(|key| self.open.remove(&key))
        else {
            return;
        };
        let is_first = self.warm.insert(hold.worker);
        if !hold.was_paused && matches!(how, HoldEnd::Released | HoldEnd::Deleted) {
            self.lengths.truncate(LENGTHS_KEPT - 1);
            self.lengths.push_front(Length { length: when.saturating_sub(hold.since), is_first });
        }
    }

    /// The ages at which a hold is in the middle of its work.
    fn ages(&self) -> Range<Nanos> {
        let of = |is_first: bool| {
            self.lengths.iter().filter(move |one| one.is_first == is_first).map(|one| one.length)
        };
        let longest_first = of(true).max();
        // The first few of the later holds may all have found their work done.
        let is_enough = of(false).sum::<Nanos>() >= longest_first.unwrap_or(0);
        match (weighted_median(of(false).collect()).filter(|_| is_enough), longest_first) {
            (Some(..SHORTEST_AIM_NS), _) => 0..Nanos::MAX,
            (Some(typical), _) => typical * 3 / 8..typical * 5 / 8,
            (None, Some(slow)) => slow / 4..slow * 3 / 8,
            (None, None) => LONG_HOLD_NS..Nanos::MAX,
        }
    }
}

/// Half of all the time held was in holds at least this long. So the many short holds that find their work
/// done already count for little.
fn weighted_median(mut lengths: Vec<Nanos>) -> Option<Nanos> {
    lengths.sort_unstable();
    let (half, mut sum) = (lengths.iter().sum::<Nanos>() / 2, 0);
    lengths.into_iter().find(|length| {
        sum += length;
        sum >= half
    })
}

#[cfg(test)]
mod tests {
    use lockstorm_model::history::{LockName, worker_name};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const MILLISECOND: Nanos = 1_000_000;

    fn grant(holders: &mut Holders, hold: HoldId, at: Nanos) {
        let lock = LockName { family: "order:*".into(), key: format!("order:{hold}").into() };
        let granted =
            LockEvent::Granted { hold, lock, client: worker_name(1), ttl: None, is_sure: true };
        holders.take(at, &granted, Some(1));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_holder_is_struck_mid_work_however_many_holds_have_none(work_ms in 20_u64..5000, idle_holds in 0_u64..15) {
            let (mut holders, work, mut now) = (Holders::default(), work_ms * MILLISECOND, 0);
            for hold in 0..100 {
                grant(&mut holders, hold, now);
                now += if hold % (idle_holds + 1) == 0 { work } else { MILLISECOND };
                holders.take(now, &LockEvent::Ended { hold, how: HoldEnd::Released }, Some(1));
            }
            grant(&mut holders, 100, now);
            let aims = [10, 30, 50, 80].map(|percent| holders.holder(now + work * percent / 100, |_| true));
            prop_assert_eq!(aims, [None, None, Some(1), None]);
        }
    }
}
