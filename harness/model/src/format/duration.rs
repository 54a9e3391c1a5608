//! Durations as people write them, and back.

use std::time::Duration;

use jiff::SignedDuration;

use crate::limits;

/// Why some text is no duration, and what to write instead.
pub struct BadDuration {
    pub problem: String,
    pub fix: String,
}

/// Reads `1.5s`, `1500 ms`, `500µs`, `2 minutes` or `1m 30s`. The error includes its fix.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    unsigned(text).map_err(|bad| format!("{}: {}", bad.problem, bad.fix))
}

/// Writes `200ms` or `1.5s`, exactly: [`parse_duration`] gives the same duration back.
pub fn format_duration(duration: Duration) -> String {
    let nanoseconds = duration.as_nanos();
    let (unit, digits) = match nanoseconds {
        1..1_000 => ("ns", 0),
        1_000..1_000_000 => ("us", 3),
        1_000_000..1_000_000_000 => ("ms", 6),
        _ => ("s", 9),
    };
    let scale = 10_u128.pow(digits as u32);
    let number = format!("{}.{:0digits$}", nanoseconds / scale, nanoseconds % scale);
    format!("{}{unit}", number.trim_end_matches('0').trim_end_matches('.'))
}

/// Writes a clock's step with its sign, such as `+5s`.
pub fn format_step(milliseconds: i64) -> String {
    let sign = if milliseconds < 0 { '-' } else { '+' };
    format!("{sign}{}", format_duration(Duration::from_millis(milliseconds.unsigned_abs())))
}

pub(super) fn unsigned(text: &str) -> Result<Duration, BadDuration> {
    Duration::try_from(signed(text)?).map_err(|_| BadDuration {
        problem: format!("{text:?} is negative"),
        fix: "write a duration of zero or more".into(),
    })
}

pub(super) fn signed(text: &str) -> Result<SignedDuration, BadDuration> {
    let bad =
        |problem: &str, fix: String| BadDuration { problem: format!("{text:?} {problem}"), fix };
    // Keyboards give the Greek letter mu as readily as the micro sign.
    let plain = text.to_lowercase().replace('μ', "µ");
    let plain = plain.split_whitespace().collect::<Vec<_>>().join(" ");
    if plain.parse::<f64>().is_ok_and(f64::is_finite) {
        return Err(bad("has no unit", format!("write \"{plain}s\" or \"{plain}ms\"")));
    }
    // jiff takes a comma for a decimal point, and would read "1,500ms" as 1.5 ms.
    if plain.split(',').skip(1).any(|rest| rest.starts_with(|next: char| next.is_ascii_digit())) {
        let (whole, fraction) = (plain.replace(',', ""), plain.replace(',', "."));
        return Err(bad("has an ambiguous comma", format!("write {whole:?} or {fraction:?}")));
    }
    let duration: SignedDuration = plain.parse().map_err(|_| {
        let fix = "write a number and one of ns, us, ms, s, m or h, such as \"200ms\" or \"1.5s\"";
        bad("is not a duration", fix.into())
    })?;
    if duration.unsigned_abs() > limits::DURATION {
        let hours = limits::DURATION.as_secs() / 3600;
        return Err(bad("is too long", format!("the limit is {hours}h")));
    }
    Ok(duration)
}
