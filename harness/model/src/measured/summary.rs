//! Finds a row that sums up the others, in whatever language it is labelled.

use std::time::Duration;

/// One job is often as long as two others together.
const LEAST_SUMMED: usize = 3;
/// A total may have a mean, a count and the like below it.
const LAST_ROWS: usize = 4;
/// Rounded rows miss their total a little, but never by more than this share of it.
const MOST_ROUNDING: f64 = 0.01;

/// What stands first in a row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Label {
    /// The duration itself.
    None,
    /// It has a digit, as an id or a time does.
    Id,
    /// It has none, and may be empty.
    Word,
}

impl Label {
    pub fn of(cell: &str) -> Self {
        if cell.bytes().any(|byte| byte.is_ascii_digit()) { Self::Id } else { Self::Word }
    }
}

/// The place of such a row, and why it seems to be one.
pub fn find(rows: &[Duration], labels: &[Label]) -> Option<(usize, &'static str)> {
    let total = total(rows).zip(Some("its value is the sum of the other rows"));
    total
        .or_else(|| mean(rows, labels).zip(Some("its value is the mean of the other rows")))
        .or_else(|| {
            outsider(labels).zip(Some("it lacks the id or time that the other rows start with"))
        })
}

/// The place of a row at the top or the bottom that is their mean. One job in a few is that by
/// chance, so it must also have a label of its own, or more decimals than they have.
fn mean(rows: &[Duration], labels: &[Label]) -> Option<usize> {
    let last =
        (rows.len().saturating_sub(LAST_ROWS)..rows.len()).map(|place| (place, &rows[..place]));
    let mut candidates = last.chain([(0, rows.get(1..)?)]);
    let is_mean = |&(place, others): &(usize, &[Duration])| {
        if others.len() < LEAST_SUMMED || others.iter().all(|one| *one == others[0]) {
            return false;
        }
        let (row, step) = (rows[place], last_place(&rows[place..=place]));
        let mean = others.iter().map(Duration::as_nanos).sum::<u128>() / others.len() as u128;
        let rounding = (step.min(last_place(others)) as f64 / 2.0).min(mean as f64 * MOST_ROUNDING);
        (labels[place] == Label::Word || step < last_place(others))
            && mean.abs_diff(row.as_nanos()) as f64 <= rounding
    };
    candidates.find(is_mean).map(|(place, _)| place)
}

/// The place of a row that has a word for a label, above or below an unbroken run of more rows with ids.
fn outsider(labels: &[Label]) -> Option<usize> {
    let first = labels.iter().position(|&label| label == Label::Id)?;
    let count = labels[first..].iter().take_while(|&&label| label == Label::Id).count();
    let is_unbroken = !labels[first + count..].contains(&Label::Id);
    let place = labels.iter().position(|&label| label == Label::Word)?;
    (is_unbroken && count >= LEAST_SUMMED.max(labels.len() - count)).then_some(place)
}

/// The place of the longest row, if it heads the rows that it sums up, or closes them.
fn total(rows: &[Duration]) -> Option<usize> {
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
