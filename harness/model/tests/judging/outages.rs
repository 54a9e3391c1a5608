//! A lock that stops granting a free key is no pass, beside those that are right to refuse.

use lockstorm_model::history::{LeftLock, Note, Step};
use lockstorm_model::result::Verdict::{self, *};

use crate::histories::History;

const PARTITION: &str = "fault = [{ kind = 'partition' }]";

/// A lease of 5 s, and one grant.
fn granted_once(settings: &str) -> History {
    let lock = "lock = { expiry = 'lease', ttl = '5s' }";
    History::new(&format!("{lock}\n{settings}")).contested().hold(0, 1, 2, 1)
}

impl History {
    /// Client 1 gets this answer every 100 ms.
    fn denied(self, answer: Step, from: u64, until: u64) -> Self {
        let deny = |history: Self, at| history.ask(1, at).step(1, at, answer);
        (from..=until).step_by(100).fold(self, deny)
    }

    fn verdict(self) -> Verdict {
        self.judge().verdict
    }
}

#[test]
fn a_second_of_errors_or_refusals_of_a_free_key_is_no_pass_even_if_it_ends() {
    for answer in [Step::Error, Step::Refused] {
        let denied = |until| granted_once("").denied(answer, 100, until);
        assert_eq!([1000, 1100].map(|until| denied(until).verdict()), [Pass, Inconclusive]);
        assert_eq!(denied(1100).hold(0, 1200, 1201, 2).verdict(), Inconclusive);
        assert_eq!(denied(1100).hold(0, 650, 651, 2).verdict(), Pass);
    }
}

#[test]
fn refusals_are_right_while_the_key_is_held_or_its_grant_is_on_its_way() {
    let refused = || granted_once("").denied(Step::Refused, 100, 3000);
    assert_eq!(refused().hold(0, 50, 3050, 2).verdict(), Pass);
    let slow = refused().ask(0, 50).step(0, 3050, Step::Enter { token: Some(2) }).exit(0, 3060);
    assert_eq!(slow.verdict(), Pass);
}

#[test]
fn refusals_are_right_for_a_ttl_after_a_release_that_never_happened() {
    let kept = || granted_once("").enter(0, 10, 2).step(0, 20, Step::Exit).step(0, 20, Step::Kept);
    let refused = |until| kept().denied(Step::Refused, 100, until).verdict();
    assert_eq!([5900, 6100].map(refused), [Pass, Inconclusive]);
}

#[test]
fn a_key_that_is_still_locked_is_left_to_no_leak() {
    let locks = vec![LeftLock { key: 0, expires: false }];
    let left = Note::Leftovers { locks, permanent_keys: 1, channels: None };
    let refused = granted_once("gate.tolerate = ['no_leak']").denied(Step::Refused, 100, 3000);
    assert_eq!(refused.note(4000, left).verdict(), Pass);
}

#[test]
fn a_fault_excuses_errors_while_it_lasts_and_until_a_recovery_that_comes() {
    let failing =
        |healed| granted_once(PARTITION).fault(0, &[1], 50, healed).denied(Step::Error, 100, 3000);
    assert_eq!([3001, 1000].map(|healed| failing(healed).verdict()), [Pass, Inconclusive]);
    assert_eq!(failing(1000).hold(0, 3100, 3101, 2).verdict(), Pass);
}

#[test]
fn a_fault_excuses_refusals_for_a_ttl_more() {
    let refused =
        |until| granted_once(PARTITION).fault(0, &[1], 50, 1000).denied(Step::Refused, 100, until);
    assert_eq!([6900, 7000].map(|until| refused(until).verdict()), [Pass, Inconclusive]);
}

#[test]
fn a_threshold_may_expect_it_allow_it_or_fail_for_it() {
    let gated = |text| {
        granted_once(&format!("gate.thresholds = ['{text}']"))
            .denied(Step::Error, 100, 3000)
            .verdict()
    };
    let thresholds = [
        "error_ratio > 0",
        "stuck_max > 1s",
        "stuck_max < 5s",
        "stuck_max < 1s",
        "error_ratio >= 0",
    ];
    assert_eq!(thresholds.map(gated), [Pass, Pass, Pass, Fail, Inconclusive]);
}
