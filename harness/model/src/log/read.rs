//! Reads the lines of a log of holds.

use std::borrow::Cow;
use std::io::{BufRead, Read};
use std::str::FromStr;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::history::HistoryError;

const LINE_LIMIT_BYTES: u64 = 1 << 20;
const EXAMPLE: &str =
    r#"{"key": "order:17", "owner": "pod-a/3", "enter_ns": 1000, "exit_ns": 5000}"#;

pub struct Line<'a> {
    pub key: Cow<'a, str>,
    pub owner: Cow<'a, str>,
    pub enter: i64,
    pub exit: i64,
    pub token: Option<u64>,
}

/// Loggers write names as numbers, and 64-bit numbers as strings, so either form is taken.
#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Fields<'a> {
    #[serde(borrow)]
    key: &'a RawValue,
    owner: &'a RawValue,
    enter_ns: &'a RawValue,
    exit_ns: &'a RawValue,
    token: Option<&'a RawValue>,
}

pub fn lines(mut source: impl BufRead, mut take: impl FnMut(Line<'_>)) -> Result<(), HistoryError> {
    let mut bytes = Vec::new();
    for line in 1.. {
        bytes.clear();
        let error = |message: String| HistoryError::Line { line, message };
        match source.by_ref().take(LINE_LIMIT_BYTES).read_until(b'\n', &mut bytes)? as u64 {
            0 => break,
            LINE_LIMIT_BYTES => {
                return Err(error("it is over 1 MiB. Write one hold a line".into()));
            }
            _ => {}
        }
        let text = str::from_utf8(&bytes)
            .map_err(|_| error("it is not UTF-8. Save the log as UTF-8".into()))?;
        // Files that were joined have a byte-order mark wherever one began.
        let text = text.trim_start_matches('\u{feff}').trim();
        if !text.is_empty() {
            take(parse(text).map_err(error)?);
        }
    }
    Ok(())
}

fn parse(text: &str) -> Result<Line<'_>, String> {
    if !text.starts_with('{') {
        return Err(format!("it is not a JSON object. A line looks like {EXAMPLE}"));
    }
    if text == "{" {
        return Err("the object goes on past its line. Write one hold a line, or for a saved run, give its folder".into());
    }
    if text.starts_with(r#"{"format":"#) && text.contains(r#""lockstorm":"#) {
        return Err(
            "it starts a run's history. Give the run's folder, or the `.zst` file as it was saved"
                .into(),
        );
    }
    let fields: Fields<'_> = serde_json::from_str(text).map_err(|error| {
        let error = error.to_string().replace(" at line 1 column ", " at column ");
        format!("{error}. A line looks like {EXAMPLE}")
    })?;
    let line = Line {
        key: name("key", fields.key)?,
        owner: name("owner", fields.owner)?,
        enter: whole("enter_ns", fields.enter_ns)?,
        exit: whole("exit_ns", fields.exit_ns)?,
        token: fields.token.map(|token| whole("token", token)).transpose()?,
    };
    if line.exit < line.enter {
        return Err(format!("`exit_ns` ({}) is before `enter_ns` ({})", line.exit, line.enter));
    }
    Ok(line)
}

fn name<'a>(field: &str, value: &'a RawValue) -> Result<Cow<'a, str>, String> {
    let raw = value.get();
    let name = match raw.as_bytes()[0] {
        b'"' if !raw.contains('\\') => raw[1..raw.len() - 1].into(),
        b'"' => {
            Cow::Owned(serde_json::from_str(raw).map_err(|error| format!("`{field}`: {error}"))?)
        }
        b'-' | b'0'..=b'9' => raw.into(),
        _ => Cow::Borrowed(""),
    };
    if name.is_empty() {
        return Err(format!("`{field}` is {raw}, and must be a name or a number"));
    }
    Ok(name)
}

fn whole<T: FromStr>(field: &str, value: &RawValue) -> Result<T, String> {
    let raw = value.get();
    // A float has lost the digits that tell an overlap from a hand-off.
    raw.trim_matches('"').parse().map_err(|_| {
        format!(
            "`{field}` is {raw}, and must be a whole number that fits in 64 bits, in plain digits"
        )
    })
}
