//! How fast `check` reads a saved run and each format of a log.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::Plan;
use crate::runs::measure;
use crate::support::Sandbox;
use crate::support::synthetic::Synthetic;
use crate::table::Target::AtMost;
use crate::table::{self, judge, number};

/// Its name, and what writes that many holds in it.
type Format = (&'static str, fn(&Path, u64));

const FORMATS: [Format; 5] = [
    ("A saved run", |path, holds| Synthetic { holds, ..Synthetic::ONE }.save(path)),
    ("JSON lines of holds", |path, holds| write(create(path), holds, json_hold)),
    ("The same under gzip", |path, holds| {
        write(GzEncoder::new(create(path), Compression::fast()), holds, json_hold)
    }),
    ("JSON lines of events, with dates and other fields", |path, holds| {
        write(create(path), holds, json_events)
    }),
    ("CSV, with decimal seconds", |path, holds| {
        let mut file = create(path);
        writeln!(file, "key,owner,enter_s,exit_s,token").unwrap();
        write(file, holds, row);
    }),
];

/// One of a log from 64 owners over at most 10,000 keys.
struct Hold {
    key: u64,
    owner: u64,
    enter_ns: u64,
    exit_ns: u64,
    token: u64,
}

pub fn check(plan: Plan) {
    let (few, many) = (1000, plan.count(500_000));
    let sizes = [format!("{few} holds, ms"), format!("{many} holds, s")];
    table::head(&["Input", &sizes[0], &sizes[1], "Peak memory, MB"]);
    for (name, save) in FORMATS {
        let [[small_seconds, _], [seconds, peak]] =
            [few, many].map(|holds| time(plan, save, holds));
        let [small_ms, seconds, peak] = [small_seconds * 1e3, seconds, peak].map(number);
        println!("| {name} | {small_ms} | {seconds} | {peak} |");
    }
    table::figures();
    let holds = plan.count_of_large(10_000_000);
    for (name, save) in &FORMATS[..2] {
        let [seconds, peak] = time(plan.once(), *save, holds);
        judge(&format!("{name}, {holds} holds, in one run, s"), seconds, AtMost(10.0));
        judge("Its peak memory, MB", peak, AtMost(1000.0));
    }
}

/// Seconds, and megabytes at the peak.
fn time(plan: Plan, save: fn(&Path, u64), holds: u64) -> [f64; 2] {
    let sandbox = Sandbox::new();
    save(&sandbox.path("input"), holds);
    plan.medians(|| {
        let checked = measure(&sandbox, &["check", "input", "--json"]);
        assert_eq!(checked.variant().figures.acquired, holds);
        [checked.seconds, checked.peak_megabytes]
    })
}

fn create(path: &Path) -> File {
    File::create(path).unwrap()
}

/// The lines are out of order.
fn write(sink: impl Write, holds: u64, lines: fn(Hold) -> String) {
    let mut sink = BufWriter::new(sink);
    // A prime that does not divide the count, so this visits every hold once.
    for token in (0..holds).map(|line| line * 7_919 % holds) {
        let (key, owner, enter_ns) = (token % (holds / 10).min(10_000), token % 64, token * 1_000);
        let hold = Hold { key, owner, enter_ns, exit_ns: enter_ns + 900, token };
        writeln!(sink, "{}", lines(hold)).unwrap();
    }
    sink.flush().unwrap();
}

fn json_hold(Hold { key, owner, enter_ns, exit_ns, token }: Hold) -> String {
    format!(
        r#"{{"key":"order:{key}","owner":"pod/{owner}","enter_ns":{enter_ns},"exit_ns":{exit_ns},"token":{token}}}"#
    )
}

fn json_events(Hold { key, owner, enter_ns, exit_ns, token }: Hold) -> String {
    let line = |(at_ns, event): (u64, &str)| {
        let time = jiff::Timestamp::from_nanosecond(1_772_359_200_000_000_000 + i128::from(at_ns));
        format!(
            r#"{{"time":"{}","level":"INFO","event":"{event}","key":"order:{key}","owner":"pod/{owner}","token":{token},"span":{{"name":"ship"}}}}"#,
            time.unwrap()
        )
    };
    [(enter_ns, "acquired"), (exit_ns, "released")].map(line).join("\n")
}

fn row(Hold { key, owner, enter_ns, exit_ns, token }: Hold) -> String {
    let [enter, exit] = [enter_ns, exit_ns].map(|at_ns| {
        format!("{}.{:09}", 1_772_359_200 + at_ns / 1_000_000_000, at_ns % 1_000_000_000)
    });
    format!("order:{key},pod/{owner},{enter},{exit},{token}")
}
