//! Learns what each script is for from what it has been seen to do.

use rustc_hash::FxHashMap;

use super::line::{hash, unescape};
use super::patterns::FamilyId;

/// An application that puts its values into its scripts' text makes a new one for each call.
const LIMIT: usize = 4096;
const OPERATION_LIMIT_BYTES: usize = 12;

#[derive(Clone, Copy, Default)]
pub struct Habits {
    /// It has taken a key after it had looked at it, so when it only looks, it was refused.
    pub grants: bool,
    /// A bit for each family in which it has, by the family's number. Some families share a bit.
    families: u128,
    /// It has renewed or released a lock.
    pub writes: bool,
    /// It has come from a holder, and left the lock as it was.
    pub looks: bool,
}

impl Habits {
    pub fn note_grant(&mut self, family: FamilyId) {
        self.grants = true;
        self.families |= bit(family);
    }

    pub fn grants_in(self, family: FamilyId) -> bool {
        self.families & bit(family) != 0
    }
}

fn bit(family: FamilyId) -> u128 {
    1 << (family % u128::BITS as usize)
}

#[derive(Default)]
pub struct Scripts {
    /// By the hash of a script's text, the hash of its digest.
    digests: FxHashMap<u64, u64>,
    habits: FxHashMap<u64, Habits>,
}

impl Scripts {
    /// The same for `EVAL` and `EVALSHA`. A script that takes the name of an operation first is one for each.
    pub fn identify(&mut self, script: &[u8], is_text: bool, first: Option<&[u8]>) -> u64 {
        if self.digests.len() >= LIMIT {
            self.digests.clear();
        }
        let digest =
            || hash(sha1_smol::Sha1::from(unescape(script)).digest().to_string().as_bytes());
        let own = hash(script);
        let own = if is_text { *self.digests.entry(own).or_insert_with(digest) } else { own };
        let is_operation = |word: &&[u8]| {
            word.len() <= OPERATION_LIMIT_BYTES && word.iter().all(u8::is_ascii_lowercase)
        };
        own ^ first.filter(is_operation).map_or(0, hash)
    }

    pub fn habits(&self, script: u64) -> Habits {
        self.habits.get(&script).copied().unwrap_or_default()
    }

    pub fn learn(&mut self, script: u64) -> &mut Habits {
        if self.habits.len() >= LIMIT {
            // Those that grant are kept longest, since without that a refusal looks like a late holder.
            self.habits.retain(|_, habits| habits.grants);
            if self.habits.len() >= LIMIT / 2 {
                self.habits.clear();
            }
        }
        self.habits.entry(script).or_default()
    }
}
