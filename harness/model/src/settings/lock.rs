//! The `[lock]` table: which lock is under test, and how it is called.

use std::time::Duration;

use serde_json::{Map, Value as Json};
use strum::{EnumDiscriminants, IntoStaticStr, VariantArray};

use super::driver::Driver;
use crate::format::tree::Value;
use crate::format::{
    Field, Read, Resolved, Setting, Shape, Table, Usage, defaults, form, group, parse_duration,
    settings,
};
use crate::limits;

settings! {
    #[derive(Clone, Debug, PartialEq)]
    pub struct Lock {
        /// Never empty. Worker `n` runs driver `n % drivers.len()`.
        drivers: Vec<Driver> = group(),
        acquire: Acquire = group(),
        expiry: Expiry = group(),
        /// What the work does when told that its lock is lost: `continue` or `abort`.
        on_loss: OnLoss = form::word().or(OnLoss::Continue),
        /// The driver's own, such as `retry_delay` and `tries` for those that poll, and `replicas` for
        /// `native`.
        options: Map<String, Json> = options_setting().or(Map::new()),
    }
}

impl Default for Lock {
    fn default() -> Self {
        defaults()
    }
}

impl Lock {
    /// The defaults of the hand-written locks' options.
    pub const SETNX_TRIES: u64 = 10;
    pub const SETNX_RETRY_DELAY: Duration = Duration::from_secs(1);

    pub fn driver_of(&self, worker: usize) -> &Driver {
        &self.drivers[worker % self.drivers.len()]
    }

    /// The pause between the tries of a lock that polls, if the scenario sets it.
    pub fn retry_delay(&self) -> Option<Duration> {
        let delay = self.options.get("retry_delay")?;
        let of_millis = || Duration::try_from_secs_f64(delay.as_f64()? / 1e3).ok();
        delay.as_str().map_or_else(of_millis, |text| parse_duration(text).ok())
    }

    /// How soon a worker's `try_lock` may have used up its `tries`. Nothing, if they have no limit.
    pub fn tries_last(&self, worker: usize) -> Option<Duration> {
        let tries = self.options.get("tries");
        // Other libraries draw their pauses, or count their tries, in ways of their own.
        if !self.driver_of(worker).abilities().limits_tries {
            return tries.map(|_| Duration::ZERO);
        }
        let pauses = tries.and_then(Json::as_u64).unwrap_or(Self::SETNX_TRIES).saturating_sub(1);
        let pause = self.retry_delay().unwrap_or(Self::SETNX_RETRY_DELAY);
        // With a backoff only the first pause may be shorter, by up to half.
        Some(pause.saturating_mul(pauses.try_into().unwrap_or(u32::MAX)).saturating_sub(pause / 2))
    }

    /// A `try_lock` has a limit, which `bounded_wait` holds it to.
    pub fn waits_for_ever(&self) -> bool {
        self.acquire == Acquire::Lock
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumDiscriminants)]
#[strum_discriminants(
    name(AcquireName),
    derive(IntoStaticStr, VariantArray),
    strum(serialize_all = "snake_case")
)]
pub enum Acquire {
    /// Waits as long as it takes.
    Lock,
    /// Gives up after `wait`. Zero is one attempt.
    TryLock { wait: Duration },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumDiscriminants)]
#[strum_discriminants(
    name(ExpiryName),
    derive(IntoStaticStr, VariantArray),
    strum(serialize_all = "snake_case")
)]
pub enum Expiry {
    /// Runs out after this long, held or not.
    Lease(Duration),
    /// Renewed every third of this while it is held.
    Watchdog(Duration),
}

impl Expiry {
    pub fn ttl(self) -> Duration {
        match self {
            Self::Lease(ttl) | Self::Watchdog(ttl) => ttl,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum OnLoss {
    Continue,
    Abort,
}

settings! {
    pub struct AcquireKeys {
        /// `lock` waits as long as it takes; `try_lock` gives up after `wait`.
        acquire: AcquireName = form::word().or(AcquireName::Lock),
        /// For `try_lock`. Zero is one attempt.
        wait: Duration = form::duration().or(Duration::ZERO).only_with("acquire", &[AcquireName::TryLock]),
    }
}

impl Resolved for Acquire {
    type Keys = AcquireKeys;

    fn resolve(
        AcquireKeys { acquire, wait }: Self::Keys,
        _: &Table<'_>,
        _: &mut Usage,
    ) -> Read<Self> {
        Ok(match acquire {
            AcquireName::Lock => Self::Lock,
            AcquireName::TryLock => Self::TryLock { wait },
        })
    }

    fn to_keys(&self) -> Self::Keys {
        let wait = if let Self::TryLock { wait } = *self { wait } else { Duration::ZERO };
        AcquireKeys { acquire: self.into(), wait }
    }
}

settings! {
    pub struct ExpiryKeys {
        /// A `lease` runs out after `ttl`; a `watchdog` renews every third of it.
        expiry: ExpiryName = form::word().or(ExpiryName::Watchdog),
        /// The key's time to live, in whole milliseconds. `native` needs 10 ms or more.
        ttl: Duration = form::duration_from(Duration::from_millis(1))
            .checked(is_whole_millis)
            .or(Duration::from_secs(30)),
    }
}

impl Resolved for Expiry {
    type Keys = ExpiryKeys;

    fn resolve(ExpiryKeys { expiry, ttl }: Self::Keys, _: &Table<'_>, _: &mut Usage) -> Read<Self> {
        Ok(match expiry {
            ExpiryName::Lease => Self::Lease(ttl),
            ExpiryName::Watchdog => Self::Watchdog(ttl),
        })
    }

    fn to_keys(&self) -> Self::Keys {
        ExpiryKeys { expiry: self.into(), ttl: self.ttl() }
    }
}

fn is_whole_millis(ttl: &Duration, field: &Field<'_>) -> Read<()> {
    if !ttl.subsec_nanos().is_multiple_of(1_000_000) {
        let fix = format!("Redis counts no finer: write \"{}ms\"", ttl.as_millis());
        return Err(field.mistake("must be whole milliseconds", fix));
    }
    Ok(())
}

fn options_setting() -> Setting<Map<String, Json>> {
    let write =
        |options: &Map<_, _>| toml::Value::try_from(options).expect("options are read from TOML");
    Setting::new(
        || Shape::Map(Box::new(Shape::AnyOf(Vec::new()))),
        |field, _| options(field),
        write,
    )
}

fn options(field: &Field<'_>) -> Read<Map<String, Json>> {
    let mut budget = limits::ENTRIES;
    let Json::Object(options) = json(field, &mut budget)? else {
        return Err(field.must_be("a table", "write one such as { retry_delay = \"10ms\" }"));
    };
    // Drivers get durations as milliseconds, so they could not tell that a unit was missing.
    if let Some(node) = field.node.get("retry_delay") {
        field.child("retry_delay", node).duration()?;
    }
    Ok(options)
}

/// `budget` is how many more values the options may have, at any depth.
fn json(field: &Field<'_>, budget: &mut usize) -> Read<Json> {
    let mut inner = |field: Field<'_>| {
        *budget = budget.checked_sub(1).ok_or_else(|| {
            field.mistake(
                format!("is beyond the limit of {} options", limits::ENTRIES),
                "remove some",
            )
        })?;
        json(&field, budget)
    };
    Ok(match &field.node.value {
        Value::Text(text) => Json::from(&**text),
        Value::Integer(_) => field.whole(i64::MIN..=i64::MAX)?.into(),
        Value::Float(number) => (*number).into(),
        Value::Flag(flag) => (*flag).into(),
        Value::List(_) => field.items()?.into_iter().map(inner).collect::<Read<_>>()?,
        Value::Table(entries) => entries
            .iter()
            .map(|entry| Ok((entry.key.clone(), inner(field.child(&entry.key, &entry.node))?)))
            .collect::<Read<_>>()?,
    })
}
