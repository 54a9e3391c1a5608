//! Gives each name a family: its pattern, with `*` for each part that is an id.
//!
//! A part with a digit is an id at once. Words are ids once too many have stood in one place.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::line::hash;

const SEPARATORS: [char; 9] = [':', '/', '|', '{', '}', '#', '=', ',', ' '];
const FIRST_WORDS_LIMIT: u32 = 64;
const WORDS_LIMIT: u32 = 16;
const PREFIXES_LIMIT: usize = 2048;
const HEXADECIMAL_ID_BYTES: usize = 16;

pub type FamilyId = usize;

/// The start of a pattern, or a whole one, and what the traffic has shown of its keys.
#[derive(Default)]
pub struct Family {
    pub pattern: Arc<str>,
    pub is_lock: bool,
    /// One of its keys was written as no lock is, so a refusal is not enough to make it one.
    pub has_data: bool,
    /// One of its keys was read outside a script, so a plain delete is not enough to make it one.
    pub is_read: bool,
    words: u32,
}

/// A tree of prefixes. The first is the empty one, and the second takes the names that find no room.
pub struct Patterns {
    pub families: Vec<Family>,
    next: FxHashMap<(FamilyId, u64), FamilyId>,
    part: String,
}

impl Default for Patterns {
    fn default() -> Self {
        let families = vec![Family::default(), Family { pattern: "*".into(), ..Family::default() }];
        Self { families, next: FxHashMap::from_iter([((0, hash(b"*")), 1)]), part: String::new() }
    }
}

impl Patterns {
    pub fn family_of(&mut self, name: &str) -> FamilyId {
        let mut parts = name.split_inclusive(SEPARATORS);
        parts.try_fold(0, |prefix, part| self.follow(prefix, part)).unwrap_or(1)
    }

    fn follow(&mut self, prefix: FamilyId, part: &str) -> Option<FamilyId> {
        let word = part.trim_end_matches(SEPARATORS);
        let separator = &part[word.len()..];
        self.part.clear();
        mask_ids(word, &mut self.part);
        self.part.push_str(separator);
        if let Some(&known) = self.next.get(&(prefix, hash(self.part.as_bytes()))) {
            return Some(known);
        }
        let limit = if prefix == 0 { FIRST_WORDS_LIMIT } else { WORDS_LIMIT };
        if self.families[prefix].words >= limit {
            self.part.replace_range(..self.part.len() - separator.len(), "*");
        }
        let step = (prefix, hash(self.part.as_bytes()));
        if !self.next.contains_key(&step) && self.families.len() < PREFIXES_LIMIT {
            let pattern = format!("{}{}", self.families[prefix].pattern, self.part).into();
            self.families[prefix].words += 1;
            self.next.insert(step, self.families.len());
            self.families.push(Family { pattern, ..Family::default() });
        }
        self.next.get(&step).copied()
    }
}

/// Everything from the first piece with a digit to the last is one id, as in a date or a UUID.
fn mask_ids(word: &str, masked: &mut String) {
    let is_hexadecimal = word.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    if word.contains('@') || (is_hexadecimal && word.len() >= HEXADECIMAL_ID_BYTES) {
        return masked.push('*');
    }
    let is_digit = |character: char| character.is_ascii_digit();
    let Some((first, last)) = word.find(is_digit).zip(word.rfind(is_digit)) else {
        return masked.push_str(word);
    };
    let joints = ['-', '_', '.'];
    let start = word[..first].rfind(joints).map_or(0, |joint| joint + 1);
    let end = word[last..].find(joints).map_or(word.len(), |joint| last + joint);
    masked.extend([&word[..start], "*", &word[end..]]);
}
