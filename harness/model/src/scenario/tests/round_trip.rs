//! What is written parses back to the same.

use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::*;
use crate::invariant::Invariant;
use crate::scenario::*;

/// From a nanosecond to a day, spread over the magnitudes.
fn duration() -> impl Strategy<Value = Duration> {
    (1..86_400_u64, 0..10_u32)
        .prop_map(|(digits, zeros)| Duration::from_nanos(digits * 10_u64.pow(zeros)))
}

fn text() -> impl Strategy<Value = String> {
    vec(any::<char>(), 0..8).prop_map(String::from_iter)
}

fn redis() -> impl Strategy<Value = Redis> {
    let topology = (1..8_usize, 0..4_usize).prop_flat_map(|(count, replicas)| {
        select(vec![
            Topology::Single,
            Topology::Replicated { replicas: count },
            Topology::Sentinel { replicas: count },
            Topology::Cluster { primaries: count, replicas },
            Topology::Quorum { nodes: count },
        ])
    });
    (topology, btree_map("x[a-z.-]{0,5}", "[a-z0-9 '\"\\\\]{0,8}", 0..3), any::<bool>())
        .prop_map(|(topology, config, proxy)| Redis { topology, config, proxy })
}

fn lock() -> impl Strategy<Value = Lock> {
    let driver = prop_oneof![
        select(Driver::NAMES.to_vec())
            .prop_map(|name| Driver::BuiltIn { name: name.into(), version: None }),
        "[0-9]\\.[0-9]0"
            .prop_map(|version| Driver::BuiltIn { name: "rslock".into(), version: Some(version) }),
        vec("[ -~é\n]{1,6}", 1..3).prop_map(Driver::Command),
    ];
    let value = (text(), any::<i64>(), -1e9..1e9).prop_flat_map(|(text, whole, number)| {
        select(vec![
            json!(text),
            json!(whole),
            json!(number),
            json!([{"a": [true]}, 1]),
            json!({"b": {}}),
        ])
    });
    let ttl = (1..10_000_000_u64).prop_map(milliseconds);
    let expiry = ttl.prop_flat_map(|ttl| select(vec![Expiry::Lease(ttl), Expiry::Watchdog(ttl)]));
    let on_loss = select(OnLoss::ALL.to_vec());
    (vec(driver, 1..4), option::of(duration()), expiry, on_loss, btree_map(text(), value, 0..3))
        .prop_map(|(drivers, wait, expiry, on_loss, options)| Lock {
            drivers,
            acquire: wait.map_or(Acquire::Lock, |wait| Acquire::TryLock { wait }),
            expiry,
            on_loss,
            options: options.into_iter().collect(),
        })
}

fn spread() -> impl Strategy<Value = Spread> {
    (duration(), duration(), any::<bool>()).prop_flat_map(|(low, extra, is_cut)| {
        let high = low + extra;
        select(vec![
            Spread::Fixed(low),
            Spread::Uniform { low, high },
            Spread::Exponential { mean: low },
            Spread::LogNormal { median: low, p99: high, max: is_cut.then_some(high + extra) },
        ])
    })
}

fn load() -> impl Strategy<Value = Load> {
    let key_choice = prop_oneof![
        Just(KeyChoice::Uniform),
        (0.0..5.0).prop_map(|exponent| KeyChoice::Zipf { exponent }),
        (1..9_u64).prop_map(|repeat| KeyChoice::Sequential { repeat }),
    ];
    let pace = prop_oneof![
        spread().prop_map(|think| Pace::Closed { think }),
        (0.001..1e6, select(Arrivals::ALL.to_vec()), 0..9999_usize)
            .prop_map(|(rate, arrivals, queue)| Pace::Open { rate, arrivals, queue }),
    ];
    let work =
        (0.0..0.3, 0.0..0.3, 0.0..0.3).prop_map(|(fail, hang, forget)| Work { fail, hang, forget });
    (3..20_usize, 1..999_usize, 1..=limits::KEYS, key_choice, spread(), pace, 1..9_u32, work)
        .prop_map(|(workers, clients, keys, key_choice, hold, pace, depth, work)| Load {
            workers,
            clients,
            keys,
            key_choice,
            hold,
            pace,
            depth,
            work,
        })
}

fn fault_kind() -> impl Strategy<Value = FaultKind> {
    let direction = select(Direction::ALL.to_vec());
    let operation = select(vec![Operation::Acquire, Operation::Renew, Operation::Release]);
    (duration(), duration(), direction, operation, 1..9999_u32, any::<bool>()).prop_flat_map(
        |(delay, jitter, direction, operation, count, flag)| {
            let command = |action| FaultKind::Command { action, operation, count };
            let bytes_per_second = u64::from(count) * if flag { 1024 } else { 125 };
            select(vec![
                FaultKind::Latency { delay, jitter, direction },
                FaultKind::Partition { direction },
                FaultKind::Bandwidth { bytes_per_second, direction },
                FaultKind::Reset,
                FaultKind::Refuse,
                command(CommandAction::DropReply { close: flag }),
                command(CommandAction::DelayReply(delay)),
                command(CommandAction::DelayRequest(delay)),
                command(CommandAction::ErrorReply),
                FaultKind::Pause,
                FaultKind::Crash,
                FaultKind::Cancel,
                FaultKind::Evict,
                FaultKind::ScriptFlush,
                FaultKind::ClientKill,
                FaultKind::ClockJump { by_ms: i64::from(count) * if flag { 1 } else { -1 } },
            ])
        },
    )
}

fn fault() -> impl Strategy<Value = Fault> {
    let targets = [Target::All, Target::Holder, Target::Waiter, Target::Worker(2), Target::Node(0)];
    (fault_kind(), select(targets.to_vec()), 0..1000_u64, option::of(1..9999_u64), any::<bool>())
        .prop_map(|(kind, target, at, lasts, repeats)| {
            let takes_any =
                kind.acts_on_links() || matches!(kind, FaultKind::Pause | FaultKind::Crash);
            Fault {
                kind,
                target: if takes_any { target } else { Target::All },
                at: milliseconds(at),
                lasts: lasts.filter(|_| !kind.is_instant()).map(milliseconds),
                every: lasts.filter(|_| repeats).map(|lasts| milliseconds(lasts + at)),
            }
        })
}

fn gate() -> impl Strategy<Value = Gate> {
    let threshold = select(Figure::ALL.to_vec()).prop_map(|figure| Threshold {
        figure,
        comparison: Comparison::AtMost,
        limit: 0.5,
        text: format!("{figure} <= 0.5{}", if figure.is_duration() { "ms" } else { "" }),
    });
    (any::<[Option<bool>; 6]>(), vec(threshold, 0..4), duration(), any::<bool>()).prop_map(
        |(expected, thresholds, wait_tolerance, speed_only)| {
            let those = |wanted| {
                let all = Invariant::ALL.into_iter().zip(expected);
                all.filter(|(_, choice)| *choice == Some(wanted)).map(|(each, _)| each).collect()
            };
            Gate {
                expect_violated: those(true),
                tolerate: those(false),
                thresholds,
                wait_tolerance,
                speed_only,
            }
        },
    )
}

prop_compose! {
    fn variant()(
        name in "[!-~é][ -~]{0,12}[!-~]",
        (duration, warmup, drain) in (duration(), duration(), duration()),
        seed in any::<u64>(),
        (redis, lock, load) in (redis(), lock(), load()),
        (kind, fenced) in (select(ResourceKind::ALL.to_vec()), any::<bool>()),
        faults in vec(fault(), 0..4),
        gate in gate(),
    ) -> Variant {
        let (duration, resource) = (duration + milliseconds(1000), Resource { kind, fenced });
        Variant { name, duration, warmup, drain, seed, redis, lock, load, resource, faults, gate }
    }
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn a_written_variant_parses_back(variant in variant()) {
        prop_assert_eq!(only(&variant.to_toml()), variant);
    }

    #[test]
    fn a_written_scenario_parses_back(description in text(), first in variant(), second in variant()) {
        prop_assume!(first.name != second.name);
        let scenario = Scenario { name: "saved".into(), description, variants: vec![first, second] };
        prop_assert_eq!(parse(&scenario.to_toml(), &[]), Ok(scenario));
    }

    #[test]
    fn a_written_duration_parses_back(duration in duration(), nanoseconds in 0..1000_u64) {
        let duration = duration + Duration::from_nanos(nanoseconds);
        prop_assert_eq!(parse_duration(&format_duration(duration)), Ok(duration));
    }
}
