//! Callers that hold for an instant and come straight back.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use super::world::{Step, World};
use super::{seeded, step};
use crate::Options;
use crate::protocol::TOKENS_MAX;

const INSTANT: Duration = Duration::from_micros(10);

fn join(client: usize) -> Step {
    Step::Join { client, options: Options::watchdog(Duration::from_secs(5)), wait: None }
}

/// Lets the holder work for `hold`, and await its release.
fn finish(world: &mut World, hold: Duration) {
    let pick = world.holder().expect("somebody holds the lock");
    world.step(Step::Pass(hold));
    world.step(Step::Leave { pick, awaited: true });
}

/// How many holds a grant for three waiters serves, if a new caller comes during each.
fn holds_of_one_grant(hold: Duration) -> u32 {
    let mut world = World::new(false);
    // The first caller asks alone, so its grant has one token.
    (0..4).for_each(|_| world.step(join(0)));
    world.flush();
    finish(&mut world, INSTANT);
    world.flush();
    let (released, mut holds) = (world.parted.len(), 0);
    while world.parted.len() == released {
        world.step(join(0));
        finish(&mut world, hold);
        holds += 1;
    }
    holds
}

#[test]
fn newcomers_are_served_only_after_brief_holds_and_only_for_a_slice() {
    assert_eq!(holds_of_one_grant(Duration::from_micros(100)), 3);
    assert!((40..=43).contains(&holds_of_one_grant(Duration::from_micros(50))));
    assert_eq!(holds_of_one_grant(Duration::ZERO), TOKENS_MAX);
}

/// Serves three callers, the last two under one grant, until the second has its answer.
fn hold_three_times(world: &mut World) {
    (0..3).for_each(|_| world.step(join(0)));
    world.flush();
    finish(world, INSTANT);
    world.flush();
    finish(world, INSTANT);
    finish(world, INSTANT);
    world.flush_until_recall();
}

/// Says whether the lock lingered.
fn serve_three(world: &mut World, one_is_back_after: Option<Duration>) -> bool {
    let lingers = world.lingers;
    hold_three_times(world);
    let has_lingered = world.lingers > lingers;
    if let Some(time) = one_is_back_after {
        world.freeze(time);
        world.step(join(0));
    }
    world.step(Step::Deliver { pick: 0 });
    world.flush();
    world.step(Step::Pass(Duration::from_millis(1)));
    world.serve_everyone();
    has_lingered
}

#[test]
fn a_client_lingers_only_while_its_callers_keep_coming_back() {
    let mut world = World::new(false);
    let (prompt, blocked) = (Some(INSTANT), Some(Duration::from_millis(1)));
    for lapse in [None, blocked] {
        for three_in_a_row in [prompt, prompt, prompt, lapse] {
            assert!(!serve_three(&mut world, three_in_a_row));
        }
        let returns = [prompt, prompt, prompt, prompt, prompt, lapse, lapse];
        let lingers = returns.map(|after| serve_three(&mut world, after));
        assert_eq!(lingers, [false, false, false, false, true, true, false]);
    }
}

#[test]
fn a_proven_hold_stays_sound_though_a_passer_blocks_until_the_key_has_expired() {
    let mut world = World::new(false);
    world.trust(0);
    hold_three_times(&mut world);
    assert_eq!((world.lingers, world.last_outcome.take()), (1, Some(Ok(()))));
    world.freeze(Duration::from_secs(6));
    world.serve_everyone();
    assert_eq!(world.last_outcome, Some(Ok(())));
}

#[test]
fn seats_that_linger_keep_their_promises_whatever_the_network_does() {
    #[derive(Clone, Debug)]
    enum Move {
        Finish,
        Other(Step),
    }
    let moves = prop_oneof![
        8 => Just(Move::Finish),
        5 => Just(Move::Other(join(0))),
        10 => (0..2_usize).prop_map(|pick| Move::Other(Step::Deliver { pick })),
        1 => (1..3000_u64).prop_map(|time| Move::Other(Step::Pass(Duration::from_micros(time)))),
        4 => step().prop_map(Move::Other),
    ];
    let lingers = std::cell::Cell::new(0);
    let schedules = (any::<bool>(), prop::collection::vec(moves, 1..200));
    let outcome = TestRunner::new(seeded(1000)).run(&schedules, |(has_replicas, moves)| {
        let mut world = World::new(has_replicas);
        world.trust(0);
        for next in moves {
            match next {
                Move::Other(step) => world.step(step),
                Move::Finish if world.holder().is_some() => finish(&mut world, INSTANT),
                Move::Finish => {}
            }
        }
        lingers.set(lingers.get() + world.lingers);
        world.serve_everyone();
        Ok(())
    });
    outcome.unwrap();
    assert!(lingers.get() > 100, "the schedules are too tame: {lingers:?}");
}
