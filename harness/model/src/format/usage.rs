//! Finds settings that take effect in no variant.
//!
//! A `wait` means nothing to a variant that calls `lock`, yet it is right to write it once for
//! those that call `try_lock`. So a key that does not apply is a mistake only if it never does.

use std::collections::BTreeSet;

use super::error::{Mistake, Read};
use super::files::Files;
use super::place::{Layer, Place};
use super::table::Table;
use super::tree::Entry;

/// A key's path, and its position where the path alone does not tell settings apart.
type Setting = (String, Option<(String, usize)>);

#[derive(Default)]
pub struct Usage {
    /// The name of the variant that is being read.
    pub variant: Option<String>,
    pub files: Files,
    used: BTreeSet<Setting>,
    idle: Vec<(Setting, Box<Mistake>)>,
    seen_idle: BTreeSet<Setting>,
}

/// What a key depends on.
pub struct Condition<'a> {
    pub holds: bool,
    /// The key of the same table that decides it.
    pub decided_by: &'a str,
    /// Completes "`key` needs ...".
    pub needs: &'a str,
}

impl Usage {
    pub fn new(files: Files) -> Self {
        Self { files, ..Self::default() }
    }

    /// Notes whether `key`, if it is there, applies to this variant.
    pub fn key(&mut self, table: &Table<'_>, key: &str, condition: Condition<'_>) {
        let Some(field) = table.get(key) else { return };
        let place = field.place();
        let is_particular = place.layer == Layer::Variant || field.path.starts_with("fault.");
        let setting = (field.path.clone(), is_particular.then(|| position(place)));
        let decider = table.place_of(condition.decided_by);
        // The command line may switch a feature off without being able to remove its keys.
        let is_switched_off = place.layer != Layer::Override
            && decider.is_some_and(|decider| decider.layer == Layer::Override);
        self.note(setting, condition.holds || is_switched_off, || {
            let problem = format!("`{}` has no effect: it needs {}", field.path, condition.needs);
            let fix = format!("remove `{key}`, or change `{}`", condition.decided_by);
            place.mistake(problem, fix).against(decider, "this rules it out")
        });
    }

    /// Notes whether this variant has the entry of a list that `change` picks by number.
    pub fn entry(&mut self, change: &Entry, exists: bool) {
        let setting = (change.key.clone(), Some(position(&change.key_place)));
        self.note(setting, exists, || {
            let problem = format!("there is no entry {} to change", change.key);
            change
                .key_place
                .mistake(problem, "entries count from 0; to add one, give the whole list")
        });
    }

    fn note(&mut self, setting: Setting, is_used: bool, mistake: impl FnOnce() -> Box<Mistake>) {
        if is_used {
            self.used.insert(setting);
        } else if self.seen_idle.insert(setting.clone()) {
            self.idle.push((setting, mistake().in_variant(self.variant.as_deref())));
        }
    }

    /// Call it once every variant has been read.
    pub fn finish(self) -> Read<()> {
        let unused = self.idle.into_iter().find(|(setting, _)| !self.used.contains(setting));
        unused.map_or(Ok(()), |(_, mistake)| Err(mistake))
    }
}

fn position(place: &Place) -> (String, usize) {
    let argument = if place.layer == Layer::Override { place.origin.text.as_str() } else { "" };
    (argument.to_owned(), place.span.start)
}
