//! One request, a command or a script with all its calls, as its effect on each key.

use std::mem;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::command::{Action, Expiry, Owner, Place, Removal, actions};
use super::line::{Line, Words, hash};
use super::scripts::Scripts;
use crate::time::Nanos;

/// A script that touches more keys than this is too large to be followed.
const EFFECTS_LIMIT: usize = 1 << 14;
/// So that a script with many keys does not cost their square.
const NAMES_SEARCHED: usize = 32;
const PACKED_LIMIT_BYTES: usize = 4096;
/// An owner of this length is in no other text by chance.
pub const UNIQUE_BYTES: u32 = 16;

/// What a request did to one key, in this order: it looked, removed, stored, and set the expiry.
#[derive(Clone, Default)]
pub struct Effect {
    /// Tells the key from all others on its server.
    pub key: u64,
    name: Range<usize>,
    pub compared: bool,
    /// The field or member that it asked for.
    pub asked: Option<Owner>,
    pub checked_existence: bool,
    pub watched: bool,
    pub removal: Option<Removal>,
    pub store: Option<(Owner, Place)>,
    pub expiry: Option<Expiry>,
    pub is_data: bool,
}

/// Its buffers serve one request after another, and are emptied after each.
#[derive(Default)]
pub struct Request {
    pub stamp: Nanos,
    pub database: u32,
    pub client: Vec<u8>,
    pub script: Option<u64>,
    pub effects: Vec<Effect>,
    /// It may have done anything to any key.
    pub is_opaque: bool,
    /// For each key of a script, its latest effect.
    latest: FxHashMap<u64, usize>,
    names: Vec<u8>,
    arguments: Vec<Owner>,
    /// The binary arguments, such as MessagePack, in which an owner may be one part.
    packed: Vec<u8>,
    published: Vec<u8>,
}

impl Request {
    pub fn begin(&mut self, line: &Line<'_>) {
        (self.stamp, self.database) = (line.stamp, line.database);
        self.client.extend_from_slice(line.client);
    }

    /// `words` follow the command's name.
    pub fn begin_script(&mut self, is_text: bool, mut words: Words<'_>, scripts: &mut Scripts) {
        let script = words.next().unwrap_or_default();
        let keys = words.next().and_then(|count| str::from_utf8(count).ok()?.parse().ok());
        let mut arguments = words.skip(keys.unwrap_or(0)).peekable();
        self.script = Some(scripts.identify(script, is_text, arguments.peek().copied()));
        for argument in arguments {
            self.arguments.extend(Owner::of(argument));
            if self.packed.len() + argument.len() <= PACKED_LIMIT_BYTES
                && argument.starts_with(b"\\x")
            {
                self.packed.extend_from_slice(argument);
            }
        }
    }

    pub fn add(&mut self, name: &[u8], mut words: Words<'_>, stamp: Nanos) {
        if !matches!(name, b"publish" | b"spublish") {
            actions(name, words, stamp, |key, action| self.act(key, action));
        } else if self.script.is_some()
            && let Some(message) = words.nth(1)
            && message.len() <= PACKED_LIMIT_BYTES
            && self.published.len() < EFFECTS_LIMIT * 64
        {
            self.published.extend_from_slice(message);
        }
    }

    pub fn clear(&mut self) {
        if mem::take(&mut self.script).is_some() {
            self.latest.clear();
            self.arguments.clear();
            self.packed.clear();
            self.published.clear();
        }
        self.client.clear();
        self.effects.clear();
        self.names.clear();
        self.is_opaque = false;
    }

    pub fn name(&self, effect: &Effect) -> &[u8] {
        &self.names[effect.name.clone()]
    }

    /// Whether the owner is among a script's arguments.
    pub fn carries(&self, owner: Owner) -> bool {
        self.arguments.contains(&owner) || has(&self.packed, owner)
    }

    /// Whether the script looked for this owner in the key.
    pub fn compares(&self, effect: &Effect, owner: Owner) -> bool {
        effect.compared && effect.asked.map_or_else(|| self.carries(owner), |asked| asked == owner)
    }

    /// Whether the last part of another key's name is this value.
    pub fn names_a_key(&self, value: Owner) -> bool {
        let is_named = |effect: &Effect| {
            let name = self.name(effect);
            let start = name.len().saturating_sub(value.length as usize);
            name[..start].ends_with(b":") && hash(&name[start..]) == value.hash
        };
        self.effects.iter().take(NAMES_SEARCHED).filter(|one| one.store.is_none()).any(is_named)
    }

    /// Whether the script sent a message with the owner in it.
    pub fn announces(&self, owner: Owner) -> bool {
        has(&self.published, owner)
    }

    fn act(&mut self, name: &[u8], action: Action) {
        let is_carried =
            matches!(action, Action::Compare(Some(asked)) if self.arguments.contains(&asked));
        let Some(effect) = self.effect_for(name, action) else { return self.is_opaque = true };
        let has_written = effect.removal.is_some() || effect.store.is_some();
        match action {
            Action::Compare(_) | Action::Exists if has_written => {}
            Action::Compare(_) if effect.asked.is_some() && !is_carried => {}
            Action::Compare(asked) => (effect.compared, effect.asked) = (true, asked),
            Action::Exists => effect.checked_existence = true,
            Action::Watch => effect.watched = true,
            // A marker beside the member that was asked for. The expiry that follows is for both.
            Action::Store(owner, Place::Member) if has_written && effect.asked != Some(owner) => {}
            Action::Store(owner, place) => effect.store = Some((owner, place)),
            Action::Remove(removal) => (effect.removal, effect.expiry) = (Some(removal), None),
            Action::Expire(expiry) => effect.expiry = Some(expiry),
            Action::Data => effect.is_data = true,
        }
    }

    /// The key's latest effect, or a new one if the action is out of that one's order.
    fn effect_for(&mut self, name: &[u8], action: Action) -> Option<&mut Effect> {
        let key = hash(name) ^ u64::from(self.database).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let latest = match self.script {
            Some(_) => self.latest.get(&key).copied(),
            None => self.effects.len().checked_sub(1).filter(|&last| self.effects[last].key == key),
        };
        let fits = |&index: &usize| {
            let Effect { store, removal, asked, .. } = self.effects[index];
            match action {
                Action::Store(_, place) => store.is_none() || place == Place::Member,
                Action::Remove(_) => store.is_none() && removal.is_none(),
                Action::Compare(Some(other)) => {
                    asked.is_none_or(|asked| asked == other) || !self.arguments.contains(&other)
                }
                _ => true,
            }
        };
        if let Some(index) = latest.filter(fits) {
            return Some(&mut self.effects[index]);
        }
        if self.effects.len() == EFFECTS_LIMIT || self.names.len() > EFFECTS_LIMIT * 256 {
            return None;
        }
        if self.script.is_some() {
            self.latest.insert(key, self.effects.len());
        }
        let start = self.names.len();
        self.names.extend_from_slice(name);
        self.effects.push(Effect { key, name: start..self.names.len(), ..Effect::default() });
        self.effects.last_mut()
    }
}

fn has(text: &[u8], owner: Owner) -> bool {
    owner.length >= UNIQUE_BYTES
        && text.windows(owner.length as usize).any(|part| hash(part) == owner.hash)
}
