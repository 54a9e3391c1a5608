//! Work that went on without its lock is no pass, even if nobody came to take the key.

use lockstorm_model::history::{Note, Step};

use crate::histories::History;

const LEASE: &str = "lock = { expiry = 'lease', ttl = '500ms' }\n";
const WATCHDOG: &str = "lock.ttl = '500ms'\n";

fn holding(settings: &str) -> History {
    History::new(settings).contested().enter(0, 10, 1)
}

fn is_luck(history: History) -> bool {
    history.judge().reasons.iter().any(|reason| reason.contains("Only luck"))
}

#[test]
fn a_hold_that_outlives_its_lease_is_luck_unless_overlaps_are_allowed() {
    assert_eq!([510, 511].map(|exit| is_luck(holding(LEASE).exit(0, exit))), [false, true]);
    for stance in ["tolerate", "expect_violated"] {
        assert!(!is_luck(
            holding(&format!("{LEASE}gate.{stance} = ['mutual_exclusion']")).exit(0, 900)
        ));
    }
}

#[test]
fn so_is_one_that_goes_on_after_its_watchdog_lost_the_lock() {
    let told = || holding(WATCHDOG).step(0, 600, Step::Lost);
    assert!(!is_luck(holding(WATCHDOG).exit(0, 900)));
    assert!(is_luck(told().exit(0, 900)));
    assert!(!is_luck(told().step(0, 600, Step::Abort).step(0, 601, Step::NotOwner)));
}

#[test]
fn a_waiter_that_stayed_out_is_no_luck_unless_the_holder_was_frozen_for_a_lease() {
    let waited = || holding(WATCHDOG).ask(1, 20).step(0, 899, Step::Lost).exit(0, 900);
    assert!(!is_luck(waited()));
    assert!(is_luck(
        waited().note(50, Note::Paused { worker: 0 }).note(898, Note::Resumed { worker: 0 })
    ));
}

#[test]
fn a_release_shows_the_loss_only_if_nothing_held_it_up_or_repeated_it() {
    let settings = format!("{LEASE}fault = [{{ kind = 'reset' }}]");
    let gone = |at| holding(&settings).step(0, 400, Step::Exit).step(0, at, Step::NotOwner);
    assert_eq!(
        [gone(402), gone(900), gone(402).fault(0, &[0], 401, 401)].map(is_luck),
        [true, false, false]
    );
}

#[test]
fn a_waiter_that_polled_too_seldom_is_luck_once_the_release_shows_the_loss() {
    let released = |how| holding(LEASE).ask(1, 20).step(0, 900, Step::Exit).step(0, 901, how);
    assert_eq!([Step::NotOwner, Step::Released].map(released).map(is_luck), [true, false]);
}
