//! Pairs acquires with releases, whatever the order of their lines.
//!
//! A release ends its owner's latest acquire that is still open. That is right for re-entry, and for
//! an owner that died holding and came back under the same name: its old hold stays open.

use super::holds::{Hold, Symbol};
use super::layout::Action;
use super::stamp::Stamp;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    pub key: Symbol,
    pub owner: Symbol,
    pub at: Stamp,
    pub action: Action,
    pub token: Option<u64>,
}

/// Adds the holds. Returns how many releases had no acquire.
pub fn pair(mut events: Vec<Event>, holds: &mut Vec<Hold>) -> u64 {
    events.sort_unstable();
    let mut unmatched = 0;
    for own in events.chunk_by_mut(|one, other| (one.key, one.owner) == (other.key, other.owner)) {
        let is_by_token = own.iter().all(|event| event.token.is_some());
        if is_by_token {
            own.sort_by_key(|event| event.token);
        }
        for series in own.chunk_by(|one, other| !is_by_token || one.token == other.token) {
            unmatched += pair_series(series, holds);
        }
    }
    unmatched
}

/// A coarse clock gives an owner's release and its next acquire one stamp, and so it does the two ends
/// of a brief hold. The release came first only if a hold was open, and a later release is waiting.
fn pair_series(series: &[Event], holds: &mut Vec<Hold>) -> u64 {
    let moments = series.chunk_by(|one, other| one.at == other.at);
    let moments: Vec<(&[Event], &[Event])> = moments
        .map(|moment| {
            moment.split_at(moment.partition_point(|event| event.action == Action::Acquired))
        })
        .collect();
    let mut waiting = vec![0_usize; moments.len() + 1];
    for (index, (acquires, releases)) in moments.iter().enumerate().rev() {
        waiting[index] = (waiting[index + 1] + releases.len()).saturating_sub(acquires.len());
    }

    let (mut open, mut unmatched) = (Vec::new(), 0);
    let mut close = |open: &mut Vec<&Event>, release: &Event| match open.pop() {
        Some(acquire) => holds.push(acquire.hold(Some(release))),
        None => unmatched += 1,
    };
    for ((acquires, releases), &waiting) in moments.into_iter().zip(&waiting[1..]) {
        let mut releases = releases.iter();
        let came_first = open.len().min(waiting);
        releases.by_ref().take(came_first).for_each(|release| close(&mut open, release));
        for acquire in acquires {
            open.push(acquire);
            releases.next().inspect(|release| close(&mut open, release));
        }
        releases.for_each(|release| close(&mut open, release));
    }
    holds.extend(open.iter().map(|acquire| acquire.hold(None)));
    unmatched
}

impl Event {
    fn hold(&self, release: Option<&Self>) -> Hold {
        let token = self.token.or(release.and_then(|release| release.token));
        Hold::new(self.key, self.owner, self.at, release.map(|release| release.at), token)
    }
}
