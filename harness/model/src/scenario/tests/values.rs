//! Values are read as people write them.

use super::*;
use crate::scenario::*;

fn fault(keys: &str) -> Fault {
    only(&format!("fault = [{{ {keys} }}]")).faults.remove(0)
}

#[test]
fn a_file_without_settings_is_the_default_variant() {
    let scenario = parse(DEFAULTS, &[]).unwrap();
    assert_eq!((scenario.name.as_str(), scenario.variants), ("test", vec![Variant::default()]));
}

#[test]
fn durations_are_read_in_any_usual_spelling() {
    for text in ["1.5s", "1500 ms", "1500MS", " 1.5 seconds ", "1s 500ms", "1500\u{a0}ms", "PT1.5S"]
    {
        assert_eq!(parse_duration(text), Ok(milliseconds(1500)), "{text}");
    }
    for text in ["500us", "500\u{b5}s", "500\u{3bc}s", "0.5ms"] {
        assert_eq!(parse_duration(text), Ok(Duration::from_micros(500)), "{text}");
    }
    assert_eq!(parse_duration("2 minutes"), Ok(Duration::from_secs(120)));
}

#[test]
fn a_doubtful_duration_is_refused_with_its_fix() {
    for (text, expected) in [
        ("5", "write \"5s\" or \"5ms\""),
        ("1,500ms", "write \"1500ms\" or \"1.500ms\""),
        ("-1s", "negative"),
        ("169h", "the limit is 168h"),
        ("soon", "such as \"200ms\""),
        ("", "not a duration"),
    ] {
        let error = parse_duration(text).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn windows_line_ends_and_a_byte_order_mark_change_nothing() {
    let text = format!("name = \"\"\"\nstarter\"\"\"\n{STARTER}");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(parse(&windows, &[]).unwrap(), parse(&text, &[]).unwrap());
}

#[test]
fn words_are_read_in_any_case_and_with_any_separator() {
    let read = |[acquire, driver, kind, target, invariant]: [&str; 5]| {
        only(&format!(
            "lock.driver = '{driver}'\ngate.tolerate = ['{invariant}']\n\
             fault = [{{ kind = '{kind}', target = '{target}', op = 'Renew' }}]\n\
             matrix.lock.acquire = ['{acquire}']"
        ))
    };
    let usual = read(["try_lock", "redis-py", "drop_reply", "worker:1", "no_leak"]);
    assert_eq!(read(["tryLock", "Redis_Py", "dropReply", "Worker: 1", "noLeak"]), usual);
    assert_eq!(read(["TRY-LOCK", "REDISPY", "DROP-REPLY", "WORKER-1", "NO-LEAK"]), usual);
}

#[test]
fn topologies_have_their_default_sizes() {
    let topology = |name| only(&format!("redis.topology = '{name}'")).redis.topology;
    assert_eq!(topology("replicated"), Topology::Replicated { replicas: 2 });
    assert_eq!(topology("sentinel"), Topology::Sentinel { replicas: 2 });
    assert_eq!(topology("cluster"), Topology::Cluster { primaries: 3, replicas: 2 });
    assert_eq!(topology("quorum"), Topology::Quorum { nodes: 5 });
}

#[test]
fn directives_become_what_redis_conf_would_say() {
    let config = only("redis.config = { AppendOnly = true, hz = 1_0, save = '' }").redis.config;
    let config: Vec<_> = config.iter().map(|(name, value)| format!("{name} {value}")).collect();
    assert_eq!(config, ["appendonly yes", "hz 10", "save "]);
}

#[test]
fn an_open_loop_has_poisson_arrivals_and_a_queue() {
    let open = Pace::Open { rate: 200.0, arrivals: Arrivals::Poisson, queue: 1000 };
    assert_eq!(only("load.rate = 200").load.pace, open);
}

#[test]
fn large_ordinary_loads_are_within_the_limits() {
    let load = only("load = { workers = 4, clients = 10_000, keys = 1e6, fail_ratio = '7%' }").load;
    assert_eq!((load.total_clients(), load.keys, load.work.fail), (40_000, 1_000_000, 0.07));
}

#[test]
fn a_version_goes_to_the_peer_of_a_fleet_as_it_was_written() {
    let drivers =
        &variants("lock.driver = ['native', 'redis-py']", &["lock.version=5.10"])[0].lock.drivers;
    assert_eq!(
        drivers.iter().map(Driver::to_string).collect::<Vec<_>>(),
        ["native", "redis-py 5.10"]
    );
}

#[test]
fn bandwidth_tells_bits_from_bytes() {
    for (text, bytes_per_second) in
        [("64kB/s", 64_000), ("64 KiB/s", 65_536), ("8Mbit/s", 1_000_000), ("1.6 Mbps", 200_000)]
    {
        let expected = FaultKind::Bandwidth { bytes_per_second, direction: Direction::Both };
        assert_eq!(fault(&format!("kind = 'bandwidth', rate = '{text}'")).kind, expected);
    }
}

#[test]
fn thresholds_have_their_limits_in_the_figure_s_unit() {
    let gate =
        only("gate.thresholds = ['hold_p50>=300us', 'Error_Ratio ≤ 5%', 'throughput > 9/s']").gate;
    let read = gate.thresholds.iter().map(|each| (each.figure.name(), each.comparison, each.limit));
    let expected = [
        ("hold_p50", Comparison::AtLeast, 0.3),
        ("error_ratio", Comparison::AtMost, 0.05),
        ("throughput", Comparison::Above, 9.0),
    ];
    assert_eq!(read.collect::<Vec<_>>(), expected);
}

#[test]
fn a_fault_describes_itself_briefly() {
    for (keys, expected) in [
        (
            "kind = 'pause', target = 'holder', at = '200ms', for = '1500ms'",
            "pause holder at 200ms for 1.5s",
        ),
        (
            "kind = 'latency', delay = '10ms', direction = 'replies'",
            "latency (10ms, replies) all at 0s",
        ),
        (
            "kind = 'drop_reply', op = 'renew', close = false",
            "drop_reply (renew, silent) all at 0s",
        ),
        ("kind = 'clock_jump', by = '-2s', every = '1s'", "clock_jump (-2s) all at 0s every 1s"),
    ] {
        assert_eq!(fault(keys).to_string(), expected);
    }
}
