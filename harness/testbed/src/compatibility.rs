//! Whether a driver can run a variant. Refuses what it cannot do, by name, and words its `setup`.

use lockstorm_drivers::protocol::{Capability, ExpiryName, Hello, LockSetup, OnLossName};
use lockstorm_model::scenario::{
    Acquire, Expiry, FaultKind, OnLoss, Operation, Pace, Variant, parse_duration,
};
use lockstorm_model::time::{millis, nanos};
use lockstorm_proxy::Wire;
use serde_json::Value;

/// Why this driver cannot run the variant as it is written, if it cannot.
pub fn incompatibility(variant: &Variant, hello: &Hello) -> Option<String> {
    let cancels = variant.faults.iter().any(|fault| fault.kind == FaultKind::Cancel);
    let needs = [
        (
            Capability::Watchdog,
            matches!(variant.lock.expiry, Expiry::Watchdog(_)),
            "has no watchdog. Set `lock.expiry = \"lease\"`",
        ),
        (
            Capability::Tokens,
            variant.resource.fenced,
            "gives no fencing tokens, which `resource.fenced` needs",
        ),
        (
            Capability::LossNotice,
            variant.lock.on_loss == OnLoss::Abort,
            "gives no loss notice, which `lock.on_loss = \"abort\"` needs",
        ),
        (
            Capability::Reentry,
            variant.load.depth > 1,
            "has no re-entry, which a `load.depth` above 1 needs",
        ),
        (Capability::Cancel, cancels, "cannot cancel an acquire, which the fault `cancel` needs"),
    ];
    let lacking =
        needs.iter().find(|(capability, needed, _)| *needed && !hello.can.contains(capability));
    let lacking =
        lacking.map(|(.., complaint)| format!("The driver `{}` {complaint}.", hello.driver));
    other_topology(variant, hello).or(lacking)
}

/// A complaint about a topology that the driver does not run on.
pub fn other_topology(variant: &Variant, hello: &Hello) -> Option<String> {
    let topology = variant.redis.topology.name();
    hello.topologies.iter().all(|supported| supported != topology).then(|| {
        format!(
            "The driver `{}` does not run on the topology `{topology}`. It runs on: {}.",
            hello.driver,
            hello.topologies.join(", ")
        )
    })
}

/// A complaint about a fault on an operation that the proxy could not tell from the others.
pub fn unknown_operation(variant: &Variant, hello: &Hello, wire: &Wire) -> Option<String> {
    let operation = operations(variant).find(|&operation| !wire.knows(operation))?;
    Some(format!(
        "A fault acts on `{operation}`, but the driver `{}` neither declares that operation nor \
         showed it in a trial cycle.",
        hello.driver
    ))
}

/// The operations that the variant's faults act on.
pub fn operations(variant: &Variant) -> impl Iterator<Item = Operation> {
    variant.faults.iter().filter_map(|fault| Some(fault.kind.command()?.operation))
}

/// A complaint about a key of `lock.options` that none of the drivers takes.
pub fn stray_option(variant: &Variant, hellos: &[&Hello]) -> Option<String> {
    let mut taken: Vec<&str> =
        hellos.iter().flat_map(|hello| &hello.options).map(String::as_str).collect();
    taken.sort_unstable();
    taken.dedup();
    let stray = variant.lock.options.keys().find(|key| !taken.contains(&key.as_str()))?;
    let known = if taken.is_empty() { "none".into() } else { taken.join(", ") };
    Some(format!(
        "The driver `{}` has no option `{stray}`. Its options: {known}.",
        hellos.first()?.driver
    ))
}

/// A complaint about a mixed fleet whose libraries would each lock a key of their own.
pub fn different_keys(hellos: &[&Hello]) -> Option<String> {
    let first = hellos.first()?;
    let other = hellos.iter().find(|hello| hello.key_prefix != first.key_prefix)?;
    Some(format!(
        "The drivers `{}` and `{}` cannot share a lock: one keeps it at `{}NAME`, and the other at \
         `{}NAME`. Run them as variants instead.",
        first.driver, other.driver, first.key_prefix, other.key_prefix
    ))
}

pub fn lock_setup(variant: &Variant, hello: &Hello) -> LockSetup {
    let lock = &variant.lock;
    let taken = lock.options.iter().filter(|(key, _)| hello.options.contains(key));
    LockSetup {
        wait_ns: match lock.acquire {
            Acquire::Lock => None,
            Acquire::TryLock { wait } => Some(nanos(wait)),
        },
        expiry: match lock.expiry {
            Expiry::Lease(_) => ExpiryName::Lease,
            Expiry::Watchdog(_) => ExpiryName::Watchdog,
        },
        ttl_ms: millis(nanos(lock.expiry.ttl())).ceil() as u64,
        on_loss: match lock.on_loss {
            OnLoss::Continue => OnLossName::Continue,
            OnLoss::Abort => OnLossName::Abort,
        },
        options: taken.map(|(key, value)| (key.clone(), in_milliseconds(value))).collect(),
    }
}

/// Whether the harness must hear of each step as it happens: to aim a fault, to know how far a
/// killed worker had got, or to see which clients are free for an arrival.
pub fn needs_live_reports(variant: &Variant) -> bool {
    matches!(variant.load.pace, Pace::Open { .. })
        || variant.faults.iter().any(|fault| fault.needs_load() || fault.kind == FaultKind::Crash)
}

/// So that no driver has to read durations.
fn in_milliseconds(value: &Value) -> Value {
    let duration = value.as_str().and_then(|text| parse_duration(text).ok());
    duration.map_or_else(|| value.clone(), |duration| millis(nanos(duration)).into())
}
