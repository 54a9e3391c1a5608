//! A user's log is judged the same in any order, and an allowance for skew only ever excuses.

use std::collections::BTreeMap;

use lockstorm_model::invariant::Invariant;
use lockstorm_model::log::Log;
use lockstorm_model::time::Nanos;

pub fn check(text: &[u8]) -> Option<()> {
    let exact = violations(text, 0)?;
    let backwards = Vec::from_iter(text.rsplit(|&byte| byte == b'\n')).join(&b'\n');
    assert_eq!(violations(&backwards, 0).as_ref(), Some(&exact));
    for (invariant, count) in violations(text, 1000).unwrap() {
        assert!(count <= exact[&invariant], "{invariant}");
    }
    Some(())
}

fn violations(text: &[u8], skew: Nanos) -> Option<BTreeMap<Invariant, u64>> {
    let mut log = Log::default();
    log.read(text).ok()?;
    Some(log.judge("fuzz".into(), skew).violations)
}
