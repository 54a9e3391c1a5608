//! Mistakes are refused, at their place, with their fix.

use super::*;
use crate::limits;

#[track_caller]
fn assert_each_refused(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_refused(text, &[], &[expected, "test.toml:", "help: "]);
    }
}

#[test]
fn a_mistake_is_shown_in_the_layer_that_made_it() {
    let text = "[[variant]]\nname = 'good'\n[[variant]]\nname = 'bad'\nlock.ttl = 5";
    assert_refused(text, &[], &["test.toml:5:12", "in variant `bad`", "\"5s\""]);
    let text = "[matrix]\n'lock.expiry' = ['lease',\n'wachdog']";
    assert_refused(text, &[], &["test.toml:3:1", "variant `expiry=wachdog`", "mean `watchdog`"]);
    assert_refused(DEFAULTS, &["load.wrokers=3"], &["--set", "load.wrokers=3", "mean `workers`"]);
}

#[test]
fn a_contradiction_shows_both_of_its_halves() {
    let text = "[[fault]]\nkind = 'pause'\nat = '2s'";
    assert_refused(text, &["duration=2s"], &["test.toml:3:6", "duration=2s", "never starts"]);
}

#[test]
fn an_empty_file_does_not_run_as_the_defaults() {
    assert_refused("", &[], &["test.toml is empty"]);
    assert_refused("\u{feff}\r\n", &["seed=2"], &["test.toml is empty"]);
}

#[test]
fn an_operation_that_the_servers_cannot_do_is_refused() {
    assert_each_refused(&[
        ("fault = [{ kind = 'failover' }]", "it needs replicas"),
        ("fault = [{ kind = 'reshard', for = '1s' }]", "it needs a cluster"),
        ("fault = [{ kind = 'backup', for = '1s' }]", "`for`"),
        ("fault = [{ kind = 'backup', target = 'holder' }]", "holder"),
        ("fault = [{ kind = 'reset', target = 'holder/node:1' }]", "node"),
        ("fault = [{ kind = 'pause', target = 'holder/node:0' }]", "holder/node:0"),
        ("fault = [{ kind = 'pause', for = '2s..1s' }]", "1s..2s"),
        ("fault = [{ kind = 'error_reply', op = 'renew', error = 'OMM' }]", "OOM"),
        ("redis.without = ['PING']", "which the servers themselves need"),
        ("redis.without = ['WIAT']", "did you mean `WAIT`?"),
        ("load.hold = { column = 'took' }", "`load.hold.file` is missing"),
        ("load.hold = { durations = ['1s'], max = '1s' }", "does not go with measured durations"),
        ("load.hold = { durations = ['1s x 0'] }", "has no usable count"),
        ("load.hold = { file = 'jobs.csv', unit = 'days' }", "write one of ns, us, ms"),
        ("redis.without = ['SCRIPT LOAD']", "not a subcommand"),
    ]);
}

#[test]
fn slips_of_form_get_their_fix() {
    assert_each_refused(&[
        ("ttl = '5s'", "belongs in [lock]"),
        ("[load]\nduration = '5s'", "at the top of the file"),
        ("[[faults]]", "did you mean `fault`"),
        ("[fault]\nkind = 'pause'", "double brackets"),
        ("[variant]\nname = 'a'", "double brackets"),
        ("[[variant]]\nseed = 2", "`name` is missing"),
        ("variant = [{ name = 'a', 'lock.ttl' = '1s' }]", "without quotes"),
        ("seed = 1\rduration = '5s'", "line ends"),
        ("```toml\nseed = 1\n```", "Markdown fence"),
        ("duration = 5s", "in quotes"),
        ("duration = “5s”", "straight quotes"),
        ("load.workers = '2'", "without quotes"),
        ("load.workers = 2.5", "whole number"),
        ("load.hold = '10ms-50ms'", "10ms..50ms"),
        ("lock.options.retry_delay = 10", "\"10ms\""),
        ("lock.acquire = ['lock', 'try_lock']", "use [matrix]"),
        ("lock.driver.command = 'python3 driver.py'", "each argument"),
        ("lock = { driver = 'redisson', version = '../1' }", "not a version"),
        ("matrix.'lock.ttl' = []", "one value or more"),
        ("load.rate = nan", "finite"),
        ("fault = [{ kind = 'latency' }]", "`fault.0.delay` is missing"),
        ("fault = [{ kind = 'bandwidth', rate = 100 }]", "clear unit"),
        ("fault = [{ kind = 'bandwidth', rate = '1Mb/s' }]", "clear unit"),
    ]);
}

#[test]
fn contradictions_are_refused() {
    assert_each_refused(&[
        ("lock.wait = '1s'", "needs acquire = \"try_lock\""),
        ("lock.ttl = '500us'", "1ms or more"),
        ("lock.ttl = '1.5ms'", "whole milliseconds"),
        ("lock.version = '1.0'", "has no effect"),
        ("lock = { driver = ['redisson', 'redsync'], version = '1' }", "ambiguous"),
        ("lock.driver = ['native', 'setnx', 'none']", "a worker each"),
        ("duration = '0s'", "too short"),
        ("load.hold = '50ms..10ms'", "write \"10ms..50ms\""),
        (
            "load.hold = { distribution = 'lognormal', median = '2s', p99 = '1s' }",
            "below the median",
        ),
        (
            "load.hold = { distribution = 'exponential', mean = '1s', p99 = '2s' }",
            "not a parameter",
        ),
        ("load = { think = '1ms', rate = 5 }", "contradict"),
        ("load.queue = 5", "an open loop"),
        ("load.zipf_exponent = 2", "key_distribution"),
        ("load = { fail_ratio = 0.6, hang_ratio = 0.6 }", "more than 1"),
        ("redis.replicas = 1", "needs topology"),
        ("gate = { tolerate = ['no_leak'], expect_violated = ['no_leak'] }", "both"),
        ("variant = [{ name = 'a' }, { name = 'a' }]", "two variants are named `a`"),
        ("matrix.seed = [1, 1]", "two variants are named `seed=1`"),
        ("variant = [{ name = 'a', seed = 3 }]\nmatrix.seed = [1, 2]", "by the matrix too"),
    ]);
}

#[test]
fn a_fault_must_fit_its_kind_and_its_scenario() {
    for (keys, expected) in [
        ("kind = 'pause', at = '3s'", "never starts"),
        ("kind = 'pause', delay = '1s'", "needs kind latency"),
        ("kind = 'evict', for = '1s'", "a kind that lasts"),
        ("kind = 'pause', for = '2s', every = '1s'", "shorter than `for`"),
        ("kind = 'partition', every = '1s'", "add `for`"),
        ("kind = 'error_reply', op = 'notify'", "no request"),
        ("kind = 'clock_jump', by = '0s'", "not zero"),
        ("kind = 'crash', target = 'replica'", "needs replicas"),
        ("kind = 'partition', target = 'replication'", "needs replicas"),
        ("kind = 'pause', target = 'replication'", "cannot strike"),
        ("kind = 'evict', target = 'holder'", "acts on servers"),
        ("kind = 'cancel', target = 'primary'", "acts on workers"),
        ("kind = 'pause', target = 'worker:2'", "the last is worker:1"),
        ("kind = 'pause', target = 'worker:-1'", "cannot be"),
        ("kind = 'pause', target = 'node:1'", "the last is node:0"),
    ] {
        assert_refused(&format!("fault = [{{ {keys} }}]"), &[], &[expected]);
    }
    let text = "fault = [{ kind = 'crash', target = 'primary' }]";
    assert_refused(text, &["redis.topology=quorum"], &["node:0"]);
}

#[test]
fn a_threshold_s_limit_must_fit_its_figure() {
    for (threshold, expected) in [
        ("wait_p99 < 50", "\"50ms\""),
        ("throughput > 5ms", "plain number"),
        ("throughput > NaN", "plain number"),
        ("acquired > 5%", "plain number"),
        ("error_ratio < 5", "from 0 to 1"),
        ("error_ratio == 0", "one of <, <="),
        ("error_ratio < 0", "can never hold"),
        ("througput > 5", "did you mean `throughput`"),
    ] {
        assert_refused(&format!("gate.thresholds = ['{threshold}']"), &[], &[expected]);
    }
}

#[test]
fn a_scenario_cannot_take_a_server_out_of_the_harness_s_hands() {
    assert_each_refused(&[
        ("redis.config.port = 1", "lockstorm manages it"),
        ("redis.config.DIR = 'elsewhere'", "lockstorm manages it"),
        ("redis.config.cluster-announce-port = 1", "lockstorm manages it"),
        ("redis.config.'hz 10 port' = 1", "not a Redis directive"),
        ("redis.config.hz = \"10\\nport 1\"", "one line"),
        ("redis.config.hz = '10 --port 1'", "one line"),
    ]);
}

#[test]
fn limits_are_enforced_before_anything_is_expanded() {
    assert_each_refused(&[
        ("load.workers = 0", "from 1 to 256"),
        ("load.workers = 257", "from 1 to 256"),
        ("load = { workers = 2, clients = 50_001 }", "limit of 100000"),
        ("load.keys = 99999999999999999999", "out of range"),
        ("load.depth = 1001", "out of range"),
        ("load.rate = 1e8", "out of range"),
        ("redis = { topology = 'cluster', primaries = 30 }", "90 servers"),
    ]);
    let axes = (0..100).map(|axis| format!("'lock.options.o{axis}' = [1, 2, 3]\n"));
    assert_refused(&format!("[matrix]\n{}", axes.collect::<String>()), &[], &["500 variants"]);
    assert_refused(&"#\n".repeat(limits::FILE_BYTES), &[], &["larger than the limit"]);
    assert_refused(
        &format!("\n#{}", "x".repeat(limits::LINE_BYTES)),
        &[],
        &["test.toml:2 is longer"],
    );
    assert_refused(&format!("{}a = 1", "a.".repeat(limits::NESTING)), &[], &["nested deeper"]);
    let faults = "[[fault]]\nkind = 'reset'\n".repeat(limits::ENTRIES + 1);
    assert_refused(&faults, &[], &["256 entries"]);
}

#[test]
fn a_scenario_too_large_to_save_and_read_again_is_refused() {
    let option = |index| format!("lock.options.o{index} = '{}'\n", "x".repeat(4000));
    let seeds: Vec<_> = (0..100).collect();
    let text = format!("{}matrix.seed = {seeds:?}", (0..10).map(option).collect::<String>());
    assert_refused(&text, &[], &["written out in full", "split the scenario"]);
}

#[test]
fn an_error_carries_no_control_characters_from_the_file() {
    for text in ["\"\\u001b[2J\" = 1", "name = '\u{1b}[2J'", "matrix.\"\\u001b\" = [1]"] {
        assert!(!parse(text, &[]).unwrap_err().to_string().contains('\u{1b}'), "{text:?}");
    }
}
