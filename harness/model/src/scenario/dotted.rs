//! A variant's settings by their dotted keys, for telling how two variants differ.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use toml::Value;

use super::variant::Variant;
use crate::format::Settings;

const VALUE_CHARACTERS: usize = 200;
const ITEMS_SHOWN: usize = 20;

impl Variant {
    /// Each value as TOML writes it. The gate is left out, since it changes no figure.
    pub fn dotted_settings(&self) -> BTreeMap<String, String> {
        let mut file = self.to_table();
        file.remove("gate");
        let (mut open, mut settings) = (Vec::from_iter(file), BTreeMap::new());
        while let Some((path, value)) = open.pop() {
            match value {
                Value::Table(table) => open
                    .extend(table.into_iter().map(|(key, value)| (format!("{path}.{key}"), value))),
                Value::Array(faults) if path == "fault" => open
                    .extend((0..).zip(faults).map(|(index, one)| (format!("{path}.{index}"), one))),
                // Measured durations are hundreds, and would bury the sentence that quotes them.
                Value::Array(items) if items.len() > ITEMS_SHOWN => {
                    let hash = FxBuildHasher.hash_one(format!("{items:?}"));
                    settings.insert(
                        path,
                        format!("a list of {} (digest {:08x})", items.len(), hash as u32),
                    );
                }
                value => _ = settings.insert(path, shortened(value.to_string())),
            }
        }
        settings
    }

    /// The first sentence of what the manual says of a dotted key, or of the table that it is an entry of.
    pub fn about(dotted: &str) -> Option<&'static str> {
        let (mut keys, mut about) = (Self::keys(), None);
        for part in dotted.split('.').filter(|part| part.parse::<usize>().is_err()) {
            let Some(key) = keys.iter().find(|key| key.name == part) else { break };
            (keys, about) = (key.shape.keys(), key.about.split(". ").next());
        }
        about
    }
}

/// A hash stands for the rest of a long value, so that two which differ only there still differ.
fn shortened(value: String) -> String {
    match value.char_indices().nth(VALUE_CHARACTERS) {
        Some((end, _)) => format!("{}… #{:x}", &value[..end], FxBuildHasher.hash_one(&value)),
        None => value,
    }
}
