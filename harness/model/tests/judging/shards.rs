//! Histories that are split among shards with clocks of their own, then merged and judged.

use lockstorm_model::history::{Event, Header, Note, Part, Placement, Reader, Shard, Step, Writer};
use lockstorm_model::invariant::Invariant::{self, *};
use lockstorm_model::judge::Judge;
use lockstorm_model::result::{VariantResult, Verdict};
use lockstorm_model::shards::{self, Reading, Recording};
use proptest::prelude::*;

use crate::histories::{History, MILLISECOND, WORKERS};
use crate::seeded;

const SECOND: u64 = 1000 * MILLISECOND;
const TIMED: [Invariant; 4] = [MutualExclusion, NoLostUpdate, RisingTokens, LossReported];
const RESOURCES: [&str; 4] = [
    "",
    "resource.kind = 'once'",
    "resource.fenced = true",
    "resource = { kind = 'once', fenced = true }",
];

/// A host whose `TIME` took this many milliseconds there and back. Uneven ways misplace its clock.
#[derive(Clone, Copy, Debug)]
struct Host(u64, u64);

/// Shards 0, 1 and 2 of three have the clients 0, then 1 and 2, then 3 and 4.
fn recordings(history: &History, hosts: &[Host]) -> Vec<Recording<std::io::Cursor<Vec<u8>>>> {
    let record = |(index, &Host(there, back)): (usize, &Host)| {
        let (shard, origin_ns) =
            (Shard { index, count: hosts.len() }, (index as u64 + 20) * 7 * SECOND);
        let part = Some(Part { shard, fleet_id: "fleet".into(), origin_ns });
        let mut writer = Writer::new(Vec::new(), &Header { part, ..history.header() }).unwrap();
        let is_own = |event: &&Event| match event {
            Event::Step { client, .. } => shard.part_of(WORKERS).contains(&(*client as usize)),
            Event::Note { .. } => true,
        };
        history.events().iter().filter(is_own).for_each(|event| writer.write(event).unwrap());
        let (header, events) =
            Reader::open(std::io::Cursor::new(writer.finish().unwrap())).unwrap();
        let reading = |at| Reading {
            sent_ns: origin_ns + at - there * MILLISECOND,
            server_ns: 1_000_000 * SECOND + at,
            received_ns: origin_ns + at + back * MILLISECOND,
        };
        Recording { header, events, readings: [0, 5 * SECOND].map(reading).into() }
    };
    hosts.iter().enumerate().map(record).collect()
}

fn judge(count: usize, recordings: Vec<Recording<impl std::io::Read>>) -> VariantResult {
    let mut merged = Vec::new();
    shards::merge(count, recordings, &mut merged).unwrap();
    Judge::replay(&merged[..], |_| ()).unwrap().0.result()
}

fn merged(history: &History, hosts: &[Host]) -> VariantResult {
    judge(hosts.len(), recordings(history, hosts))
}

/// Uncertain by a little over 10 ms against each other, and placed exactly.
const EVEN: [Host; 3] = [Host(5, 5); 3];

fn count(result: &VariantResult, invariant: Invariant) -> u64 {
    result.violations.get(&invariant).copied().unwrap_or(0)
}

#[test]
fn an_overlap_across_shards_counts_only_beyond_the_uncertainty() {
    let overlapping = |by: u64| History::new("").hold(0, 0, 100, 1).hold(1, 100 - by, 200, 2);
    let within = merged(&overlapping(10), &EVEN);
    assert_eq!(within.verdict, Verdict::Pass);
    assert_eq!(within.setting.unwrap().fleet.unwrap().uncertain_overlaps, 1);
    let beyond = merged(&overlapping(11), &EVEN);
    assert_eq!(TIMED.map(|name| count(&beyond, name)), [1, 1, 0, 1]);
}

#[test]
fn within_a_shard_the_least_overlap_and_the_closest_fall_of_a_token_count() {
    let history = History::new("").hold(1, 0, 100, 5).hold(2, 99, 200, 6).hold(1, 201, 300, 4);
    assert_eq!(TIMED.map(|name| count(&merged(&history, &EVEN), name)), [1, 1, 1, 1]);
}

#[test]
fn a_token_falls_across_shards_only_beyond_the_uncertainty() {
    let falling = |after: u64| History::new("").hold(0, 0, 100, 5).hold(1, 100 + after, 200, 4);
    assert_eq!([10, 11].map(|after| count(&merged(&falling(after), &EVEN), RisingTokens)), [0, 1]);
}

#[test]
fn work_that_was_surely_done_twice_is_a_duplicate() {
    let history = History::new(RESOURCES[1]).hold(0, 0, 100, 1).hold(1, 50, 200, 2);
    assert_eq!(merged(&history, &EVEN).figures.duplicates, Some(1));
}

#[test]
fn what_the_uncertainty_could_hide_is_inconclusive() {
    let apart = |settings, hold: u64| {
        History::new(settings)
            .hold(0, 0, hold, 1)
            .ask(1, 1)
            .step(1, 95, Step::Enter { token: None })
            .exit(1, 95 + hold)
    };
    for (history, reason) in [
        (apart("", 20), "could hide a whole hold"),
        (apart("gate.expect_violated = ['mutual_exclusion']", 100), "may have been violated"),
        (apart("lock = { expiry = 'lease', ttl = '95ms' }", 100), "may have been violated"),
        (apart("", 100).step(0, 90, Step::Lost), "may have been violated"),
        (apart("gate.thresholds = ['handoff_max < 10ms']", 90), "too close to call"),
    ] {
        let result = merged(&history, &EVEN);
        assert_eq!(result.verdict, Verdict::Inconclusive);
        assert!(result.reasons.iter().any(|given| given.contains(reason)), "{:?}", result.reasons);
    }
}

#[test]
fn a_step_of_the_servers_clock_is_no_violation_and_no_pass() {
    let history = History::new("").hold(0, 0, 100, 1).hold(1, 100, 200, 2).hold(3, 200, 300, 3);
    for step in [SECOND / 5, 3600 * SECOND] {
        let mut recordings = recordings(&history, &EVEN);
        recordings[0].readings[1].server_ns += step;
        recordings[1].readings.iter_mut().for_each(|reading| reading.server_ns += step);
        assert_eq!(judge(3, recordings).verdict, Verdict::Inconclusive);
    }
}

#[test]
fn a_shard_that_lost_touch_counts_only_until_then() {
    let history = History::new("").hold(0, 100, 3000, 1).hold(1, 2000, 4000, 2);
    let mut recordings = recordings(&history, &EVEN);
    let later = |by: u64| {
        let Reading { sent_ns, server_ns, received_ns } = recordings[0].readings[0];
        Reading { sent_ns: sent_ns + by, server_ns: server_ns + by, received_ns: received_ns + by }
    };
    recordings[0].readings = [0, SECOND, 10 * SECOND].map(later).into();
    let result = judge(3, recordings);
    assert_eq!((result.verdict, result.figures.acquired), (Verdict::Inconclusive, 2));
}

#[test]
fn a_history_of_another_run_is_left_out() {
    let history = History::new("").hold(0, 0, 100, 1).hold(1, 0, 100, 2).note(200, Note::Stopped);
    let mut recordings = recordings(&history, &EVEN);
    recordings[0].header.part.as_mut().unwrap().fleet_id = "earlier".into();
    let result = judge(3, recordings);
    assert_eq!(result.verdict, Verdict::Inconclusive);
    assert!(result.reasons[0].contains("shard 0/3 is from another run"));
}

#[test]
fn a_long_run_on_a_busy_host_is_no_more_uncertain_than_its_usual_round_trip() {
    let reading = |number: u64| {
        let way = match number {
            1 | 1200 => MILLISECOND / 20,
            _ if number.is_multiple_of(7) => 30 * MILLISECOND,
            _ => MILLISECOND / 10,
        };
        let at = number * SECOND / 2;
        Reading { sent_ns: at - way, server_ns: at, received_ns: at + way }
    };
    let (placed, _) = Placement::of(&Vec::from_iter((1..=1200).map(reading))).unwrap();
    assert!(placed.uncertainty_ns < MILLISECOND / 5, "{placed:?}");
}

/// Holds of one key, with stamps that never tie between clients.
fn histories() -> impl Strategy<Value = History> {
    let hold =
        (0..WORKERS, 0..12_u64, 1..12_u64, prop_oneof![Just(0), Just(1), Just(1), -2..3_i64]);
    (0..RESOURCES.len(), prop::collection::vec(hold, 1..7)).prop_map(|(resource, holds)| {
        let (mut history, mut free) = (History::new(RESOURCES[resource]), [0; WORKERS]);
        let (mut tick, mut token) = (0, 100_u64);
        for (client, gap, length, rise) in holds {
            (tick, token) = ((tick + gap).max(free[client]), token.saturating_add_signed(rise));
            free[client] = tick + length + 1;
            let stamp = |tick: u64| 1 + tick * WORKERS as u64 + client as u64;
            history = history.hold(client as u32, stamp(tick), stamp(tick + length), token);
        }
        history
    })
}

fn hosts() -> impl Strategy<Value = Vec<Host>> {
    let host = (0..25_u64, any::<bool>(), 0..2_u64).prop_map(|(long, is_out, short)| {
        if is_out { Host(long, short) } else { Host(short, long) }
    });
    prop::collection::vec(host, 2..=WORKERS)
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn what_truly_held_is_never_violated_whatever_the_offsets_and_whoever_is_missing(
        history in histories(), hosts in hosts(), missing in 0..12_usize,
    ) {
        let mut recordings = recordings(&history, &hosts);
        if missing < hosts.len() {
            recordings.remove(missing);
        }
        let (truth, seen) = (history.judge(), judge(hosts.len(), recordings));
        for name in TIMED {
            prop_assert!(count(&truth, name) > 0 || count(&seen, name) == 0, "{name}");
        }
        prop_assert!(missing >= hosts.len() || seen.verdict != Verdict::Pass);
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn with_sharp_clocks_the_shards_show_all_that_one_machine_would(
        history in histories(), shards in 1..=WORKERS,
    ) {
        let (truth, seen) = (history.judge(), merged(&history, &vec![Host(0, 0); shards]));
        prop_assert_eq!(truth.violations, seen.violations);
        prop_assert_eq!(truth.figures.acquired, seen.figures.acquired);
    }

    #[test]
    fn a_clock_that_drifts_stays_within_its_uncertainty(
        parts_per_million in -5000..5000_i64,
        ways in prop::collection::vec((0..3 * MILLISECOND, 0..3 * MILLISECOND), 2..20),
    ) {
        let offset = |at: u64| 1_000_000 * SECOND as i64 + at as i64 * parts_per_million / 1_000_000;
        let moments = || (1..=ways.len() as u64).map(|number| number * SECOND / 2);
        let reading = |(at, &(there, back)): (u64, &(u64, u64))| Reading {
            sent_ns: at - there,
            server_ns: at.saturating_add_signed(offset(at)) / 1000 * 1000,
            received_ns: at + back,
        };
        let (placed, _) = Placement::of(&Vec::from_iter(moments().zip(&ways).map(reading))).unwrap();
        prop_assert!(moments().all(|at| offset(at).abs_diff(placed.offset_ns) <= placed.uncertainty_ns));
    }
}
