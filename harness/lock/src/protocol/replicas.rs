//! How many replicas must acknowledge a primary's writes.
//!
//! Any replica may be promoted, so all that keep up are counted. One that stops acknowledging may be
//! dead, or may be the new primary. So the count falls only after a shortfall has lasted for longer
//! than the news of a failover takes, and only with an *endorsement*: the word of the Sentinels, the
//! cluster or the address that this server is still the primary. One that is cut off gets none.

use std::time::Duration;

use super::Time;

/// The Sentinel that leads a failover tells the others within about a second and a half.
pub(crate) const SHORTFALL_MIN: Duration = Duration::from_secs(3);
/// A primary whose replicas may come back does without them for this long after each endorsement.
const ENDORSEMENT_LIFE: Duration = Duration::from_secs(4);

/// What a primary says of its replicas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ReplicaReport {
    /// They are connected and have the data, though they may have stalled since.
    pub online: u32,
    /// Those of them that have acknowledged everything up to a moment ago.
    pub current: u32,
    /// Those of them that have acknowledged nothing for longer than [`SHORTFALL_MIN`].
    pub silent: u32,
    /// They were acknowledging at the last report, and are no longer online.
    pub departed: u32,
    /// They are connected and still fetching the data.
    pub syncing: u32,
}

/// Evidence that a server is still the primary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Endorsement {
    /// When it was asked for.
    pub asked: Time,
    /// A replica with the data is alive, and so could be promoted.
    pub has_live_replica: bool,
    /// Some replica, alive or not, is known to those who would promote it.
    pub may_fail_over: bool,
}

#[derive(Clone, Copy, Debug)]
struct Shortfall {
    /// When it will have lasted long enough for the count to fall.
    due: Time,
    /// How many acknowledged the last write, if any was waited for.
    acknowledged: Option<u32>,
    /// How many the last report since it began had online.
    online: Option<u32>,
}

impl Shortfall {
    fn since(since: Time) -> Self {
        Self { due: since + SHORTFALL_MIN, acknowledged: None, online: None }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Replicas {
    /// The application chose the count, so it never changes.
    is_fixed: bool,
    counted: u32,
    online: u32,
    had_replica: bool,
    may_fail_over: bool,
    endorsed_until: Time,
    shortfall: Option<Shortfall>,
}

impl Replicas {
    pub fn new(fixed: Option<u32>) -> Self {
        Self { is_fixed: fixed.is_some(), counted: fixed.unwrap_or(0), ..Self::default() }
    }

    /// The link leads to another server than before. `expected` is how many live replicas the
    /// Sentinels or the cluster know it to have.
    pub fn new_primary(&mut self, report: ReplicaReport, expected: u32, may_fail_over: bool) {
        (self.shortfall, self.endorsed_until) = (None, Time::ZERO);
        if !self.is_fixed {
            self.counted = report.online.max(expected.saturating_sub(report.syncing));
            self.had_replica |= self.counted > 0 || may_fail_over;
            (self.online, self.may_fail_over) = (report.online, may_fail_over);
        }
    }

    pub fn required(&self, now: Time) -> u32 {
        self.counted.max((self.may_fail_over && now >= self.endorsed_until).into())
    }

    /// Whether too few replicas acknowledge, so that no write can be relied on.
    pub fn is_short(&self) -> bool {
        self.shortfall.is_some()
    }

    /// Whether a primary that had a replica now grants without one.
    pub fn is_unreplicated(&self, now: Time) -> bool {
        self.had_replica && self.required(now) == 0
    }

    /// Whether a replica is online that would be counted if it kept up.
    pub fn may_rise(&self) -> bool {
        !self.is_fixed && self.online > self.counted
    }

    /// Whether an endorsement would change anything.
    pub fn wants_endorsement(&self, now: Time) -> bool {
        self.may_fail_over && self.counted == 0 || self.may_fall(now)
    }

    /// `count` replicas answered a WAIT that was `sent` then.
    pub fn acknowledged(&mut self, now: Time, sent: Time, count: u32) {
        let shortfall = self.shortfall.unwrap_or(Shortfall::since(sent));
        self.shortfall = (count < self.required(now))
            .then_some(Shortfall { acknowledged: Some(count), ..shortfall });
    }

    pub fn reported(&mut self, now: Time, report: ReplicaReport) {
        if self.is_fixed {
            return;
        }
        self.online = report.online;
        self.counted = self.counted.max(report.current);
        if report.departed > 0 {
            // WAIT does not say who acknowledged, so no newcomer may stand in for one that has left.
            self.counted = self.counted.max(report.online + report.syncing + report.departed);
        }
        self.had_replica |= self.counted > 0;
        let heard = report.online - report.silent;
        if report.online < self.counted {
            self.shortfall.get_or_insert(Shortfall::since(now));
        } else if heard < self.counted {
            // The primary has seen this shortfall for long enough, so no client need wait it out again.
            self.shortfall.get_or_insert(Shortfall {
                due: now,
                acknowledged: Some(heard),
                online: None,
            });
        }
        // One more has left, and it may be the new primary, so the wait for that news starts again.
        if let Some(shortfall) = &mut self.shortfall
            && (shortfall.online.replace(report.online) > Some(report.online)
                || report.departed > 0)
        {
            shortfall.due = now + SHORTFALL_MIN;
        }
    }

    pub fn endorsed(&mut self, endorsement: Endorsement) {
        if self.is_fixed {
            return;
        }
        if let Some(shortfall) = self.shortfall.filter(|_| self.may_fall(endorsement.asked)) {
            let left = self.online.min(shortfall.acknowledged.unwrap_or(u32::MAX));
            // Replication that has only stalled is waited for, since such a replica can be promoted.
            self.counted = self.counted.min(left.max(endorsement.has_live_replica.into()));
            if self.counted <= left {
                self.shortfall = None;
            }
        }
        self.may_fail_over = endorsement.may_fail_over;
        self.endorsed_until = endorsement.asked + ENDORSEMENT_LIFE;
        if self.counted == 0 {
            self.shortfall = None;
        }
    }

    fn may_fall(&self, now: Time) -> bool {
        !self.is_fixed && self.shortfall.is_some_and(|shortfall| now >= shortfall.due)
    }
}

#[cfg(test)]
mod tests;
