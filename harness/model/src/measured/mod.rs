//! Durations that were measured, for a load to draw from.
//!
//! A saved run has them written out in each variant, so many are summed up in few groups.

mod column;
mod number;
mod psql;
mod summary;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

pub use column::{Layout, Unreadable, read};
pub use number::DecimalMark;

use crate::limits;

/// How far apart the durations of a group may be at first, and how that grows until few enough remain.
const FIRST_WIDTH: f64 = 0.001;
const WIDENING: f64 = 1.2;

/// Never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Measured {
    /// Each distinct duration in rising order, with how many were that long or shorter.
    ranks: Arc<[(Duration, u64)]>,
}

impl Measured {
    /// From how often each duration occurred. Nothing, if none did.
    ///
    /// Beyond [`limits::MEASURED_GROUPS`], neighbours are replaced by their mean. That keeps the mean of
    /// all, which decides a queue's length. The longest, which decides a ttl, stays as it is.
    pub fn new(counts: impl IntoIterator<Item = (Duration, u64)>) -> Option<Self> {
        let mut distinct = Vec::from_iter(counts);
        distinct.sort_unstable_by_key(|&(length, _)| length);
        distinct.dedup_by(|(length, count), (kept_length, total)| {
            let is_same = length == kept_length;
            if is_same {
                *total += *count;
            }
            is_same
        });
        let (&longest, shorter) = distinct.split_last()?;
        let (mut groups, mut width) = (shorter.to_vec(), FIRST_WIDTH);
        while groups.len() >= limits::MEASURED_GROUPS {
            groups = grouped(shorter, width);
            width *= WIDENING;
        }
        let ranks = groups.into_iter().chain([longest]).scan(0, |total, (length, count)| {
            *total += count;
            Some((length, *total))
        });
        Some(Self { ranks: ranks.collect() })
    }

    /// Each distinct duration in rising order, with how often it occurred.
    pub fn counts(&self) -> impl Iterator<Item = (Duration, u64)> {
        self.ranks.iter().scan(0, |before, &(length, rank)| {
            Some((length, rank - std::mem::replace(before, rank)))
        })
    }

    pub fn total(&self) -> u64 {
        self.ranks[self.ranks.len() - 1].1
    }

    /// The duration that `rank` others come before. `rank` is below the total.
    pub fn at_rank(&self, rank: u64) -> Duration {
        self.ranks[self.ranks.partition_point(|&(_, up_to)| up_to <= rank)].0
    }

    pub fn bounds(&self) -> (Duration, Duration) {
        (self.at_rank(0), self.at_rank(self.total() - 1))
    }
}

/// No duration of a group is longer than its first by more than the share `width`.
fn grouped(mut rest: &[(Duration, u64)], width: f64) -> Vec<(Duration, u64)> {
    let mut groups = Vec::new();
    while let Some(&(first, _)) = rest.first() {
        let end = first + first.mul_f64(width);
        let (group, later) = rest.split_at(rest.partition_point(|&(length, _)| length <= end));
        let count: u64 = group.iter().map(|(_, count)| count).sum();
        let sum: u128 =
            group.iter().map(|&(length, count)| length.as_nanos() * u128::from(count)).sum();
        let mean = Duration::from_nanos((sum / u128::from(count)) as u64);
        groups.push((to_four_figures(mean).clamp(first, group[group.len() - 1].0), count));
        rest = later;
    }
    groups
}

fn to_four_figures(length: Duration) -> Duration {
    let nanoseconds = length.as_nanos() as u64;
    let step = 10_u64.pow(nanoseconds.max(1).ilog10().saturating_sub(3));
    Duration::from_nanos((nanoseconds + step / 2) / step * step)
}
