//! The names of a lock's keys and channels, and its Cluster slot.

use std::fmt;

use crate::Error;

pub(super) const SLOTS: usize = 16384;
pub(super) const REDISSON_CHANNEL: &str = "redisson_lock__channel:";

/// A name made from a lock's, by Redisson's rule: braces are added unless it has one already.
pub(super) struct Derived<'a>(pub &'a str, pub &'a str);

impl fmt::Display for Derived<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(prefix, name) = *self;
        let (open, close) = if name.contains('{') { ("", "") } else { ("{", "}") };
        [prefix, open, name, close].iter().try_for_each(|part| formatter.write_str(part))
    }
}

/// The ledger, the queue and the waiters. Redisson's rule would give `a` and `{a}` the same keys,
/// so a name with a brace gets another separator.
pub(super) fn private_keys(name: &str) -> [Derived<'_>; 3] {
    let prefixes = if name.contains('{') {
        ["lockstorm:ledger=", "lockstorm:queue=", "lockstorm:waiters="]
    } else {
        ["lockstorm:ledger:", "lockstorm:queue:", "lockstorm:waiters:"]
    };
    prefixes.map(|prefix| Derived(prefix, name))
}

pub(super) fn shared_counter(name: &str) -> Derived<'_> {
    Derived("redisson_lock_token:", name)
}

/// The lock names that a Redisson channel may stand for.
pub(super) fn names_of_channel(channel: &str) -> impl Iterator<Item = &str> {
    let tagged = channel.strip_prefix(REDISSON_CHANNEL);
    let bare = tagged.and_then(|name| name.strip_prefix('{')?.strip_suffix('}'));
    tagged.into_iter().chain(bare)
}

fn hash_tag(name: &str) -> Option<&str> {
    let (tag, _) = name.split_once('{')?.1.split_once('}')?;
    (!tag.is_empty()).then_some(tag)
}

pub(super) fn slot(name: &str) -> u16 {
    let hashed = hash_tag(name).unwrap_or(name);
    crc16::State::<crc16::XMODEM>::calculate(hashed.as_bytes()) % SLOTS as u16
}

/// Refuses names whose derived keys would fall in another slot.
pub(crate) fn check_cluster_name(name: &str) -> Result<(), Error> {
    if name.contains(['{', '}']) && hash_tag(name).is_none() {
        return Err(Error::Invalid(format!(
            "the lock name {name:?} has braces but no hash tag, which a cluster cannot serve: \
             write a tag such as \"{{order}}:17\", or leave the braces out"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::protocol::simulation::seeded;

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn a_name_is_accepted_for_a_cluster_if_its_keys_share_its_slot(name in "[ab{}]{1,6}") {
            let together = private_keys(&name).iter().all(|key| slot(&key.to_string()) == slot(&name));
            prop_assert_eq!(check_cluster_name(&name).is_ok(), together);
        }

        #[test]
        fn different_names_have_different_keys(one in "[a{}]{1,3}", other in "[a{}]{1,3}") {
            let [one_key, other_key] = [&one, &other].map(|name| private_keys(name)[0].to_string());
            prop_assert_eq!(one_key == other_key, one == other);
        }
    }
}
