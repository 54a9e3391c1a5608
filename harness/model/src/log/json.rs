//! Cuts a JSON line into cells. A nested field is named by its path, as `lock.key`.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::record::Cell;

const DEPTH_LIMIT: usize = 4;
/// Few lines have more, so their lists are allocated once.
const USUAL_FIELDS: usize = 16;

pub fn cells(text: &str) -> Result<Vec<Cell<'_>>, String> {
    if text == "{" {
        return Err("the object goes on past its line. Write one a line, as `jq -c .` does, or for a saved run, give its folder".into());
    }
    if text.starts_with(r#"{"format":"#) && text.contains(r#""lockstorm":"#) {
        return Err(
            "it starts a run's history. Give the run's folder, or the `.zst` file as it was saved"
                .into(),
        );
    }
    let mut cells = Vec::with_capacity(USUAL_FIELDS);
    flatten(text, None, DEPTH_LIMIT, &mut cells).map_err(|error| {
        let error = error.to_string().replace(" at line 1 column ", " at column ");
        format!("{error}. Write one whole JSON object a line")
    })?;
    Ok(cells)
}

fn flatten<'a>(
    object: &'a str,
    parent: Option<&str>,
    depth: usize,
    cells: &mut Vec<Cell<'a>>,
) -> serde_json::Result<()> {
    for (Text(name), value) in serde_json::from_str::<Members<'a>>(object)?.0 {
        let name = parent.map(|parent| format!("{parent}.{name}").into()).unwrap_or(name);
        let raw = value.get();
        if raw.starts_with('{') && depth > 1 {
            flatten(raw, Some(&name), depth - 1, cells)?;
        }
        // Loggers write names as numbers, and 64-bit numbers as strings, so both are only text.
        let (text, is_scalar) = match raw.as_bytes()[0] {
            b'"' if !raw.contains('\\') => (raw[1..raw.len() - 1].into(), true),
            // Half a surrogate pair, as a cut message may end in, matters only in a field of ours.
            b'"' => {
                serde_json::from_str(raw).map_or((raw.into(), false), |Text(text)| (text, true))
            }
            b'n' => ("".into(), true),
            first => (raw.into(), matches!(first, b'-' | b'0'..=b'9')),
        };
        cells.push(Cell { name, text, is_scalar });
    }
    Ok(())
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object that keeps both values of a name that it has twice, as a map would not.
struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_map(Self(Vec::with_capacity(USUAL_FIELDS)))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
