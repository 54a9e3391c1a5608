//! When a pipe delivers, on a clock that the test moves.

use std::sync::Arc;
use std::time::Duration;

use lockstorm_model::scenario::Direction::{Both, Replies};
use lockstorm_model::scenario::FaultKind;

use super::fixture::{latency, partition};
use crate::conditions::Conditions;
use crate::effect::{Effect, Flow};
use crate::pipe::{Next, PIPE_LIMIT_BYTES, Pipe, Timing};

const MICROSECOND: Duration = Duration::from_micros(1);

/// What the pipe delivers from `now_ns` on, and when.
pub fn drain(pipe: &mut Pipe, conditions: &mut Conditions, mut now_ns: u64) -> Vec<(u64, Vec<u8>)> {
    let mut delivered = Vec::new();
    loop {
        match pipe.next(conditions, now_ns) {
            Next::NotBefore(due_ns) => now_ns = due_ns,
            Next::Bytes(bytes) => {
                let count = bytes.len();
                delivered.push((now_ns, bytes.to_vec()));
                pipe.delivered(count);
            }
            Next::End(_) | Next::Idle => return delivered,
        }
    }
}

fn under(seed: u64, kinds: &[FaultKind]) -> Conditions {
    let mut conditions = Conditions::new(seed);
    conditions.effects.extend(kinds.iter().map(|&kind| Arc::new(Effect::new(kind))));
    conditions
}

fn requests(conditions: &mut Conditions, chunks: impl IntoIterator<Item = (u64, Vec<u8>)>) -> Pipe {
    let mut pipe = Pipe::new(Flow::Requests);
    for (from_ns, bytes) in chunks {
        pipe.push(Timing { from_ns, latency_ns: conditions.admit(Flow::Requests) }, &bytes);
    }
    pipe
}

#[test]
fn each_chunk_waits_the_sum_of_the_delays_in_its_direction_from_its_own_arrival() {
    let faults = [(300, Both), (50, Both), (999, Replies)];
    let conditions =
        &mut under(1, &faults.map(|(delay, direction)| latency(delay * MICROSECOND, direction)));
    let pipe = &mut requests(conditions, [(0, vec![1]), (10, vec![2])]);
    assert_eq!(drain(pipe, conditions, 10), [(350_000, vec![1]), (350_010, vec![2])]);
}

#[test]
fn jitter_fills_its_range_keeps_order_and_follows_the_seed() {
    let kind =
        FaultKind::Latency { delay: 100 * MICROSECOND, jitter: 50 * MICROSECOND, direction: Both };
    let run = |seed, gap_ns: u64| {
        let conditions = &mut under(seed, &[kind]);
        let chunks = (0..=255).map(|index| (u64::from(index) * gap_ns, vec![index]));
        drain(&mut requests(conditions, chunks), conditions, 0)
    };
    let delays: Vec<_> = run(1, 1_000_000).iter().map(|(at_ns, _)| at_ns % 1_000_000).collect();
    assert!((50_000..55_000).contains(delays.iter().min().unwrap()));
    assert!((145_000..=150_000).contains(delays.iter().max().unwrap()));
    assert!(run(1, 1).into_iter().flat_map(|(_, bytes)| bytes).eq(0..=255));
    assert_eq!(run(1, 1), run(1, 1));
    assert_ne!(run(1, 1), run(2, 1));
}

#[test]
fn a_partition_also_holds_what_was_already_under_way() {
    let conditions = &mut under(1, &[latency(MICROSECOND, Both)]);
    let pipe = &mut requests(conditions, [(0, vec![1])]);
    let cut = Arc::new(Effect::new(partition(Both)));
    conditions.effects.push(Arc::clone(&cut));
    assert_eq!(drain(pipe, conditions, 0), []);
    conditions.remove(&cut);
    assert_eq!(drain(pipe, conditions, 7_000), [(7_000, vec![1])]);
    assert_eq!(cut.touched(), 1);
}

#[test]
fn connections_share_the_narrowest_bandwidth() {
    let throttle = |bytes_per_second| FaultKind::Bandwidth { bytes_per_second, direction: Both };
    let conditions = &mut under(1, &[throttle(9_000), throttle(1_000)]);
    for last_ns in [500_000_000, 1_000_000_000] {
        let delivered = drain(&mut requests(conditions, [(0, vec![0; 500])]), conditions, 0);
        assert_eq!(delivered.len(), 50);
        assert_eq!(delivered.last(), Some(&(last_ns, vec![0; 10])));
    }
}

#[test]
fn tiny_chunks_fill_a_pipe_too_and_delivery_makes_room() {
    let conditions = &mut under(1, &[]);
    let pipe =
        &mut requests(conditions, (0..PIPE_LIMIT_BYTES as u64 / 64).map(|at_ns| (at_ns, vec![0])));
    assert!(!pipe.has_room());
    drain(pipe, conditions, 0);
    assert!(pipe.has_room());
}
