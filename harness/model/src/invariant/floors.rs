//! The highest token of each key, kept so that a million keys do not cost a cache miss a hold.

use rustc_hash::FxHashMap;

use crate::history::Key;

/// Few enough to stay in the processor's cache.
const RECENT_MAX: usize = if cfg!(test) { 3 } else { 2048 };

#[derive(Default)]
pub struct Floors {
    recent: FxHashMap<Key, u64>,
    older: FxHashMap<Key, u64>,
    /// Tokens that rise across keys, as those from a clock do, exceed this and need no look at `older`.
    older_highest: u64,
}

impl Floors {
    /// The key's floor, unless `token` exceeds it.
    pub fn not_exceeded_by(&self, key: Key, token: u64) -> Option<u64> {
        let older = if token > self.older_highest { None } else { self.older.get(&key) };
        self.recent.get(&key).max(older).copied().filter(|&floor| token <= floor)
    }

    pub fn has(&self, key: Key) -> bool {
        self.recent.contains_key(&key) || self.older.contains_key(&key)
    }

    pub fn raise(&mut self, key: Key, token: u64) {
        raise(&mut self.recent, key, token);
        if self.recent.len() == RECENT_MAX {
            // In a loop this tight, the misses overlap.
            for (key, token) in self.recent.drain() {
                raise(&mut self.older, key, token);
                self.older_highest = token.max(self.older_highest);
            }
        }
    }
}

fn raise(floors: &mut FxHashMap<Key, u64>, key: Key, token: u64) {
    let floor = floors.entry(key).or_default();
    *floor = token.max(*floor);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn it_behaves_as_one_map(calls in prop::collection::vec((0..6_u64, 0..20_u64), 0..60)) {
            let (mut floors, mut plain) = (Floors::default(), FxHashMap::default());
            for (key, token) in calls {
                let expected = plain.get(&key).copied().filter(|&floor| token <= floor);
                prop_assert_eq!(floors.not_exceeded_by(key, token), expected);
                floors.raise(key, token);
                raise(&mut plain, key, token);
            }
        }
    }
}
