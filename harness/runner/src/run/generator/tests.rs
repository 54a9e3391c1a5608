use lockstorm_model::scenario::{Arrivals, Spread};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const MILLISECOND: Nanos = 1_000_000;

fn open_loop(workers: usize, clients: usize, queue: usize) -> Generator {
    let pace = Pace::Open { rate: 10.0, arrivals: Arrivals::Even, queue };
    let mut generator = Generator::new(
        &Load { workers, clients: vec![clients], pace, ..Load::default() },
        1,
        0..1000 * MILLISECOND,
        0..workers,
    );
    generator.join(0..workers);
    generator
}

fn dues(generator: &mut Generator, worker: usize) -> Vec<Nanos> {
    generator.take_outgoing(worker).iter().map(|(_, job)| job.due.unwrap() / MILLISECOND).collect()
}

#[test]
fn arrivals_queue_up_to_the_bound_and_are_then_dropped() {
    let mut generator = open_loop(1, 1, 2);
    generator.dispatch(550 * MILLISECOND);
    assert_eq!((dues(&mut generator, 0), generator.take_dropped()), (vec![0], 3));
    generator.asked(0);
    generator.finished(0, 560 * MILLISECOND);
    generator.dispatch(560 * MILLISECOND);
    assert_eq!(dues(&mut generator, 0), [100]);
}

#[test]
fn an_arrival_is_dropped_if_all_were_busy_when_it_was_due() {
    let mut generator = open_loop(1, 1, 0);
    generator.dispatch(0);
    generator.asked(0);
    generator.finished(0, 101 * MILLISECOND);
    generator.dispatch(101 * MILLISECOND);
    assert_eq!((dues(&mut generator, 0), generator.take_dropped()), (vec![0], 1));
}

#[test]
fn a_dead_workers_arrivals_go_to_another() {
    let mut generator = open_loop(2, 1, 5);
    generator.dispatch(0);
    generator.leave(0);
    generator.dispatch(MILLISECOND);
    assert_eq!((dues(&mut generator, 0), dues(&mut generator, 1)), (vec![], vec![0]));
}

#[test]
fn a_fast_clients_stock_grows_and_a_slow_ones_stays_small() {
    let stock = |hold: Duration| {
        let load =
            Load { workers: 1, clients: vec![64], hold: Spread::Fixed(hold), ..Load::default() };
        let mut generator = Generator::new(&load, 1, 0..Nanos::MAX, 0..load.workers);
        generator.join(0..1);
        for _ in 0..10 {
            while generator.asked(0).is_some() {}
            generator.dispatch(0);
        }
        generator.queues[0].waiting.len()
    };
    assert_eq!((stock(Duration::ZERO), stock(Duration::from_secs(1))), (4096, 2));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_arrival_is_asked_for_dropped_or_unserved(queue in 0..4usize, moves in prop::collection::vec((0..4u32, 1..90u64), 0..40)) {
        let mut generator = open_loop(2, 2, queue);
        let (mut now, mut asked, mut busy) = (0, 0, [false; 4]);
        for (client, pause) in moves {
            now += pause * MILLISECOND;
            if std::mem::take(&mut busy[client as usize]) {
                generator.finished(client, now);
            } else if generator.asked(client).is_some() {
                busy[client as usize] = true;
                asked += 1;
            }
            generator.dispatch(now);
        }
        generator.stop(now.max(1000 * MILLISECOND));
        prop_assert_eq!(asked + generator.take_dropped() + generator.unserved().len() as u64, 10);
    }
}
