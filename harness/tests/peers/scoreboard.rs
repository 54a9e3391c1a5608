//! A corner of the scoreboard. The whole of it takes minutes.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{Finished, Sandbox};

#[test]
fn it_tells_a_holder_that_was_warned_from_one_that_learned_late_or_never() {
    let drivers = ["native", "redis-py", "redis-semaphore", "setnx"].map(|name| ["--driver", name]);
    let rows = ["--row", "fixed lease", "--row", "`crash`: the holder", "--jobs", "4"];
    let sandbox = Sandbox::new();
    let out = sandbox.path("board");
    let command = ["scoreboard", "--out", out.to_str().unwrap()];
    let arguments = [&command, drivers.as_flattened(), &rows].concat();
    let page = sandbox.lockstorm(&arguments).exits(0).says("`redis-py` 8.2.1").stdout;

    let (late, never) =
        ("**overlap, lost update** (at release)", "**overlap, lost update, untold** (never)");
    let lease = format!("| No fault, but a fixed lease | held | {late} | {never} | {late} |");
    assert!(page.contains(&lease), "{page}");
    assert!(page.contains("held in the other row, under `crash`."), "{page}");

    let saved: Value =
        serde_json::from_slice(&fs::read(out.join("scoreboard.json")).unwrap()).unwrap();
    let (lease, crash) = (&saved[0]["cells"], &saved[1]["cells"]);
    assert_eq!(lease["native"]["scored"]["told"], "in_time");
    assert!(lease["redis-py"]["scored"]["told"]["at_release_ns"].is_u64(), "{lease}");
    assert!(crash["setnx"]["refused"].is_string(), "{crash}");
    for driver in ["native", "redis-py", "redis-semaphore"] {
        assert!(crash[driver]["scored"]["stuck_ms"].as_f64().unwrap() > 1000.0, "{crash}");
    }
}

#[test]
fn it_shows_a_row_in_which_our_lock_is_stuck_and_a_peer_is_not() {
    let drivers = ["--driver", "native", "--driver", "redis-py"];
    let arguments = [&["scoreboard", "--row", "replication, for 3 s"], &drivers[..]].concat();
    let page = Sandbox::new().lockstorm(&arguments).exits(0).stdout;
    let (_, stuck) = page.split_once("## How long the lock was stuck").unwrap();
    let row = stuck.lines().find(|line| line.contains("replication")).expect(&page);
    let is_in_seconds = |cell: &str| cell.split([' ', ',']).nth(1) == Some("s");
    let in_seconds = row.split(" | ").skip(1).take(2).map(is_in_seconds);
    assert_eq!(Vec::from_iter(in_seconds), [true, false], "{row}");
}

/// A cell with an option that its driver lacks would only be shown as not applicable.
#[test]
fn each_peer_takes_the_options_that_it_is_given() {
    for peer in lockstorm_drivers::all_peers() {
        let command = peer.command(None).unwrap();
        let hello = Finished::from(Command::new(&command[0]).args(&command[1..]).output().unwrap());
        let taken = hello.json()["options"].as_array().unwrap().clone();
        for row in lockstorm::scoreboard::column(peer.name).unwrap().variants {
            for option in row.lock.options.keys() {
                assert!(taken.contains(&option.as_str().into()), "{}: {option}", peer.name);
            }
        }
    }
}
