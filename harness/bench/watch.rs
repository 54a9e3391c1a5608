//! How fast `check` reads a capture, and whether `watch` keeps up with a server that is never idle.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::Instant;

use lockstorm_model::result::RunResult;

use crate::runs::measure;
use crate::support::Sandbox;
use crate::support::own_redis::OwnRedis;
use crate::support::watching::Watching;
use crate::table::Target::{AtLeast, AtMost};
use crate::table::{self, judge, show};
use crate::{Plan, server, usage};

const RELEASE: &str =
    "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end";
const LINES_PER_HOLD: u64 = 4;
const DAY_US: u64 = 86_400_000_000;
const HOLDS_PER_PIPELINE: u64 = 200;

pub fn watch(plan: Plan) {
    table::figures();
    capture(plan);
    live(plan);
}

/// A day in which every hold has a name of its own.
fn write_capture(sandbox: &Sandbox, holds: u64) {
    let mut file = BufWriter::new(File::create(sandbox.path("capture")).unwrap());
    let digest = "f".repeat(40);
    for hold in 0..holds {
        let at_us = 1_700_000_000_000_000 + hold * (DAY_US / holds);
        let stamp = format!("{}.{:06}", at_us / 1_000_000, at_us % 1_000_000);
        let client = format!("{stamp} [0 10.0.0.7:{}]", 50_000 + hold % 64);
        let (key, owner) = (format!(r#""order:{hold}""#), format!(r#""{hold:032x}""#));
        writeln!(file, r#"{client} "SET" {key} {owner} "NX" "PX" "30000""#).unwrap();
        writeln!(file, r#"{client} "EVALSHA" "{digest}" "1" {key} {owner}"#).unwrap();
        writeln!(file, "{stamp} [0 lua] \"get\" {key}\n{stamp} [0 lua] \"del\" {key}").unwrap();
    }
    file.flush().unwrap();
}

fn capture(plan: Plan) {
    let (sandbox, holds) = (Sandbox::new(), plan.count_of_large(10_000_000));
    write_capture(&sandbox, holds);
    let [seconds, peak] = plan.once().medians(|| {
        let checked = measure(&sandbox, &["check", "capture", "--json"]);
        assert_eq!(checked.variant().figures.acquired, holds);
        [checked.seconds, checked.peak_megabytes]
    });
    let what = format!("A capture of a day and {holds} names, in one run, lines a second");
    judge(&what, (holds * LINES_PER_HOLD) as f64 / seconds, AtLeast(1e6));
    judge("Its peak memory, MB", peak, AtMost(100.0));
}

fn live(plan: Plan) {
    let (server, url) = server::start();
    let [alone, watched, missed, gaps, peak] = plan.medians(|| {
        let (_, alone) = saturate(&server, plan);
        let watching = Watching::start(&url, &["--json"]);
        let (holds, watched) = saturate(&server, plan);
        let peak = usage::peak_megabytes(watching.process.id());
        let result: RunResult = serde_json::from_value(watching.stop().0.json()).unwrap();
        let seen = &result.scenarios[0].variants[0];
        [alone, watched, holds.abs_diff(seen.figures.acquired) as f64, seen.gaps.len() as f64, peak]
    });
    show("One Redis under pipelined holds, holds a second", alone);
    show("The same while it is watched", watched);
    judge("Grants that the watch missed", missed, AtMost(0.0));
    judge("Its gaps", gaps, AtMost(0.0));
    judge("Its peak memory, MB", peak, AtMost(100.0));
}

/// Returns how many holds there were, and how many a second. Two connections leave the server no pause.
fn saturate(server: &OwnRedis, plan: Plan) -> (u64, f64) {
    let began = Instant::now();
    let send = |client: u8| {
        let (mut connection, mut holds) = (server.connect(0).unwrap(), 0);
        let digest: String =
            redis::cmd("SCRIPT").arg("LOAD").arg(RELEASE).query(&mut connection).unwrap();
        let mut pipeline = redis::pipe();
        for hold in 0..HOLDS_PER_PIPELINE {
            let (key, owner) = (format!("order:{client}-{hold}"), format!("{hold:032x}"));
            pipeline.cmd("SET").arg(&key).arg(&owner).arg(&["NX", "PX", "30000"]).ignore();
            pipeline.cmd("EVALSHA").arg(&digest).arg(1).arg(&key).arg(&owner).ignore();
        }
        while began.elapsed() < plan.time(1200) {
            pipeline.exec(&mut connection).unwrap();
            holds += HOLDS_PER_PIPELINE;
        }
        holds
    };
    let holds = std::thread::scope(|scope| {
        let other = scope.spawn(|| send(1));
        send(0) + other.join().unwrap()
    });
    (holds, holds as f64 / began.elapsed().as_secs_f64())
}
