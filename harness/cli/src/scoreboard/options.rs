//! The options with which each peer does best. `native` sizes its timers by the ttl and the wait on
//! its own, so the others get the same from here. `page.md` lists them.

use lockstorm_model::scenario::{DriverName, Lock};
use serde_json::{Map, Value, json};

/// Under the 250 ms by which a `try_lock` may be late.
const REPLY_TIMEOUT: &str = "200ms";

pub fn best(driver: DriverName, lock: &Lock) -> Map<String, Value> {
    let third_of_ttl = format!("{}ms", lock.expiry.ttl().as_millis() / 3);
    let two_thirds_of_ttl = format!("{}ms", lock.expiry.ttl().as_millis() * 2 / 3);
    let mut options = match driver {
        // A `timeout` under the ttl does harm: the next acquire re-enters a grant that timed out.
        DriverName::Redisson => vec![("async", json!(true)), ("loss_check", json!(true))],
        DriverName::Redsync => vec![("fail_fast", json!(true))],
        DriverName::RedisSemaphore => vec![("refresh_interval", json!(third_of_ttl))],
        // It counts a lease from the first try of a call, so a grant at a later try looks older.
        DriverName::NodeRedlock => {
            vec![("tries_per_call", json!(1)), ("extension_threshold", json!(two_thirds_of_ttl))]
        }
        DriverName::SpringIntegration => vec![("renew_lock", json!(true))],
        _ => vec![],
    };
    // These bound a wait, but a blocking `lock` on a slow link would never succeed with them.
    if !lock.waits_for_ever() {
        options.extend(match driver {
            DriverName::RedisPy => {
                vec![("timeout", json!(REPLY_TIMEOUT)), ("from_url", json!(true))]
            }
            DriverName::Redsync => vec![("context_timeout", json!(true))],
            DriverName::RedisSemaphore
            | DriverName::NodeRedlock
            | DriverName::SpringIntegration => vec![("timeout", json!(REPLY_TIMEOUT))],
            _ => vec![],
        });
    }
    options.into_iter().map(|(name, value)| (name.into(), value)).collect()
}
