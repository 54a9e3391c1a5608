//! What the scripts promise, case by case. Each runs against both subjects.

use std::time::Duration;

use super::fixture::{Fixture, TERMS, TTL, release};
use super::support::ms;
use super::{REDISSON_OWNER, START};
use crate::protocol::Reply::{Busy, Held, Holder};
use crate::protocol::simulation::server::Message::{Announcement, Handed, Wake};
use crate::protocol::simulation::server::{REDISSON, owner};
use crate::protocol::{Grant, Operation, QueueTerms, RECEIPT_LIFE};

const OFFER: Duration = ms(1000);
const MICROSECOND: Duration = Duration::from_micros(1);

macro_rules! suite {
    ($($case:ident $(: $is_quorum:literal)?,)*) => {$(
        mod $case {
            use crate::conformance::{fixture::Fixture, real::Real, simulated::Simulated};

            const IS_QUORUM: bool = false $(|| $is_quorum)?;

            #[test]
            fn real() {
                super::$case(&mut Fixture::new(Real::start(IS_QUORUM), IS_QUORUM));
            }

            #[test]
            fn simulated() {
                super::$case(&mut Fixture::new(Simulated::default(), IS_QUORUM));
            }
        }
    )*};
}

suite! {
    a_key_lives_through_its_last_millisecond,
    waiters_are_served_by_the_start_of_their_wait,
    a_waiter_just_heard_from_is_granted_the_lock_outright,
    any_other_waiter_gets_an_offer_that_its_acquire_takes_up,
    a_waiter_that_needs_replicas_only_gets_offers,
    an_offer_that_runs_out_goes_to_the_next_waiter_and_not_to_a_newcomer,
    silent_and_disconnected_waiters_are_skipped,
    a_hand_off_wakes_only_the_next_in_line,
    a_hand_off_wakes_everyone_once_if_a_waiter_is_idle,
    an_idle_waiter_keeps_its_place_and_takes_a_lock_that_is_free,
    asking_again_replaces_a_longer_lease,
    a_renewal_never_shortens_a_lease_or_makes_a_key,
    tokens_are_set_aside_above_the_floor_whatever_the_clock_does,
    a_shared_counter_sets_tokens_aside_too,
    a_withdrawn_claim_is_turned_down,
    a_resent_release_finds_its_own_receipt_only,
    foreign_keys_are_respected_and_left_alone,
    a_forced_release_hands_the_lock_off,
    a_foreign_waiter_gets_a_turn_now_and_then,
    a_confirmed_token_raises_the_floor: true,
    a_quorum_announces_only_the_release_of_a_hold: true,
}

fn a_key_lives_through_its_last_millisecond(redis: &mut Fixture) {
    redis.take(0, ms(50), 1);
    redis.pass(ms(50));
    assert_eq!(redis.attempt(1), Busy { free_in: Some(ms(0)), announced: false });
    assert_eq!(redis.queue(), []);
    redis.pass(ms(1));
    redis.take(1, TTL, 1);
    assert_eq!(redis.release(0), Held(false));
    assert_eq!(redis.holder(), Some((1, TTL)));
}

fn waiters_are_served_by_the_start_of_their_wait(redis: &mut Fixture) {
    redis.take(0, TTL, 1);
    for (client, waited) in [(1, ms(5)), (2, ms(900)), (3, ms(70))] {
        redis.join(client, QueueTerms { waited, ..TERMS });
    }
    for (from, to) in [(0, 2), (2, 3), (3, 1)] {
        assert_eq!(redis.release(from), Held(true));
        assert_eq!(redis.holder(), Some((to, TTL)));
    }
}

fn a_waiter_just_heard_from_is_granted_the_lock_outright(redis: &mut Fixture) {
    redis.take(0, TTL, 1);
    redis.pass(ms(3));
    redis.join(1, TERMS);
    redis.pass(TERMS.ready_for - MICROSECOND);
    redis.release(0);
    let since = ms(3) + TERMS.ready_for - MICROSECOND;
    let grant = Grant { since, ttl: TTL, token: (START + since).as_micros() as u64, tokens: 1 };
    assert_eq!(redis.heard, [(1, Handed { claim: 1, grant })]);
    assert_eq!((redis.holder(), redis.queue()), (Some((1, TTL)), vec![]));
}

fn any_other_waiter_gets_an_offer_that_its_acquire_takes_up(redis: &mut Fixture) {
    let token = redis.take(0, TTL, 1);
    redis.join(1, TERMS);
    redis.pass(TERMS.ready_for);
    redis.release(0);
    assert_eq!(redis.heard, [(1, Wake)]);
    assert_eq!(redis.attempt(2), Busy { free_in: Some(OFFER), announced: false });
    assert!(redis.take(1, TTL, 1) > token);
    assert_eq!(redis.holder(), Some((1, TTL)));
}

fn a_waiter_that_needs_replicas_only_gets_offers(redis: &mut Fixture) {
    redis.sender.is_replicated = true;
    redis.take(0, TTL, 1);
    redis.join(1, TERMS);
    redis.release(0);
    assert_eq!(redis.heard, [(1, Wake)]);
    assert_eq!(redis.holder(), Some((1, OFFER)));
}

fn an_offer_that_runs_out_goes_to_the_next_waiter_and_not_to_a_newcomer(redis: &mut Fixture) {
    redis.take(0, TTL, 1);
    redis.join(1, TERMS);
    redis.join(2, TERMS);
    redis.pass(TERMS.ready_for);
    redis.release(0);
    redis.pass(OFFER + ms(1));
    redis.join(3, TERMS);
    assert_eq!((redis.holder(), redis.queue()), (Some((2, OFFER)), vec![3]));
}

fn silent_and_disconnected_waiters_are_skipped(redis: &mut Fixture) {
    redis.take(0, TTL, 1);
    redis.join(1, TERMS);
    redis.pass(MICROSECOND);
    redis.join(3, TERMS);
    redis.pass(TERMS.silent_after);
    redis.join(2, QueueTerms { waited: TTL, ..TERMS });
    redis.subscribe(|subscribers| subscribers.inboxes.remove(&2));
    redis.release(0);
    assert_eq!((redis.holder(), redis.queue()), (Some((3, OFFER)), vec![]));
    assert_eq!(redis.heard, [(1, Wake), (3, Wake)], "a skipped waiter is told to join again");
}

fn a_hand_off_wakes_only_the_next_in_line(redis: &mut Fixture) {
    redis.take(0, TTL, 1);
    (1..=3).for_each(|client| redis.join(client, TERMS));
    redis.pass(TERMS.ready_for);
    redis.release(0);
    assert_eq!(redis.heard, [(1, Wake), (2, Wake)]);
    redis.join(3, QueueTerms { waited: TERMS.ready_for, ..TERMS });
    redis.release(1);
    assert_eq!(redis.heard, [(2, Wake)], "one that was just heard from is left in peace");
}

fn a_hand_off_wakes_everyone_once_if_a_waiter_is_idle(redis: &mut Fixture) {
    redis.sender.is_replicated = true;
    redis.take(0, TTL, 1);
    (1..=3).for_each(|client| redis.join(client, QueueTerms { is_idle: client == 3, ..TERMS }));
    redis.release(0);
    assert_eq!(redis.heard, [(1, Wake), (2, Wake), (3, Wake)]);
    redis.release(1);
    assert_eq!(redis.heard, [(2, Wake)]);
}

fn an_idle_waiter_keeps_its_place_and_takes_a_lock_that_is_free(redis: &mut Fixture) {
    let idle = QueueTerms { is_idle: true, ..TERMS };
    redis.take(0, ms(100), 1);
    for client in [2, 1] {
        redis.join(client, TERMS);
        redis.pass(ms(5));
    }
    redis.join(2, idle);
    assert_eq!(redis.queue(), [2, 1]);
    redis.join(2, TERMS);
    assert_eq!(redis.queue(), [1, 2]);
    redis.pass(TTL);
    let acquire = Operation::Acquire { ttl: TTL, tokens: 1, queue: Some(idle), ahead: false };
    redis.send(2, acquire);
    assert_eq!((redis.holder(), redis.queue()), (Some((2, TTL)), vec![]));
}

fn asking_again_replaces_a_longer_lease(redis: &mut Fixture) {
    let token = redis.take(0, TTL, 1);
    assert!(redis.take(0, ms(200), 1) > token);
    assert_eq!(redis.holder(), Some((0, ms(200))));
}

fn a_renewal_never_shortens_a_lease_or_makes_a_key(redis: &mut Fixture) {
    assert_eq!(redis.send(0, Operation::Renew { ttl: TTL }), Held(false));
    assert_eq!(redis.holder(), None);
    redis.take(0, ms(200), 1);
    assert_eq!(redis.send(1, Operation::Renew { ttl: TTL }), Held(false));
    assert_eq!(redis.send(0, Operation::Verify), Held(true));
    assert_eq!(redis.holder(), Some((0, ms(200))));
    assert_eq!(redis.send(0, Operation::Renew { ttl: TTL }), Held(true));
    assert_eq!(redis.send(0, Operation::Renew { ttl: ms(200) }), Held(true));
    assert_eq!(redis.holder(), Some((0, TTL + ms(1))), "it writes, so that WAIT vouches for it");
}

fn tokens_are_set_aside_above_the_floor_whatever_the_clock_does(redis: &mut Fixture) {
    let first = redis.take(0, TTL, 200);
    assert_eq!(first, START.as_micros() as u64);
    redis.release(0);
    redis.subject.set_clock(START - TTL);
    assert_eq!(redis.take(1, TTL, 3), first + 200);
    redis.release(1);
    redis.subject.set_floor(first + 5000);
    assert_eq!(redis.take(2, TTL, 1), first + 5001);
}

fn a_shared_counter_sets_tokens_aside_too(redis: &mut Fixture) {
    redis.sender.shares_counter = true;
    assert_eq!(redis.take(0, TTL, 4), 1);
    redis.release(0);
    assert_eq!(redis.take(1, TTL, 1), 5);
}

fn a_withdrawn_claim_is_turned_down(redis: &mut Fixture) {
    assert_eq!(redis.send(0, release(false, true, false)), Held(false));
    redis.pass(ms(119_000));
    assert_eq!(redis.attempt(0), Busy { free_in: None, announced: false });
    redis.take(1, TTL, 1);
    redis.join(0, TERMS);
    redis.join(2, TERMS);
    assert_eq!(redis.queue(), [2]);
    redis.send(2, release(false, false, false));
    assert_eq!((redis.holder(), redis.queue()), (Some((1, TTL)), vec![]));
}

fn a_resent_release_finds_its_own_receipt_only(redis: &mut Fixture) {
    let resend = || release(true, false, true);
    redis.take(1, ms(10), 1);
    redis.pass(ms(11));
    redis.take(0, TTL, 1);
    redis.release(0);
    redis.pass(RECEIPT_LIFE);
    assert_eq!(redis.send(0, resend()), Held(true));
    assert_eq!(redis.send(1, resend()), Held(false), "its lease ran out");
    redis.pass(ms(1));
    assert_eq!(redis.send(0, resend()), Held(false));

    redis.claim = 12;
    redis.take(0, TTL, 1);
    redis.release(0);
    for (claim, held) in [(1, false), (2, false), (12, true)] {
        redis.claim = claim;
        assert_eq!(redis.send(0, resend()), Held(held));
    }
}

fn foreign_keys_are_respected_and_left_alone(redis: &mut Fixture) {
    for (owner, ttl) in [(REDISSON_OWNER, Some(TTL)), ("", Some(TTL)), ("", None)] {
        redis.subject.set_key(0, owner, ttl);
        assert_eq!(redis.attempt(0), Busy { free_in: ttl, announced: true });
        assert_eq!(redis.send(0, Operation::Renew { ttl: 2 * TTL }), Held(false));
        assert_eq!(redis.release(0), Held(false));
        assert_eq!(redis.send(0, Operation::Inspect), Holder(Some(owner.into())));
        assert_eq!(redis.snapshot().time_left, ttl);
    }
}

fn a_forced_release_hands_the_lock_off(redis: &mut Fixture) {
    redis.subject.set_key(0, REDISSON_OWNER, Some(TTL));
    redis.join(1, TERMS);
    let force = || Operation::Force { owner: REDISSON_OWNER.into() };
    assert_eq!(redis.send(0, force()), Held(true));
    assert_eq!(redis.send(0, force()), Held(false));
    assert_eq!(redis.send(0, Operation::Inspect), Holder(Some(owner(1, 1))));
}

fn a_foreign_waiter_gets_a_turn_now_and_then(redis: &mut Fixture) {
    redis.subscribe(|subscribers| subscribers.listeners.insert(REDISSON));
    redis.take(0, TTL, 1);
    redis.join(1, TERMS);
    redis.release(0);
    assert_eq!(redis.heard, [(1, Wake), (REDISSON, Announcement)]);
    redis.pass(ms(5));
    assert_eq!(redis.attempt(1), Busy { free_in: Some(ms(20)), announced: true });
    redis.pass(ms(20));
    redis.take(1, TTL, 1);
    redis.join(2, TERMS);
    redis.release(1);
    assert_eq!(redis.holder(), Some((2, TTL)), "the next turn is not due yet");
}

fn a_confirmed_token_raises_the_floor(redis: &mut Fixture) {
    let last_token = redis.take(0, ms(200), 1) + 9000;
    assert_eq!(
        redis.send(1, Operation::Confirm { ttl: TTL, last_token: last_token + 7 }),
        Held(false)
    );
    assert_eq!(redis.send(0, Operation::Confirm { ttl: TTL, last_token }), Held(true));
    assert_eq!(redis.holder(), Some((0, TTL)));
    redis.release(0);
    assert_eq!(redis.take(1, TTL, 1), last_token + 1);
}

fn a_quorum_announces_only_the_release_of_a_hold(redis: &mut Fixture) {
    redis.subscribe(|subscribers| subscribers.listeners.extend([0, 1]));
    redis.take(0, TTL, 1);
    assert_eq!(redis.send(0, release(false, false, false)), Held(true));
    assert_eq!(redis.heard, []);
    redis.take(0, TTL, 1);
    redis.release(0);
    assert_eq!(redis.heard, [(0, Announcement), (1, Announcement)]);
    assert_eq!(redis.attempt(0), Busy { free_in: Some(ms(25)), announced: true });
    redis.take(1, TTL, 1);
}
