//! A log's holds, and which of them are one grant.

use std::cmp::Reverse;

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

/// Makes an owner's hold that begins inside another of its own part of that one. Returns how many
/// there were, without those that only repeat a line.
pub fn merge_reentries(holds: &mut Vec<Hold>) -> u64 {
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
