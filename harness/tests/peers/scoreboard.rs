//! A corner of the scoreboard. The whole of it takes minutes.

use crate::support::Sandbox;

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
