//! Seeded property tests of the state machine.

mod server;
mod world;

use std::cell::Cell;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{Operation, Reply, Vote, tally};
use crate::{Error, Options};
use world::{CLIENTS, Step, World};

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn step() -> impl Strategy<Value = Step> {
    let milliseconds = Duration::from_millis;
    let options = prop::sample::select(vec![
        Options::lease(milliseconds(200)),
        Options::watchdog(milliseconds(600)),
        Options::watchdog(milliseconds(600)).max_hold(milliseconds(300)),
        Options::lease(milliseconds(5000)),
        Options::watchdog(milliseconds(5000)),
    ]);
    let wait =
        prop::sample::select(vec![None, None, Some(Duration::ZERO), Some(milliseconds(400))]);
    prop_oneof![
        4 => (0..CLIENTS, options, wait).prop_map(|(client, options, wait)| Step::Join { client, options, wait }),
        3 => (0..3_usize, any::<bool>()).prop_map(|(pick, awaited)| Step::Leave { pick, awaited }),
        1 => (0..3_usize).prop_map(|pick| Step::Extend { pick }),
        16 => (0..6_usize).prop_map(|pick| Step::Deliver { pick }),
        2 => (0..6_usize, any::<bool>()).prop_map(|(pick, lingers)| Step::Break { pick, lingers }),
        1 => (0..CLIENTS).prop_map(|client| Step::Disconnect { client }),
        2 => (1..20_u64).prop_map(move |time| Step::Pass(milliseconds(time))),
        1 => (20..700_u64).prop_map(move |time| Step::Pass(milliseconds(time))),
    ]
}

#[test]
fn seats_keep_their_promises_whatever_the_network_does() {
    let (entries, losses) = (Cell::new(0), Cell::new(0));
    let schedules = (any::<bool>(), prop::collection::vec(step(), 1..200));
    let outcome = TestRunner::new(seeded(1000)).run(&schedules, |(has_replicas, steps)| {
        let mut world = World::new(has_replicas);
        steps.into_iter().for_each(|step| world.step(step));
        entries.set(entries.get() + world.entries);
        losses.set(losses.get() + world.losses);
        world.serve_everyone();
        Ok(())
    });
    outcome.unwrap();
    assert!(
        entries.get() > 1000 && losses.get() > 100,
        "the schedules are too tame: {entries:?}, {losses:?}"
    );
}

#[test]
fn a_late_acquire_does_not_revive_the_token_of_a_grant_that_ran_out() {
    let milliseconds = Duration::from_millis;
    let join =
        |client| Step::Join { client, options: Options::lease(milliseconds(200)), wait: None };
    let deliver = |pick, count| vec![Step::Deliver { pick }; count];
    let steps = [
        // One acquire lingers. Its resend is granted, and runs out before it is confirmed.
        vec![join(0), Step::Break { pick: 0, lingers: true }],
        deliver(1, 2),
        vec![Step::Pass(milliseconds(300)), join(1)],
        // The other client comes and goes.
        deliver(2, 4),
        vec![Step::Leave { pick: 1, awaited: false }],
        deliver(2, 2),
        // The confirmation is sent again, behind the acquire that lingered.
        vec![Step::Break { pick: 1, lingers: false }, Step::Pass(milliseconds(10))],
    ];
    let mut world = World::new(true);
    steps.concat().into_iter().for_each(|step| world.step(step));
    world.serve_everyone();
    assert_eq!(world.entries, 2);
}

/// Yes, no, failed, awaited or unlikely, for up to five nodes.
fn votes(yes: Reply, no: Reply) -> impl Strategy<Value = Vec<Vote>> {
    let failed = Reply::failed(Error::silent(), true);
    let kinds =
        vec![Vote::Cast(yes), Vote::Cast(no), Vote::Cast(failed), Vote::Awaited, Vote::Unlikely];
    prop::collection::vec(prop::sample::select(kinds), 1..=5)
}

/// A majority of ayes wins, nothing less does, and a full count always decides.
fn check_tally(operation: &Operation, votes: &[Vote], yes: &Reply) {
    let ayes =
        votes.iter().filter(|vote| matches!(vote, Vote::Cast(reply) if reply == yes)).count();
    let reply = tally(operation, votes, || Duration::ZERO);
    assert_eq!(reply.as_ref() == Some(yes), ayes * 2 > votes.len());
    assert!(reply.is_some() || !votes.iter().all(|vote| matches!(vote, Vote::Cast(_))));
}

#[test]
fn a_release_that_one_node_denies_waits_for_the_node_that_was_failing() {
    let release = Operation::Release {
        last_token: 7,
        passed: false,
        began: Duration::ZERO,
        withdraws: false,
        resent: false,
    };
    let with = |third: Vote| {
        let votes = [Vote::Cast(Reply::Held(true)), Vote::Cast(Reply::Held(false)), third];
        tally(&release, &votes, || Duration::ZERO)
    };
    assert_eq!(with(Vote::Unlikely), None);
    assert_eq!(with(Vote::Cast(Reply::Held(false))), Some(Reply::Held(false)));
    assert_eq!(with(Vote::Cast(Reply::failed(Error::silent(), false))), Some(Reply::Held(false)));
    let unheard = with(Vote::Cast(Reply::failed(Error::silent(), true)));
    assert!(matches!(unheard, Some(Reply::Failed(failure)) if failure.may_have_run));
    assert_eq!(with(Vote::Cast(Reply::Held(true))), Some(Reply::Held(true)));
}

const GRANTED: Reply = Reply::Granted { token: 7, confirmed: false };

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn only_a_majority_grants(votes in votes(GRANTED, Reply::Busy { free_in: None, announced: false })) {
        let zero = Duration::ZERO;
        check_tally(&Operation::Acquire { ttl: zero, tokens: 1, joins: false, waited: zero, ahead: false }, &votes, &GRANTED);
    }

    #[test]
    fn only_a_majority_proves_a_hold(votes in votes(Reply::Held(true), Reply::Held(false))) {
        check_tally(&Operation::Verify, &votes, &Reply::Held(true));
        check_tally(&Operation::Renew { ttl: Duration::ZERO }, &votes, &Reply::Held(true));
        check_tally(&Operation::Confirm { ttl: Duration::ZERO, last_token: 7 }, &votes, &Reply::Held(true));
        check_tally(&Operation::Release { last_token: 7, passed: false, began: Duration::ZERO, withdraws: false, resent: false }, &votes, &Reply::Held(true));
    }
}
