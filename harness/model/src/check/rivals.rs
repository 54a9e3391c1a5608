//! The open holds that an entry may have come upon, in the order to try them.

use super::by_key::ByKey;
use crate::attempt::Attempt;
use crate::history::Key;

/// The latest holder is the one whose lock went. Only skew can clear it and not an older one.
///
/// One skew for all that clears the oldest clears them all, so a log whose holds all overlap costs no
/// search. Shards have a skew for each pair, and at most a hold for each client.
pub fn of(holders: &ByKey<Attempt>, key: Key, is_sharded: bool) -> impl Iterator<Item = &Attempt> {
    let from_oldest = holders.upwards(key, 0).map(|(_, holder)| holder);
    holders.highest(key).into_iter().chain(from_oldest.take(if is_sharded {
        usize::MAX
    } else {
        1
    }))
}
