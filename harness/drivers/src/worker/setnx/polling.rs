//! When a lock that polls tries again, and when it gives up.

use anyhow::Result;
use lockstorm_system::BadInput;
use serde_json::Value;

use crate::protocol::LockSetup;

const DEFAULT_TRIES: u64 = 10;
const DEFAULT_DELAY_MS: f64 = 1000.0;
const MOST_DOUBLINGS: u64 = 6;

pub struct Polling {
    delay_ns: u64,
    backoff: Backoff,
    /// A blocking `lock` has none.
    limit: Option<Limit>,
}

#[derive(Clone, Copy)]
enum Backoff {
    Fixed,
    Exponential,
}

#[derive(Clone, Copy)]
struct Limit {
    wait_ns: u64,
    tries: u64,
}

impl Polling {
    pub const OPTIONS: &[&str] = &["backoff", "retry_delay", "tries"];

    pub fn read(lock: &LockSetup) -> Result<Self> {
        let tries = option(lock, "tries", "a whole number from 1 up", |value| {
            value.as_u64().filter(|&tries| tries > 0)
        })?;
        let delay_ms = option(lock, "retry_delay", "a duration such as \"10ms\"", |value| {
            value.as_f64().filter(|&delay_ms| delay_ms >= 0.0)
        })?;
        let backoff = option(lock, "backoff", "\"fixed\" or \"exponential\"", |value| match value
            .as_str()?
        {
            "fixed" => Some(Backoff::Fixed),
            "exponential" => Some(Backoff::Exponential),
            _ => None,
        })?;
        let tries = tries.unwrap_or(DEFAULT_TRIES);
        Ok(Self {
            delay_ns: (delay_ms.unwrap_or(DEFAULT_DELAY_MS) * 1e6) as u64,
            backoff: backoff.unwrap_or(Backoff::Fixed),
            limit: lock.wait_ns.map(|wait_ns| Limit { wait_ns, tries }),
        })
    }

    /// When to try after `tried` misses, or nothing to give up. The last try is at the wait's end.
    pub fn next_try(&self, began_ns: u64, now_ns: u64, tried: u64) -> Option<u64> {
        let next_ns = now_ns.saturating_add(match self.backoff {
            Backoff::Fixed => self.delay_ns,
            Backoff::Exponential => {
                let longest_ns = self.delay_ns.saturating_mul(1 << (tried - 1).min(MOST_DOUBLINGS));
                rand::random_range(longest_ns / 2..=longest_ns)
            }
        });
        let Some(Limit { wait_ns, tries }) = self.limit else { return Some(next_ns) };
        let deadline_ns = began_ns.saturating_add(wait_ns);
        (tried < tries && now_ns < deadline_ns).then_some(next_ns.min(deadline_ns))
    }
}

fn option<T>(
    lock: &LockSetup,
    key: &str,
    expected: &str,
    read: impl Fn(&Value) -> Option<T>,
) -> Result<Option<T>> {
    let mistake =
        |value| BadInput::error(format!("`lock.options.{key}` must be {expected}, not {value}"));
    lock.options.get(key).map(|value| read(value).ok_or_else(|| mistake(value))).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The moments of the first tries after the one at 0, if each takes no time.
    fn retries(backoff: Backoff, limit: Option<Limit>) -> Vec<u64> {
        let (polling, mut now_ns) = (Polling { delay_ns: 100, backoff, limit }, 0);
        let next = |tried| polling.next_try(0, now_ns, tried).inspect(|&next_ns| now_ns = next_ns);
        (1..=20).map_while(next).collect()
    }

    #[test]
    fn the_wait_and_the_tries_both_bound_a_try_lock() {
        let bounded = |wait_ns, tries| retries(Backoff::Fixed, Some(Limit { wait_ns, tries }));
        assert_eq!(bounded(250, 10), [100, 200, 250]);
        assert_eq!(bounded(10_000, 3), [100, 200]);
        assert!(bounded(0, 10).is_empty());
    }

    #[test]
    fn a_blocking_lock_never_gives_up() {
        assert_eq!(retries(Backoff::Fixed, None).len(), 20);
    }

    #[test]
    fn exponential_delays_double_up_to_a_cap_and_lose_at_most_half_to_jitter() {
        let moments = [vec![0], retries(Backoff::Exponential, None)].concat();
        for (doublings, pair) in moments.windows(2).enumerate() {
            let longest = 100 << doublings.min(6);
            assert!((longest / 2..=longest).contains(&(pair[1] - pair[0])), "{moments:?}");
        }
    }
}
