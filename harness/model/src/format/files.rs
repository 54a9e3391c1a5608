//! The files that a scenario names. Its reader's caller opens them.

use std::any::Any;
use std::collections::BTreeMap;

use super::place::{Layer, Place};

/// Where a file was named, which decides what its path starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NamedIn {
    Scenario,
    CommandLine,
}

/// Gives the bytes at a path. Its error says what is wrong, then a full stop and the fix.
pub type Opener = Box<dyn Fn(&str, NamedIn) -> Result<Vec<u8>, String>>;

#[derive(Default)]
pub struct Files {
    open: Option<Opener>,
    /// Every variant of a matrix names the same file, which may be large.
    parsed: BTreeMap<(String, NamedIn, String), Box<dyn Any>>,
}

impl Files {
    pub fn new(open: Opener) -> Self {
        Self { open: Some(open), ..Self::default() }
    }

    /// What `parse` makes of the file whose `path` was written at `place`. Calls with the same `manner`
    /// must parse alike.
    pub fn read<T: Clone + 'static>(
        &mut self,
        (path, place): (&str, &Place),
        manner: String,
        parse: impl FnOnce(&[u8]) -> Result<T, String>,
    ) -> Result<T, String> {
        let is_set = place.layer == Layer::Override;
        let named_in = if is_set { NamedIn::CommandLine } else { NamedIn::Scenario };
        let key = (path.to_owned(), named_in, manner);
        if let Some(parsed) = self.parsed.get(&key).and_then(|any| any.downcast_ref::<T>()) {
            return Ok(parsed.clone());
        }
        let open = self.open.as_ref();
        let open = open.ok_or("no file is opened here. List the values under `durations`")?;
        let parsed = parse(&open(path, named_in)?)?;
        self.parsed.insert(key, Box::new(parsed.clone()));
        Ok(parsed)
    }
}
