//! The names of a lock's keys and channels, and its Cluster slot.

use std::sync::LazyLock;

use super::Settings;
use crate::Error;

pub(super) const SLOTS: usize = 16384;
pub(super) const REDISSON_CHANNEL: &str = "redisson_lock__channel:";
pub(super) const FLOOR: &str = "lockstorm:floor:";
pub(super) const QUEUE_KINDS: [&str; 2] = ["lockstorm:claims", "lockstorm:order"];

/// The parts of a name made from a lock's, by Redisson's rule: braces are added unless it has one already.
pub(super) fn derived<'a>(prefix: &'a str, name: &'a str) -> [&'a str; 4] {
    if name.contains('{') { [prefix, "", name, ""] } else { [prefix, "{", name, "}"] }
}

/// The parts of a key of one of the [`QUEUE_KINDS`]. Redisson's rule would give `a` and `{a}` the
/// same keys, so a name with a brace gets another separator.
pub(super) fn private<'a>(kind: &'a str, name: &'a str) -> [&'a str; 4] {
    if name.contains('{') { [kind, "=", name, ""] } else { [kind, ":{", name, "}"] }
}

/// The parts of a key that all locks share. Where there are slots, each slot has its own.
pub(super) fn common<'a>(kind: &'a str, slot: u16, settings: &'a Settings) -> [&'a str; 3] {
    [kind, if settings.mode.has_slots() { tag_of_slot(slot) } else { "" }, &settings.scope]
}

/// The key of one of this client's pages of receipts.
pub(super) fn receipts(page: u64, slot: u16, settings: &Settings) -> String {
    let [kind, tag, scope] = common("lockstorm:receipts:", slot, settings);
    [kind, tag, scope, ":", itoa::Buffer::new().format(page), ":", &settings.client].concat()
}

pub(super) fn shared_counter(name: &str) -> [&str; 4] {
    derived("redisson_lock_token:", name)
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

/// A hash tag, with its braces, that falls in `wanted`.
pub(super) fn tag_of_slot(wanted: u16) -> &'static str {
    static TAGS: LazyLock<Vec<String>> = LazyLock::new(|| {
        let mut tags = vec![String::new(); SLOTS];
        // The numbers below this are enough to reach every slot.
        for number in 0..110_000 {
            let tag = &mut tags[usize::from(slot(itoa::Buffer::new().format(number)))];
            if tag.is_empty() {
                *tag = format!("{{{number}}}");
            }
        }
        tags
    });
    &TAGS[usize::from(wanted)]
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

    #[test]
    fn every_slot_has_a_tag() {
        for wanted in 0..SLOTS as u16 {
            assert_eq!(slot(&format!("before{}{{after}}", tag_of_slot(wanted))), wanted);
        }
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn a_name_is_accepted_for_a_cluster_if_its_keys_share_its_slot(name in "[ab{}]{1,6}") {
            let together = QUEUE_KINDS.iter().all(|kind| slot(&private(kind, &name).concat()) == slot(&name));
            prop_assert_eq!(check_cluster_name(&name).is_ok(), together);
        }

        #[test]
        fn different_names_have_different_keys(one in "[a{}]{1,3}", other in "[a{}]{1,3}") {
            let [one_key, other_key] = [&one, &other].map(|name| private(QUEUE_KINDS[0], name).concat());
            prop_assert_eq!(one_key == other_key, one == other);
        }
    }
}
