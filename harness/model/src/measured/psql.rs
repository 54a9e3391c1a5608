//! Takes out what `psql` prints around a table, which leaves cells between vertical bars.

/// The rule under a header and the count of rows become blank, so every line keeps its number.
pub fn undecorated(text: &str, has_duration: fn(&str) -> bool) -> String {
    let mut is_above_values = true;
    let kept = text.split_inclusive('\n').map(|line| {
        let bare = line.trim();
        if is_row_count(bare, has_duration) || (is_above_values && is_rule(bare)) {
            return "\n";
        }
        is_above_values = is_above_values && !has_duration(bare);
        line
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
