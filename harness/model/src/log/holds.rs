//! A log's holds, and which of them are one grant.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;
use string_interner::Symbol as _;

use super::stamp::Stamp;

/// A key's or an owner's number.
pub type Symbol = string_interner::symbol::SymbolU32;

#[derive(Clone, Copy)]
pub struct Hold {
    pub key: Symbol,
    pub owner: Symbol,
    pub enter: Stamp,
    /// The last moment at which it is known to have held. For an open hold that is its entry, since
    /// its owner may have died at once.
    pub exit: Stamp,
    /// Whether it never ended.
    pub is_open: bool,
    pub token: Option<u64>,
}

impl Hold {
    pub fn new(
        key: Symbol,
        owner: Symbol,
        enter: Stamp,
        exit: Option<Stamp>,
        token: Option<u64>,
    ) -> Self {
        Self { key, owner, enter, exit: exit.unwrap_or(enter), is_open: exit.is_none(), token }
    }

    pub fn length(&self) -> u64 {
        self.exit.abs_diff(self.enter)
    }

    /// A hold of no length goes before one that starts with it, since they only touch.
    fn place(&self) -> impl Ord + use<> {
        (self.enter, self.exit, self.token, self.key, self.owner)
    }

    /// Whether `inner`, which starts no sooner, is this grant again. Two tokens are two grants.
    fn includes(&self, inner: &Self) -> bool {
        let is_inside = match self.token.zip(inner.token) {
            Some((outer_token, inner_token)) => {
                outer_token == inner_token && inner.enter <= self.exit
            }
            None => inner.enter < self.exit || inner.enter == self.enter,
        };
        (self.key, self.owner) == (inner.key, inner.owner) && is_inside
    }
}

/// Leaves one hold for each grant, in the order of their entries. `keys` and `owners` are how many there
/// are. Returns how many holds were re-entries, without those that only repeat a line.
pub fn arrange(holds: &mut Vec<Hold>, keys: usize, owners: usize) -> u64 {
    holds.sort_unstable_by_key(Hold::place);
    // Finding re-entries takes two more sorts, so only the holds that may have any go through them.
    let suspects = may_reenter(holds, keys, owners);
    if suspects.is_empty() {
        return 0;
    }
    let is_suspect = |hold: &mut Hold| suspects.contains(&(hold.key, hold.owner));
    let mut suspected = Vec::from_iter(holds.extract_if(.., is_suspect));
    let reentries = merge_reentries(&mut suspected);
    holds.extend(suspected);
    // The stable sort takes the part that is in order as it is.
    holds.sort_by_key(Hold::place);
    reentries
}

/// Each key and owner with a hold that begins while both are still in another. `holds` are in order.
fn may_reenter(holds: &[Hold], keys: usize, owners: usize) -> FxHashSet<(Symbol, Symbol)> {
    let (mut key_exits, mut owner_exits) = (vec![None; keys], vec![None; owners]);
    let meets = |latest_exit: &mut Option<Stamp>, hold: &Hold| {
        let before = *latest_exit;
        *latest_exit = before.max(Some(hold.exit));
        before >= Some(hold.enter)
    };
    let suspects = holds.iter().filter(|hold| {
        let is_key_busy = meets(&mut key_exits[hold.key.to_usize()], hold);
        meets(&mut owner_exits[hold.owner.to_usize()], hold) && is_key_busy
    });
    suspects.map(|hold| (hold.key, hold.owner)).collect()
}

/// Makes an owner's hold that begins inside another of its own part of that one.
fn merge_reentries(holds: &mut Vec<Hold>) -> u64 {
    let mut reentries = 0;
    // By token first, so that another grant to the same owner cannot come between the two.
    for is_by_token in [true, false] {
        holds.sort_unstable_by_key(|hold| {
            let grant = (hold.key, hold.owner, hold.token.filter(|_| is_by_token));
            (grant, hold.enter, Reverse(hold.exit), hold.is_open, hold.token)
        });
        holds.dedup_by(|inner, outer| {
            let is_part = (!is_by_token || inner.token == outer.token) && outer.includes(inner);
            if is_part {
                reentries += u64::from(inner.enter > outer.enter);
                outer.exit = outer.exit.max(inner.exit);
            }
            is_part
        });
    }
    reentries
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn no_reentry_is_among_the_holds_that_are_not_suspected(
            lines in prop::collection::vec(
                (0..3_usize, 0..3_usize, 0..40_i64, prop::option::of(0..6_i64), prop::option::of(0..3_u64)),
                0..24,
            ),
        ) {
            let symbol = |number| Symbol::try_from_usize(number).unwrap();
            let mut all = Vec::from_iter(lines.into_iter().map(|(key, owner, enter, length, token)| {
                Hold::new(symbol(key), symbol(owner), enter, length.map(|it| enter + it), token)
            }));
            let mut arranged = all.clone();
            prop_assert_eq!(arrange(&mut arranged, 3, 3), merge_reentries(&mut all));
            all.sort_by_key(Hold::place);
            let whole = |hold: &Hold| (hold.place(), hold.is_open);
            prop_assert!(arranged.iter().map(whole).eq(all.iter().map(whole)));
        }
    }
}
