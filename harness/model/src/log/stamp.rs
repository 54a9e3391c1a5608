//! Reads a log's times to the nanosecond, and writes them back in the log's own notation.

use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use strum::{IntoStaticStr, VariantArray};

use crate::format::Word;
use crate::unit;

/// Nanoseconds from any origin. That of a date is 1970.
pub type Stamp = i64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
pub enum Unit {
    #[strum(serialize = "s")]
    Seconds,
    #[strum(serialize = "ms")]
    Milliseconds,
    #[strum(serialize = "us")]
    Microseconds,
    #[strum(serialize = "ns")]
    Nanoseconds,
}

impl FromStr for Unit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        unit::named(text).and_then(Self::of).ok_or("write s, ms, us or ns")
    }
}

impl Unit {
    /// The unit that is the last word of a name such as `start_ms` or `timeUnixNano`.
    pub(super) fn in_name(name: &str) -> Option<Self> {
        unit::in_name(name).and_then(Self::of)
    }

    fn of((_, word): unit::Named) -> Option<Self> {
        Self::VARIANTS.iter().copied().find(|&unit| <&str>::from(unit) == word)
    }

    /// How many decimals of it make a nanosecond.
    fn decimals(self) -> u32 {
        9 - 3 * self as u32
    }
}

#[derive(Clone, Copy, Debug)]
pub struct UtcOffset(Offset);

impl FromStr for UtcOffset {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = jiff::fmt::strtime::parse("%:z", text).ok().and_then(|time| time.offset());
        parsed.map(Self).ok_or("write it as +00:00, +05:30 or -08:00")
    }
}

/// How a time was written. A log that has several is quoted in the greatest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Notation {
    Number(Unit),
    Date,
}

impl Notation {
    pub fn show(self, stamp: Stamp) -> String {
        let Self::Number(unit) = self else {
            return Timestamp::from_nanosecond(stamp.into()).unwrap_or_default().to_string();
        };
        let (size, width) = (10_u64.pow(unit.decimals()), unit.decimals() as usize);
        let (sign, nanos) = (if stamp < 0 { "-" } else { "" }, stamp.unsigned_abs());
        let fraction = format!(".{:0width$}", nanos % size);
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        format!("{sign}{}{fraction} {}", nanos / size, unit.word())
    }
}

/// An error goes on from "`field` is VALUE, ".
pub fn parse(
    text: &str,
    unit: Option<Unit>,
    offset: Option<UtcOffset>,
) -> Result<(Stamp, Notation), &'static str> {
    if let Some(number) = Decimal::parse(text) {
        let unit = unit.ok_or("and its name gives no unit. Give --time-unit s, ms, us or ns")?;
        // A spreadsheet shortens 1700000000123 to 1.7E+12, and then every hold is at one moment.
        if number.exponent > 0 {
            return Err("which has lost its last digits. Write it in plain digits");
        }
        let stamp = number.shifted(unit.decimals()).and_then(|nanos| nanos.try_into().ok());
        let stamp =
            stamp.ok_or("which is over 292 years in its unit. Give the right --time-unit")?;
        return Ok((stamp, Notation::Number(unit)));
    }
    let time = match (text.parse::<Timestamp>(), offset) {
        (Ok(time), _) => Some(time),
        (Err(_), offset) => {
            let local = text.parse::<DateTime>().map_err(|_| {
                "and must be a time such as 2026-03-01T10:00:00.123Z, or a number such as \
                 1772359200.123, with no comma, space or unit"
            })?;
            let UtcOffset(offset) = offset.ok_or(
                "which has no offset from UTC. If all such times have the same, give it, as in \
                 --utc-offset +00:00",
            )?;
            offset.to_timestamp(local).ok()
        }
    };
    let stamp = time.and_then(|time| time.as_nanosecond().try_into().ok());
    Ok((stamp.ok_or("which is not between the years 1678 and 2261")?, Notation::Date))
}

/// `digits` times ten to the `exponent`. A float would round a time since 1970 to 200 ns.
struct Decimal {
    digits: i128,
    exponent: i32,
}

impl Decimal {
    fn parse(text: &str) -> Option<Self> {
        if let Ok((digits, length)) = atoi_simd::parse_prefix_pos::<u64, false>(text.as_bytes())
            && length == text.len()
        {
            return Some(Self { digits: digits.into(), exponent: 0 });
        }
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = format!("{whole}{fraction}").parse().ok()?;
        let exponent = i32::from(exponent.parse::<i16>().ok()?) - fraction.len() as i32;
        fraction.bytes().all(|byte| byte.is_ascii_digit()).then_some(Self { digits, exponent })
    }

    /// With its point moved to the right, rounded down.
    fn shifted(&self, places: u32) -> Option<i128> {
        let exponent = self.exponent + places as i32;
        let scale = 10_i128.checked_pow(exponent.unsigned_abs())?;
        if exponent < 0 {
            Some(self.digits.div_euclid(scale))
        } else {
            self.digits.checked_mul(scale)
        }
    }
}
