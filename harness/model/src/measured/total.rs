//! Finds a row that is the sum of the others, whatever its label.

use std::time::Duration;

/// One job is often as long as two others together.
const LEAST_SUMMED: usize = 3;
/// A total may have a mean, a count and the like below it.
const LAST_ROWS: usize = 4;
/// Rounded rows miss their total a little, but never by more than this share of it.
const MOST_ROUNDING: f64 = 0.01;

/// The place of the longest row, if it heads the rows that it sums up, or closes them.
pub fn position(rows: &[Duration]) -> Option<usize> {
    let (place, &longest) = rows.iter().enumerate().rev().max_by_key(|&(_, length)| length)?;
    let summed = match place {
        0 => &rows[1..],
        _ if rows.len() - place <= LAST_ROWS => &rows[..place],
        _ => return None,
    };
    let count = summed.iter().filter(|length| !length.is_zero()).count();
    let sum: u128 = summed.iter().map(Duration::as_nanos).sum();
    let rounding =
        (last_place(summed) as f64 * (count as f64).sqrt()).min(sum as f64 * MOST_ROUNDING);
    (count >= LEAST_SUMMED && sum.abs_diff(longest.as_nanos()) as f64 <= rounding).then_some(place)
}

/// The power of ten that the rows were rounded to, in nanoseconds.
fn last_place(rows: &[Duration]) -> u128 {
    let divides_all = |step: &u128| rows.iter().all(|length| length.as_nanos() % step == 0);
    (1..=9).map(|power| 10_u128.pow(power)).take_while(divides_all).last().unwrap_or(1)
}
