//! Writes a scenario with the load that a watch saw, so that it can be put under faults.

use std::time::Duration;

use toml::{Table, Value};

use crate::invariant::Invariant;
use crate::limits;
use crate::result::{LockFamily, VariantResult};
use crate::scenario::format_duration;

const VARIANTS_LIMIT: usize = 5;
const WORKERS: u64 = 2;
/// With fewer grants than this, a run says little.
const GRANTS_WANTED: f64 = 50.0;
const HEAD: &str = r#"# Written by lockstorm from a server's traffic, with a variant for each of its busiest families of locks.
# Keys are drawn evenly, and the rate is that of the grants.

description = "The load that a watch saw"

[lock]
driver = "native"    # or the library that you run: redisson, redis-py, redsync, ...

# [[fault]]
# kind = "pause"     # or latency, partition, crash, ...
# target = "holder"
# at = "2s"
# for = "2s"

"#;

/// Nothing, if no hold was seen from its grant to its release.
pub fn scenario_of(result: &VariantResult) -> Option<String> {
    let families = result.locks.iter().flatten();
    let variants = families
        .filter_map(|family| Some((variant(family, result.figures.duration_s)?, omission(family))));
    let (variants, omissions): (Vec<Table>, String) = variants.take(VARIANTS_LIMIT).unzip();
    (!variants.is_empty())
        .then(|| format!("{HEAD}{omissions}{}", table([("variant", variants.into())])))
}

/// A comment on the holds of unknown length, if there are any. They may be the longest.
fn omission(family: &LockFamily) -> String {
    let LockFamily { pattern, acquired, expired, violations, .. } = family;
    match expired.saturating_sub(violations.get(&Invariant::LeaseKept).copied().unwrap_or(0)) {
        0 => String::new(),
        unknown => format!(
            "# The hold times of {pattern:?} leave out {unknown} of {acquired} holds, whose leases ran out with no release.\n\
             # Unless those holders died, raise `hold` above the ttl, or this load is safer than the real one.\n\n"
        ),
    }
}

fn variant(family: &LockFamily, watched_s: f64) -> Option<Table> {
    let holds = family.hold_ms?;
    let hold = if length(holds.p50) == length(holds.p99) {
        length(holds.p50)
    } else {
        let [median, p99, max] = [holds.p50, holds.p99, holds.max].map(length);
        table([
            ("distribution", "lognormal".into()),
            ("median", median),
            ("p99", p99),
            ("max", max),
        ])
        .into()
    };
    let rate = (family.acquired as f64 / watched_s.max(0.001))
        .clamp(limits::LOWEST_RATE, limits::HIGHEST_RATE);
    let load = table([
        ("workers", (WORKERS as i64).into()),
        // Twice as many in all as ever held at once, which leaves as many to wait.
        ("clients", (family.most_holders.clamp(4, 2500) as i64).into()),
        ("keys", (family.keys.clamp(1, limits::KEYS) as i64).into()),
        ("rate", ((rate * 1e3).round() / 1e3).into()),
        ("hold", hold),
    ]);
    let mut lock =
        table([("expiry", if family.renewals > 0 { "watchdog" } else { "lease" }.into())]);
    lock.extend(family.ttl_ms.map(|ttl_ms| ("ttl".into(), length(ttl_ms.round().max(10.0)))));
    let duration_s = (GRANTS_WANTED / rate).clamp(10.0, 60.0).ceil();
    let fits = |&(start, _): &(usize, char)| start + 4 <= limits::NAME_BYTES;
    let name: String = family.pattern.char_indices().take_while(fits).map(|(_, one)| one).collect();
    Some(table([
        ("name", name.into()),
        ("duration", length(duration_s * 1e3)),
        ("lock", lock.into()),
        ("load", load.into()),
    ]))
}

/// From a microsecond to a day.
fn length(millis: f64) -> Value {
    format_duration(Duration::from_micros((millis * 1e3).clamp(1.0, 86_400e6).round() as u64))
        .into()
}

fn table<const N: usize>(entries: [(&str, Value); N]) -> Table {
    entries.into_iter().map(|(key, value)| (key.into(), value)).collect()
}
