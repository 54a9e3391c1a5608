//! A cell's duration, with the decimal mark and the grouping of any locale.

use std::time::Duration;

use strum::{IntoStaticStr, VariantArray};

use crate::delimited::excerpt;
use crate::format::parse_duration;
use crate::limits;

/// These only ever stand between thousands.
const SPACERS: [char; 7] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’', '_'];

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
pub enum DecimalMark {
    #[strum(serialize = ".")]
    Point,
    #[strum(serialize = ",")]
    Comma,
}

impl DecimalMark {
    pub(super) fn character(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }

    pub(super) fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }
}

/// What a cell shows of its column's decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// It has no mark.
    Whole,
    Sure(DecimalMark),
    /// As in `1,234`: this mark may be a decimal one, or stand between thousands.
    Either(DecimalMark),
}

/// A cell, cut after the number that it starts with.
pub struct Number<'a> {
    text: &'a str,
    digits: &'a str,
    /// An exponent, a unit, or the rest of a duration such as `1m 30s`.
    rest: &'a str,
}

impl<'a> Number<'a> {
    pub fn of(text: &'a str) -> Self {
        let is_part = |next: char| matches!(next, '0'..='9' | '.' | ',') || SPACERS.contains(&next);
        let unsigned = text.strip_prefix('+').unwrap_or(text);
        let rest = unsigned.trim_start_matches(is_part);
        Self { text, digits: unsigned[..unsigned.len() - rest.len()].trim_matches(SPACERS), rest }
    }

    pub fn hint(&self) -> Hint {
        let Some(place) = self.digits.rfind(['.', ',']) else { return Hint::Whole };
        let (before, after) = self.digits.split_at(place);
        let mark = if after.starts_with('.') { DecimalMark::Point } else { DecimalMark::Comma };
        if before.contains(mark.character()) {
            Hint::Sure(mark.other())
        } else if after.len() == 4 && is_first_group(before) && !self.has_exponent() {
            Hint::Either(mark)
        } else {
            Hint::Sure(mark)
        }
    }

    /// Whether it is a duration under some decimal mark and unit.
    pub fn is_duration(&self) -> bool {
        let unit = Some(Duration::from_nanos(1));
        DecimalMark::VARIANTS.iter().any(|&mark| self.duration(mark, unit).is_ok())
    }

    /// `unit` counts only where the cell has none of its own. The error includes its fix.
    pub fn duration(&self, mark: DecimalMark, unit: Option<Duration>) -> Result<Duration, String> {
        let bad = |problem: &str| format!("{:?} {problem}", excerpt(self.text));
        let Some(plain) = self.plain(mark) else {
            let mark = mark.character();
            return Err(bad(&format!(
                "is not a number with the decimal mark `{mark}`. Write every value the same way"
            )));
        };
        let Some(number) = plain.parse::<f64>().ok().filter(|number| number.is_finite()) else {
            return parse_duration(&plain).map_err(|_| {
                bad("is not a duration such as 12.5, 12.5ms or 0:00:12. Correct or remove that row")
            });
        };
        let Some(unit) = unit else {
            return Err(bad("has no unit. Say which it is, such as unit = \"ms\""));
        };
        let nanoseconds = (number * unit.as_nanos() as f64).round();
        if number < 0.0 {
            Err(bad("is negative. Correct or remove that row"))
        } else if nanoseconds > limits::DURATION.as_nanos() as f64 {
            let hours = limits::DURATION.as_secs() / 3600;
            Err(bad(&format!("is longer than the limit of {hours}h. Check `column` and `unit`")))
        } else {
            Ok(Duration::from_nanos(nanoseconds as u64))
        }
    }

    fn has_exponent(&self) -> bool {
        self.rest.starts_with(['e', 'E'])
    }

    /// With a decimal point and no grouping. Nothing, if its groups are not thousands.
    fn plain(&self, mark: DecimalMark) -> Option<String> {
        let (whole, fraction) =
            self.digits.split_once(mark.character()).unwrap_or((self.digits, ""));
        let mut groups = whole.split(|next: char| !next.is_ascii_digit());
        let first = groups.next()?;
        let is_sound = (first == whole || is_first_group(first))
            && groups.all(|group| group.len() == 3)
            && fraction.bytes().all(|byte| byte.is_ascii_digit());
        let mut plain = String::with_capacity(self.text.len() + 1);
        plain.extend(whole.split(|next: char| !next.is_ascii_digit()));
        if !fraction.is_empty() {
            plain.push_str(if plain.is_empty() { "0." } else { "." });
            plain.push_str(fraction);
        }
        // A comma in the rest is the decimal mark of a time such as 0:00:01,5.
        plain.extend(self.rest.chars().map(|next| if next == ',' { '.' } else { next }));
        is_sound.then_some(plain)
    }
}

fn is_first_group(digits: &str) -> bool {
    (1..=3).contains(&digits.len()) && !digits.starts_with('0')
}
