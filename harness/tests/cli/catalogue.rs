//! Every built-in scenario for one server has the outcome that its gate promises, for the right cause.

use crate::support::catalogue::passes_with_causes;

macro_rules! scenarios {
    ($($name:ident $causes:tt $($more:literal)*,)*) => {
        const TESTED: &[&str] = &[$(stringify!($name)),*];
        $(
            #[test]
            fn $name() {
                passes_with_causes(&stringify!($name).replace('_', "-"), &[$($more),*], &$causes);
            }
        )*
    };
}

scenarios! {
    backup [],
    broken_blind_release ["released_by_another"],
    broken_get_del ["released_by_another"],
    broken_no_finally ["never_released"],
    broken_no_ttl ["holder_killed"],
    busy_or_down [],
    cancel [],
    crash [],
    deadline ["redis_unreachable"],
    eviction ["server_forgot"],
    failed_renewal [],
    forgotten_release ["never_released"],
    frozen_waiter [],
    hosted_redis [],
    hung_holder [],
    jepsen_etcd ["holder_paused"] "--set=duration=5s" "--set=load.hold=0s..1500ms",
    late_commit ["write_after_release"],
    latency ["renewals_blocked"],
    lease_vs_watchdog ["lease_ran_out"],
    lock_granularity [],
    long_wait [],
    lost_reply ["grant_unclaimed"],
    lost_wakeup [],
    many_names [],
    partition ["renewals_blocked"],
    pause ["holder_paused"],
    persistence_cost [],
    polling_vs_notification [],
    random_pauses ["holder_paused"],
    refused_writes [],
    restart ["server_forgot"],
    ship_once ["no_lock", "lease_ran_out"],
    starvation [],
    ttl_sweep ["lease_ran_out"],
}

#[test]
fn no_scenario_is_left_out() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).unwrap();
    let files = folder.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let untested: Vec<String> = files
        .filter_map(|file| Some(file.strip_suffix(".toml")?.replace('-', "_")))
        .filter(|name| !TESTED.contains(&name.as_str()))
        .collect();
    assert_eq!(untested, ["clock_jump"], "it needs libfaketime, so `peers` runs it");
}
