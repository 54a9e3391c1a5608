//! An ordered map for each key, at the price of one hash while the key has a single entry.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::mem;

use rustc_hash::FxHashMap;

use crate::history::Key;

/// A sound lock gives a key one hold or token at a time, and a broken one may give it thousands.
pub struct ByKey<V> {
    highest: FxHashMap<Key, (u64, V)>,
    lower: BTreeMap<(Key, u64), V>,
}

impl<V> Default for ByKey<V> {
    fn default() -> Self {
        Self { highest: FxHashMap::default(), lower: BTreeMap::new() }
    }
}

impl<V> ByKey<V> {
    /// Keeps the value that `number` has already, if it has one.
    pub fn add(&mut self, key: Key, number: u64, value: V) {
        let highest = match self.highest.entry(key) {
            Entry::Vacant(entry) => {
                entry.insert((number, value));
                return;
            }
            Entry::Occupied(entry) => entry.into_mut(),
        };
        let (number, value) = match number.cmp(&highest.0) {
            Ordering::Equal => return,
            Ordering::Less => (number, value),
            Ordering::Greater => mem::replace(highest, (number, value)),
        };
        self.lower.entry((key, number)).or_insert(value);
    }

    pub fn remove(&mut self, key: Key, number: u64) {
        let Entry::Occupied(mut highest) = self.highest.entry(key) else { return };
        if highest.get().0 != number {
            self.lower.remove(&(key, number));
        } else if let Some((&next, _)) = self.lower.range((key, 0)..(key, number)).next_back() {
            highest.insert((next.1, self.lower.remove(&next).expect("it was just found")));
        } else {
            highest.remove();
        }
    }

    pub fn get_mut(&mut self, key: Key, number: u64) -> Option<&mut V> {
        match self.highest.get_mut(&key)? {
            (highest, value) if *highest == number => Some(value),
            _ => self.lower.get_mut(&(key, number)),
        }
    }

    pub fn lowest(&self, key: Key) -> Option<u64> {
        self.upwards(key, 0).next().map(|(number, _)| number)
    }

    pub fn highest(&self, key: Key) -> Option<&V> {
        self.highest.get(&key).map(|(_, value)| value)
    }

    /// The key's entries from the number `first` upwards.
    pub fn upwards(&self, key: Key, first: u64) -> impl Iterator<Item = (u64, &V)> {
        let highest = self.highest.get(&key).filter(|(number, _)| *number >= first);
        let lower = highest.map(|(last, _)| self.lower.range((key, first)..(key, *last)));
        let lower = lower.unwrap_or_default().map(|((_, number), value)| (*number, value));
        lower.chain(highest.map(|(number, value)| (*number, value)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn it_behaves_as_one_ordered_map(
            calls in prop::collection::vec((any::<bool>(), 0..2_u64, 0..5_u64, 0..5_u64), 0..60),
        ) {
            let (mut map, mut plain) = (ByKey::default(), BTreeMap::new());
            for (value, (adds, key, number, probe)) in calls.into_iter().enumerate() {
                if adds {
                    map.add(key, number, value);
                    plain.entry((key, number)).or_insert(value);
                } else {
                    map.remove(key, number);
                    plain.remove(&(key, number));
                }
                prop_assert_eq!(map.get_mut(key, probe), plain.get_mut(&(key, probe)));
                let from = |first| plain.range((key, first)..(key + 1, 0));
                prop_assert_eq!(map.highest(key), from(0).next_back().map(|(_, value)| value));
                let expected = from(probe).map(|(&(_, number), value)| (number, value));
                prop_assert!(map.upwards(key, probe).eq(expected));
            }
        }
    }
}
