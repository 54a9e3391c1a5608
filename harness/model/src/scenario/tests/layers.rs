//! Variants, the matrix and overrides combine in that order.

use super::*;
use crate::scenario::*;

const SWEEP: &str = "
lock = { ttl = '1s', options = { tries = 3 } }
fault = [{ kind = 'latency', delay = '1ms' }]
variant = [
  { name = 'lease', lock = { expiry = 'lease', ttl = '2s', options.retry_delay = '5ms' } },
  { name = 'calm', fault = [] },
]
matrix = { 'lock.acquire' = ['lock', 'try_lock'] }
";

fn names(text: &str, overrides: &[&str]) -> Vec<String> {
    variants(text, overrides).into_iter().map(|variant| variant.name).collect()
}

#[test]
fn every_variant_runs_with_every_combination() {
    let expected = [
        "lease, acquire=lock",
        "lease, acquire=try_lock",
        "calm, acquire=lock",
        "calm, acquire=try_lock",
    ];
    assert_eq!(names(SWEEP, &[]), expected);
    assert_eq!(variants(SWEEP, &[])[3].lock.acquire, Acquire::TryLock { wait: Duration::ZERO });
}

#[test]
fn tables_merge_and_lists_replace() {
    let all = variants(SWEEP, &[]);
    let (lease, calm) = (&all[0], &all[2]);
    assert_eq!(lease.lock.expiry, Expiry::Lease(milliseconds(2000)));
    assert_eq!(calm.lock.expiry, Expiry::Watchdog(milliseconds(1000)));
    assert_eq!((lease.lock.options.len(), calm.lock.options.len()), (2, 1));
    assert_eq!((lease.faults.len(), calm.faults.len()), (1, 0));
}

#[test]
fn the_last_override_beats_everything() {
    let all = variants(SWEEP, &["lock.ttl=9s", "lock.ttl = 5s"]);
    assert!(all.iter().all(|variant| variant.lock.expiry.ttl() == milliseconds(5000)));
    assert_eq!(parse("name = 'old'", &["name=2027"]).unwrap().name, "2027");
}

#[test]
fn an_overridden_axis_collapses() {
    assert_eq!(names(SWEEP, &["lock.acquire=try_lock"]), ["lease", "calm"]);
    assert_eq!(names(SWEEP, &["lock={ acquire = 'lock' }"]), ["lease", "calm"]);
    assert_eq!(names(SWEEP, &["lock={ ttl = '1s' }"]).len(), 4);
}

#[test]
fn overriding_a_part_of_an_axis_keeps_the_axis() {
    let text = "matrix.'lock.options' = [{ tries = 1 }, { tries = 2 }]";
    assert_eq!(
        names(text, &["lock.options.retry_delay=5ms"]),
        ["options={tries=1}", "options={tries=2}"]
    );
}

#[test]
fn a_numbered_fault_is_changed_where_it_exists() {
    let all = variants(SWEEP, &["fault.0.delay=5ms"]);
    assert_eq!(all[0].faults[0].to_string(), "latency (5ms) all at 0s");
    assert!(all[2].faults.is_empty());
    assert_refused(SWEEP, &["fault.1.delay=5ms"], &["no entry 1", "--set"]);
    assert_refused(DEFAULTS, &["fault.0.delay=5ms"], &["no entry 0"]);
}

#[test]
fn overrides_take_lists_and_inline_tables() {
    let overrides =
        ["fault=[{ kind = 'reset' }]", "gate.thresholds=fairness >= 0.9", "load.keys=7"];
    let variant = &variants(DEFAULTS, &overrides)[0];
    assert_eq!((variant.faults[0].kind, variant.load.keys), (FaultKind::Reset, 7));
    assert_eq!(variant.gate.thresholds[0].figure, Figure::Fairness);
}

#[test]
fn a_malformed_override_says_how_to_write_it() {
    for (text, expected) in [
        ("lock.ttl", "KEY=VALUE"),
        ("lock..ttl=5s", "is not a key"),
        ("gate.tolerate=[no_leak]", "quote strings"),
        ("variant.0.name=x", "--variant"),
    ] {
        let error = text.parse::<Override>().unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn axes_that_end_alike_are_named_in_full() {
    let text = "fault = [{ kind = 'reset' }]\n[matrix]\nresource.kind = ['once']\n'fault.0.kind' = ['evict']";
    assert_eq!(names(text, &[]), ["resource.kind=once, fault.0.kind=evict"]);
}

#[test]
fn a_variant_may_switch_between_closed_and_open_loops() {
    let opened = only("load.think = '5ms'\nvariant = [{ name = 'open', load.rate = 9 }]");
    assert!(matches!(opened.load.pace, Pace::Open { rate: 9.0, .. }));
    let text = "load = { rate = 9, queue = 5 }\nvariant = [{ name = 'a' }, { name = 'b', load.think = '5ms' }]";
    assert_eq!(
        variants(text, &[])[1].load.pace,
        Pace::Closed { think: Spread::Fixed(milliseconds(5)) }
    );
}

#[test]
fn a_key_may_be_idle_in_some_variants() {
    let text = "lock.wait = '1s'\nmatrix.'lock.acquire' = ['lock', 'try_lock']";
    let acquires: Vec<_> = variants(text, &[]).iter().map(|variant| variant.lock.acquire).collect();
    assert_eq!(acquires, [Acquire::Lock, Acquire::TryLock { wait: milliseconds(1000) }]);
    let text =
        "fault = [{ delay = '1ms', for = '1s' }]\nmatrix.'fault.0.kind' = ['latency', 'reset']";
    assert_eq!(variants(text, &[])[1].faults[0].lasts, None);
}

#[test]
fn an_override_may_leave_the_file_s_keys_idle() {
    let text = "lock = { acquire = 'try_lock', wait = '1s' }";
    assert_eq!(variants(text, &["lock.acquire=lock"])[0].lock.acquire, Acquire::Lock);
    assert_refused(DEFAULTS, &["lock.wait=1s"], &["`lock.wait` has no effect"]);
}

#[test]
fn a_variant_s_own_idle_key_is_not_excused_by_another_variant() {
    let text = "[[variant]]\nname = 'a'\nlock = { acquire = 'try_lock', wait = '1s' }\n\
                [[variant]]\nname = 'b'\nlock.wait = '2s'";
    assert_refused(text, &[], &["test.toml:6:", "has no effect", "in variant `b`"]);
}

#[test]
fn another_distribution_or_driver_inherits_nothing() {
    let variant = only(
        "load.hold = { distribution = 'lognormal', median = '1ms', p99 = '9ms' }
         lock.driver = { name = 'redisson', version = '4.0.0' }
         [[variant]]
         name = 'other'
         load.hold = { distribution = 'exponential', mean = '2ms' }
         lock.driver = { command = ['./driver'] }",
    );
    assert_eq!(variant.load.hold, Spread::Exponential { mean: milliseconds(2) });
    assert_eq!(variant.lock.drivers, [Driver::Command(vec!["./driver".into()])]);
}
