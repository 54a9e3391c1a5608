//! What is written parses back to the same.

use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::json;
use strum::VariantArray;

use super::*;
use crate::fault::{Draw, Sample};
use crate::invariant::Invariant;
use crate::limits;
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
    (topology, btree_map("x[a-z.-]{0,5}", "[a-z0-9 '\"\\\\]{0,8}", 0..3), any::<bool>()).prop_map(
        |(topology, config, proxy)| {
            let without = proxy.then(|| "WAIT".into()).into_iter().collect();
            Redis { topology, config, without, proxy }
        },
    )
}

fn lock() -> impl Strategy<Value = Lock> {
    let driver = prop_oneof![
        select(DriverName::VARIANTS).prop_map(Driver::from),
        "[0-9]\\.[0-9]0".prop_map(|version| Driver::BuiltIn {
            name: DriverName::Rslock,
            version: Some(version)
        }),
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
    let on_loss = select(OnLoss::VARIANTS);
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
            Spread::Measured(Measured::new([(low, 3), (high, 1)]).unwrap()),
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
        (0.001..1e6, select(Arrivals::VARIANTS), 0..9999_usize)
            .prop_map(|(rate, arrivals, queue)| Pace::Open { rate, arrivals, queue }),
    ];
    let work =
        (0.0..0.3, 0.0..0.3, 0.0..0.3).prop_map(|(fail, hang, forget)| Work { fail, hang, forget });
    (
        3..20_usize,
        vec(1..999_usize, 1..4),
        1..=limits::KEYS,
        key_choice,
        spread(),
        pace,
        1..9_u32,
        work,
    )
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

/// Each kind that `explore` can draw, so that a new one is covered too.
fn faults(topology: Topology, seed: u64) -> Vec<Fault> {
    let random = &mut StdRng::seed_from_u64(seed);
    let expiry = Expiry::Watchdog(milliseconds(300 + seed % 9999));
    let samples = FaultKind::samples(&mut Draw { expiry, topology, random: Some(random) });
    let fault = |(number, Sample { kind, target, .. }): (u64, _)| {
        let (at, shortest) = (milliseconds((seed ^ number) % 1000), milliseconds(1 + number));
        let length = Length { shortest, longest: shortest * (1 + number % 2) as u32 };
        let lasts = (number % 3 > 0).then_some(length);
        let every = lasts.filter(|_| number % 5 > 0).map(|lasts| lasts.longest + at);
        Fault { kind, target, at, lasts: lasts.filter(|_| FaultKind::takes_for(kind)), every }
    };
    (seed % 30..).zip(samples).map(fault).skip((seed % 8) as usize).step_by(8).collect()
}

fn gate() -> impl Strategy<Value = Gate> {
    let threshold = select(Vec::from_iter(Figure::all())).prop_map(|figure| Threshold {
        figure,
        comparison: Comparison::AtMost,
        limit: 0.5,
        text: format!("{figure} <= 0.5{}", if figure.is_duration() { "ms" } else { "" }),
    });
    let expected = vec(any::<Option<bool>>(), Invariant::all().count());
    (expected, vec(threshold, 0..4), duration(), any::<bool>()).prop_map(
        |(expected, thresholds, wait_tolerance, speed_only)| {
            let those = |wanted| {
                let all = Invariant::all().zip(&expected);
                all.filter(|(_, choice)| **choice == Some(wanted)).map(|(each, _)| each).collect()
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
        (kind, fenced) in (select(ResourceKind::VARIANTS), any::<bool>()),
        gate in gate(),
    ) -> Variant {
        let (duration, resource) = (duration + milliseconds(1000), Resource { kind, fenced, commit_delay: (seed % 2 == 0).then_some(drain) });
        let faults = faults(redis.topology, seed);
        Variant { name, duration, warmup, drain, seed, redis, lock, app: None, load, resource, faults, gate }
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
