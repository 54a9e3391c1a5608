//! The figures of the locks in a history of traffic: their families, their open holds, and the gaps.

use std::mem;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::family::{Family, Measure};
use crate::history::{HoldEnd, HoldId, LockEvent, LockName, Note};
use crate::invariant::Invariant;
use crate::result::{Figures, Gap, LockRisk, Untested, VariantResult};
use crate::stats::Timings;
use crate::time::Nanos;

/// The families after these are counted as one, which also bounds the labels of the metrics.
const FAMILIES_LIMIT: usize = 100;
const OTHER_FAMILIES: &str = "(other)";
const NEAR_TTL: f64 = 0.8;
/// How long a lock may wait for a second command to give it a ttl.
const TTL_PATIENCE_NS: Nanos = 1_000_000_000;
const GAPS_LIMIT: usize = 1000;

/// Looks on as traffic is judged. `()` ignores everything.
pub trait Observer {
    /// Families are numbered from 0, as they first appear.
    fn measure(&mut self, _family: usize, _pattern: &str, _measure: Measure) {}
    /// A gap has begun, or has ended.
    fn gap(&mut self, _is_open: bool) {}
}

impl Observer for () {}

/// An open hold.
#[derive(Clone)]
pub struct Holder {
    pub key: Arc<str>,
    pub client: Arc<str>,
    pub since: Nanos,
    /// When its lease began, and for how long.
    pub lease: Option<(Nanos, Nanos)>,
    family: usize,
    is_counted: bool,
    lacked_ttl: bool,
    was_near_ttl: bool,
}

#[derive(Default)]
pub struct Locks {
    /// While it is set, grants, refusals, renewals and hold times are left out of the figures.
    pub is_warming_up: bool,
    families: Vec<Family>,
    numbers: FxHashMap<Arc<str>, usize>,
    holders: FxHashMap<HoldId, Holder>,
    holds: Timings,
    gaps: Vec<Gap>,
    is_in_gap: bool,
    forgotten: u64,
}

impl Locks {
    pub fn holders(&self) -> impl Iterator<Item = &Holder> {
        self.holders.values()
    }

    pub fn holder(&self, hold: HoldId) -> Option<&Holder> {
        self.holders.get(&hold)
    }

    pub fn are_none(&self) -> bool {
        self.families.is_empty()
    }

    pub fn gaps(&self) -> &[Gap] {
        &self.gaps
    }

    /// The gap that has not ended, if any.
    pub fn open_gap(&self) -> Option<&Gap> {
        self.gaps.last().filter(|_| self.is_in_gap)
    }

    /// Fails if no traffic could have produced it.
    pub fn note(
        &mut self,
        at: Nanos,
        note: &Note,
        observer: &mut impl Observer,
    ) -> Result<(), String> {
        match note {
            Note::Lock { when, event } => self.count(*when, event, observer)?,
            Note::GapBegan { since, reason } => {
                // Beyond the limit the last gap grows, so that nothing is claimed for a missed stretch.
                if self.gaps.len() < GAPS_LIMIT {
                    self.gaps.push(Gap { from_ns: *since, until_ns: at, reason: reason.clone() });
                }
                self.is_in_gap = true;
                observer.gap(true);
            }
            Note::GapEnded => {
                self.gaps.last_mut().into_iter().for_each(|gap| gap.until_ns = at);
                self.is_in_gap = false;
                observer.gap(false);
            }
            Note::Forgotten { holds } => self.forgotten = *holds,
            _ => {}
        }
        Ok(())
    }

    /// Lets time pass, so that a lock with no ttl is found out while it is held.
    pub fn advance(&mut self, now: Nanos, observer: &mut impl Observer) {
        let mut holders = mem::take(&mut self.holders);
        holders.values_mut().for_each(|holder| self.check_ttl(holder, now, false, observer));
        self.holders = holders;
    }

    /// Those figures that need no duration.
    pub fn figures(&self) -> Figures {
        let sum = |count: fn(&Family) -> u64| self.families.iter().map(count).sum::<u64>();
        let (acquired, refused) = (sum(|one| one.counted.acquired), sum(|one| one.counted.refused));
        let attempts = acquired + refused;
        Figures {
            attempts,
            acquired,
            refused,
            contended: refused,
            renewals: sum(|one| one.counted.renewals),
            refused_ratio: (attempts > 0).then(|| refused as f64 / attempts as f64),
            hold_ms: self.holds.quantiles(),
            ..Figures::default()
        }
    }

    /// Why the absence of late holders does not show that every lease was kept.
    pub fn inconclusive_reason(&self) -> Option<String> {
        self.families.iter().find_map(Family::inconclusive_reason)
    }

    /// Gives a result the families, and what was missed.
    pub fn complete(&self, result: &mut VariantResult) {
        result.untested.extend((self.forgotten > 0).then(|| Untested {
            name: "forgotten_holds".into(),
            reason: format!(
                "Too many locks were held at once, so {} were not followed to their end. \
                 Narrow the watch with `--keys`.",
                self.forgotten
            ),
        }));
        let of_traffic = || Invariant::all().filter(|one| one.is_of_traffic());
        let mut locks: Vec<_> = self.families.iter().map(|one| one.result(of_traffic())).collect();
        locks.sort_by_key(|family| std::cmp::Reverse(family.acquired));
        (result.locks, result.gaps) = (Some(locks), self.gaps.clone());
    }

    fn count(
        &mut self,
        at: Nanos,
        event: &LockEvent,
        observer: &mut impl Observer,
    ) -> Result<(), String> {
        let absent = |hold| format!("there is no open hold {hold}");
        match *event {
            LockEvent::Granted { hold, ref lock, ref client, ttl, is_sure } => {
                let holder = Holder {
                    key: lock.key.clone(),
                    client: client.clone(),
                    since: at,
                    lease: ttl.map(|ttl| (at, ttl)),
                    family: self.number_of(&lock.family),
                    is_counted: is_sure,
                    lacked_ttl: false,
                    was_near_ttl: false,
                };
                let measures = [
                    Some(Measure::Opened),
                    is_sure.then_some(Measure::Acquired),
                    ttl.map(Measure::Ttl),
                ];
                measures.into_iter().flatten().for_each(|one| self.measure(&holder, one, observer));
                self.holders.insert(hold, holder);
            }
            LockEvent::Renewed { hold, ttl, omitted } => {
                let mut holder = self.holders.remove(&hold).ok_or_else(|| absent(hold))?;
                self.check_ttl(&mut holder, at, false, observer);
                if omitted == 0 {
                    self.check_lease(&mut holder, at, observer);
                }
                (0..omitted).for_each(|_| self.measure(&holder, Measure::Renewed, observer));
                let measure = if holder.lease.is_some() {
                    Some(Measure::Renewed)
                } else {
                    ttl.map(Measure::Ttl)
                };
                measure.into_iter().for_each(|one| self.measure(&holder, one, observer));
                self.families[holder.family].sets_ttl_later |=
                    holder.lease.is_none() && ttl.is_some();
                holder.lease = ttl.map(|ttl| (at, ttl));
                self.holders.insert(hold, holder);
            }
            LockEvent::Ended { hold, how } => {
                let holder = self.holders.remove(&hold).ok_or_else(|| absent(hold))?;
                self.close(holder, at, how, observer);
            }
            LockEvent::Refused { ref lock } => self.measure_lock(lock, Measure::Refused, observer),
            LockEvent::DeletedLate { ref lock } => {
                self.measure_lock(lock, Measure::Risk(LockRisk::LateRelease), observer)
            }
            LockEvent::CheckedLate { ref lock } => {
                self.measure_lock(lock, Measure::Risk(LockRisk::LateCheck), observer)
            }
            // These are the longest holds, so without them the times would look safe beside the ttl.
            LockEvent::Returned(ref returned) => {
                let length = at.saturating_sub(returned.granted);
                self.measure_lock(&returned.lock, Measure::Held(length), observer);
            }
        }
        Ok(())
    }

    fn close(&mut self, mut holder: Holder, at: Nanos, how: HoldEnd, observer: &mut impl Observer) {
        if !holder.is_counted {
            let outcome =
                if how == HoldEnd::Withdrawn { Measure::Refused } else { Measure::Acquired };
            self.measure(&holder, outcome, observer);
        }
        holder.is_counted |= how == HoldEnd::Released;
        let is_release = matches!(how, HoldEnd::Released | HoldEnd::Deleted);
        self.check_ttl(&mut holder, at, is_release, observer);
        if is_release {
            let length = at.saturating_sub(holder.since);
            self.measure(&holder, Measure::Held(length), observer);
            self.check_lease(&mut holder, at, observer);
        }
        if how == HoldEnd::Deleted {
            self.measure(&holder, Measure::Risk(LockRisk::UncheckedRelease), observer);
        }
        self.measure(&holder, Measure::Closed(how), observer);
    }

    fn check_ttl(
        &mut self,
        holder: &mut Holder,
        now: Nanos,
        is_over: bool,
        observer: &mut impl Observer,
    ) {
        let is_overdue = is_over || now.saturating_sub(holder.since) >= TTL_PATIENCE_NS;
        // Where a second command gives the ttl, a refusal has none either.
        let may_be_refusal = !holder.is_counted && self.families[holder.family].sets_ttl_later;
        if holder.lease.is_none()
            && is_overdue
            && !may_be_refusal
            && !mem::replace(&mut holder.lacked_ttl, true)
        {
            self.measure(holder, Measure::Risk(LockRisk::NoTtl), observer);
        }
    }

    fn check_lease(&mut self, holder: &mut Holder, now: Nanos, observer: &mut impl Observer) {
        let Some((since, ttl)) = holder.lease else { return };
        let used = (now.saturating_sub(since) as f64 / ttl.max(1) as f64).min(1.0);
        self.measure(holder, Measure::LeaseUsed(used), observer);
        if used > NEAR_TTL && !mem::replace(&mut holder.was_near_ttl, true) {
            self.measure(holder, Measure::Risk(LockRisk::NearTtl), observer);
        }
    }

    fn measure(&mut self, holder: &Holder, measure: Measure, observer: &mut impl Observer) {
        self.add(holder.family, &holder.key, measure, observer);
    }

    pub fn measure_lock(
        &mut self,
        lock: &LockName,
        measure: Measure,
        observer: &mut impl Observer,
    ) {
        let number = self.number_of(&lock.family);
        self.add(number, &lock.key, measure, observer);
    }

    fn add(
        &mut self,
        number: usize,
        key: &Arc<str>,
        measure: Measure,
        observer: &mut impl Observer,
    ) {
        match measure {
            Measure::Acquired | Measure::Refused | Measure::Renewed | Measure::Held(_)
                if self.is_warming_up =>
            {
                return;
            }
            Measure::Held(length) => self.holds.record(length),
            _ => {}
        }
        let family = &mut self.families[number];
        family.add(key, measure);
        observer.measure(number, &family.counted.pattern, measure);
    }

    fn number_of(&mut self, pattern: &Arc<str>) -> usize {
        if let Some(&number) = self.numbers.get(pattern) {
            return number;
        }
        if self.families.len() < FAMILIES_LIMIT {
            self.numbers.insert(pattern.clone(), self.families.len());
            self.families.push(Family::new(pattern));
        } else if self.families.len() == FAMILIES_LIMIT {
            self.families.push(Family::new(OTHER_FAMILIES));
        }
        self.families.len() - 1
    }
}
