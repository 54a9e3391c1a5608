//! A user's log is judged the same in any order, and an allowance for skew only ever excuses.

use std::collections::BTreeMap;

use lockstorm_model::invariant::Invariant;
use lockstorm_model::log::{Layout, Log};
use lockstorm_model::time::Nanos;

pub fn check(text: &[u8]) -> Option<()> {
    let exact = violations(text, 0)?;
    // A header has its place.
    if text.split(|&byte| byte == b'\n').all(|line| matches!(line.first(), None | Some(b'{'))) {
        let backwards = Vec::from_iter(text.rsplit(|&byte| byte == b'\n')).join(&b'\n');
        assert_eq!(violations(&backwards, 0).as_ref(), Some(&exact));
    }
    for (invariant, count) in violations(text, 1000).unwrap() {
        assert!(count <= exact.get(&invariant).copied().unwrap_or(0), "{invariant}");
    }
    Some(())
}

fn violations(text: &[u8], skew: Nanos) -> Option<BTreeMap<Invariant, u64>> {
    let mut log = Log::default();
    log.read(text, &Layout::default()).ok()?;
    Some(log.judge("fuzz".into(), skew).violations)
}
