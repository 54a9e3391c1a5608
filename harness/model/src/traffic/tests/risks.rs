//! A risk is shown only where the traffic proves it.

use super::{Watch, lines};
use crate::result::{LockFamily, LockRisk};

const RELEASE: &str = "EVALSHA release 1 job:1 token-a; GET job:1; DEL job:1";

fn family(requests: &[(u64, &str)]) -> LockFamily {
    let mut watch = Watch::new(None);
    for (at_ms, request) in requests {
        watch.read(0, &lines(*at_ms, "10.0.0.7:1", request));
    }
    watch.finish().locks.unwrap().remove(0)
}

fn count(family: &LockFamily, risk: LockRisk) -> u64 {
    family.risks.get(&risk).copied().unwrap_or(0)
}

#[test]
fn renewals_from_before_a_family_was_known_to_be_locks_all_count() {
    let renewed_every = |period_ms: u64| {
        let renewals = (0..10).map(|turn| (1 + turn * period_ms, "PEXPIRE job:1 3000"));
        let grant = [(0, "SETNX job:1 token-a")].into_iter();
        family(&Vec::from_iter(grant.chain(renewals).chain([(10 * period_ms, RELEASE)])))
    };
    let timely = renewed_every(1000);
    assert_eq!(timely.renewals, 9);
    assert_eq!([LockRisk::NearTtl, LockRisk::NoTtl].map(|risk| count(&timely, risk)), [0, 0]);
    assert_eq!(count(&renewed_every(2900), LockRisk::NearTtl), 1);
}

#[test]
fn a_setnx_that_an_earlier_lock_may_have_refused_is_not_blamed_where_a_second_command_gives_the_ttl()
 {
    let after = |second: &str| {
        let requests = [
            (0, "SETNX job:1 token-a"),
            (1, second),
            (100, RELEASE),
            (200, "SETNX job:2 token-b"),
            (4000, "PING"),
        ];
        count(&family(&requests), LockRisk::NoTtl)
    };
    assert_eq!([after("PEXPIRE job:1 30000"), after("PING")], [0, 2]);
}
