//! A bandwidth as people write it, and back.

use crate::format::{Field, Read, Setting, Shape};
use crate::limits;

/// The multiples of a byte or a bit that a bandwidth may be written in, smallest first.
const SIZE_PREFIXES: [(&str, u64); 7] = [
    ("", 1),
    ("k", 1_000),
    ("Ki", 1 << 10),
    ("M", 1_000_000),
    ("Mi", 1 << 20),
    ("G", 1_000_000_000),
    ("Gi", 1 << 30),
];

/// In bytes a second.
pub fn setting() -> Setting<u64> {
    Setting::new(|| Shape::Text, |field, _| bandwidth(field), |&rate| format_bandwidth(rate).into())
        .such_as("64kB/s")
}

fn bandwidth(field: &Field<'_>) -> Read<u64> {
    let fix = "write bytes or bits a second, such as \"64kB/s\", \"1MiB/s\" or \"10Mbit/s\"";
    let text = field.text_or_digits().map_err(|_| field.must_be("a bandwidth", fix))?;
    let bytes = parse_bandwidth(text)
        .ok_or_else(|| field.mistake("needs a number and a clear unit", fix))?;
    if !(1.0..=limits::BYTES_PER_SECOND as f64).contains(&bytes) {
        let fix = format!("write from 1 to {} bytes a second", limits::BYTES_PER_SECOND);
        return Err(field.mistake("is out of range", fix));
    }
    Ok(bytes.round() as u64)
}

/// `kb/s` is refused: it is bytes to Redis's users and bits to a network's.
fn parse_bandwidth(text: &str) -> Option<f64> {
    let text = text.replace(char::is_whitespace, "");
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let units =
        [("B/s", 1.0), ("Bps", 1.0), ("B", 1.0), ("bit/s", 8.0), ("bps", 8.0), ("bit", 8.0)];
    let (prefix, per_byte) = units
        .into_iter()
        .find_map(|(name, per_byte)| Some((unit.strip_suffix(name)?, per_byte)))?;
    let (_, size) =
        SIZE_PREFIXES.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(prefix))?;
    Some(number.parse::<f64>().ok()? * size as f64 / per_byte)
}

/// In the largest unit that keeps it exact.
fn format_bandwidth(bytes_per_second: u64) -> String {
    let exact = SIZE_PREFIXES.into_iter().rfind(|(_, size)| bytes_per_second.is_multiple_of(*size));
    let (prefix, size) = exact.unwrap_or(SIZE_PREFIXES[0]);
    format!("{}{prefix}B/s", bytes_per_second / size)
}
