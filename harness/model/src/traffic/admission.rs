//! Holds a family's events back until it has shown itself to be one of locks.
//!
//! A cache entry looks like a grant at first, and not even its name may reach the history.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::patterns::FamilyId;
use crate::history::{HoldId, LockEvent};
use crate::time::Nanos;

/// How many ended holds and other events wait for each family, and for all together.
const FAMILY_LIMIT: usize = 256;
const LIMIT: usize = 16_384;

pub type Stamped = (Nanos, LockEvent);

#[derive(Default)]
pub struct Admission {
    families: Vec<Waiting>,
    waiting: usize,
}

#[derive(Default)]
struct Waiting {
    is_lock: bool,
    /// Each open hold's grant, its first renewal, which may be what gave it a ttl, and its latest.
    open: FxHashMap<HoldId, Vec<Stamped>>,
    /// An ended hold's events are kept or dropped together.
    past: VecDeque<Vec<Stamped>>,
}

impl Admission {
    /// Gives the event back if its family is one of locks.
    pub fn pass(&mut self, family: FamilyId, stamped: Stamped) -> Option<Stamped> {
        let is_full = self.waiting >= LIMIT;
        let family = self.family(family);
        let mut story = match stamped.1 {
            _ if family.is_lock => return Some(stamped),
            LockEvent::Granted { hold, .. } => {
                family.open.insert(hold, vec![stamped]);
                return None;
            }
            LockEvent::Renewed { hold, ttl, .. } => {
                let story = family.open.get_mut(&hold)?;
                let omitted = match story.get(2) {
                    Some((_, LockEvent::Renewed { omitted, .. })) => omitted.saturating_add(1),
                    _ => 0,
                };
                story.truncate(2);
                story.reserve_exact(1);
                story.push((stamped.0, LockEvent::Renewed { hold, ttl, omitted }));
                return None;
            }
            LockEvent::Ended { hold, .. } => family.open.remove(&hold)?,
            _ => Vec::new(),
        };
        if family.open.capacity() > 4 * family.open.len() + FAMILY_LIMIT {
            family.open.shrink_to_fit();
        }
        story.reserve_exact(1);
        story.push(stamped);
        family.past.push_back(story);
        if is_full || family.past.len() > FAMILY_LIMIT {
            family.past.pop_front();
        } else {
            self.waiting += 1;
        }
        None
    }

    /// Returns what was held back, oldest first.
    pub fn admit(&mut self, family: FamilyId) -> Vec<Stamped> {
        let admitted = Waiting { is_lock: true, ..Waiting::default() };
        let Waiting { open, past, .. } = std::mem::replace(self.family(family), admitted);
        self.waiting -= past.len();
        let mut all: Vec<_> = past.into_iter().chain(open.into_values()).flatten().collect();
        all.sort_by_key(|(at, _)| *at);
        all
    }

    fn family(&mut self, family: FamilyId) -> &mut Waiting {
        if self.families.len() <= family {
            self.families.resize_with(family + 1, Waiting::default);
        }
        &mut self.families[family]
    }
}
