//! Takes out what `psql` prints around a table, which leaves cells between vertical bars.

use crate::delimited::TITLE_LIMIT_LINES;

/// The rule under a header and the count of rows become blank, so every line keeps its number.
pub fn undecorated(text: &str, has_duration: fn(&str) -> bool) -> String {
    let is_above_values =
        |place| place <= TITLE_LIMIT_LINES + 1 && !text.lines().take(place).any(has_duration);
    let kept = text.split_inclusive('\n').enumerate().map(|(place, line)| {
        let bare = line.trim();
        let is_decoration =
            is_row_count(bare, has_duration) || (is_rule(bare) && is_above_values(place));
        if is_decoration { "\n" } else { line }
    });
    kept.collect()
}

fn is_rule(line: &str) -> bool {
    line.contains("---") && line.chars().all(|each| matches!(each, '-' | '+'))
}

/// As in `(6 rows)`, in any language. `(6 ms)` is a bad value instead.
fn is_row_count(line: &str, has_duration: fn(&str) -> bool) -> bool {
    let inside = line.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    inside.is_some_and(|inside| {
        inside.split_once(' ').is_some_and(|(count, word)| {
            count.parse::<u64>().is_ok()
                && word.chars().all(char::is_alphabetic)
                && !has_duration(inside)
        })
    })
}
