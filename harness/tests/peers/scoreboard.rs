//! A corner of the scoreboard. The whole of it takes minutes.

use std::process::Command;

use crate::support::{Finished, Sandbox};

#[test]
fn it_tells_a_holder_that_was_warned_from_one_that_learned_late_or_never() {
    let drivers = ["native", "redis-py", "redis-semaphore", "setnx"].map(|name| ["--driver", name]);
    let rows = ["--row", "fixed lease", "--row", "`crash`: the holder", "--jobs", "4"];
    let arguments = [&["scoreboard"], drivers.as_flattened(), &rows].concat();
    let page = Sandbox::new().lockstorm(&arguments).exits(0).says("`redis-py` 8.2.1").stdout;
    let rows = |name: &str| -> Vec<Vec<&str>> {
        let lines = page.lines().filter_map(|line| line.strip_prefix(name)?.strip_suffix(" |"));
        lines.map(|line| line.split(" | ").collect()).collect()
    };

    let lease = rows("| No fault, but a fixed lease | ");
    let broken = "**overlap, lost update**";
    assert_eq!(lease[0], ["held", broken, "**overlap, lost update, untold**", broken]);
    assert_eq!([lease[1][0], lease[1][2]], ["in time", "**never**"]);
    assert!(lease[1][1].ends_with(" s, at release"), "{page}");

    let crash = rows("| `crash`: the holder | ");
    assert_eq!(crash[0], ["held", "held", "held", "n/a"]);
    assert!(crash[1][..3].iter().all(|stuck| stuck.ends_with(" s")), "{page}");
}

#[test]
fn it_shows_a_row_in_which_our_lock_is_stuck_and_a_peer_is_not() {
    let drivers = ["--driver", "native", "--driver", "redis-py"];
    let arguments = [&["scoreboard", "--row", "replication, for 3 s"], &drivers[..]].concat();
    let page = Sandbox::new().lockstorm(&arguments).exits(0).stdout;
    let (_, stuck) = page.split_once("## How long the lock was stuck").unwrap();
    let row = stuck.lines().find(|line| line.contains("replication")).expect(&page);
    let in_seconds = row.split(" | ").skip(1).map(|cell| cell.split(' ').nth(1) == Some("s"));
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
