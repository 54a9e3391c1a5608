//! `lockstorm watch` on the traffic of each peer, and on the commands of newer servers.

mod programs;

use std::panic::catch_unwind;

use lockstorm_model::scenario::DriverName;

use crate::support::eventually;
use crate::support::own_redis::OwnRedis;
use crate::support::watching::{Watching, sees_what_the_harness_saw};

#[test]
fn each_peers_grants_and_outlived_leases_are_those_of_its_history() {
    let peers = DriverName::all().filter(|one| one.abilities().is_peer);
    let fails = |&peer: &DriverName| catch_unwind(|| sees_what_the_harness_saw(peer)).is_err();
    let failed = Vec::from_iter(peers.filter(fails).map(|peer| peer.name()));
    assert!(failed.is_empty(), "{failed:?}");
}

#[test]
fn a_release_that_the_server_checks_names_its_owner() {
    for (program, release) in
        [("redis-8-server", "DELEX job:1 IFEQ"), ("valkey-server", "DELIFEQ job:1")]
    {
        let server = OwnRedis::start(program, "", &[]);
        let watching = Watching::start(&format!("redis://{}", server.address()), &["--json"]);
        server.ask::<()>(0, "SET job:1 first NX PX 50");
        // Well past its end, since a command that is too close to call is not held against its sender.
        server.ask::<()>(0, "SET later 1 PX 100");
        eventually("the lease to run out", || {
            (!server.ask::<bool>(0, "EXISTS later")).then_some(())
        });
        server.ask::<()>(0, "SET job:1 second NX PX 60000");
        assert!(!server.ask::<bool>(0, &format!("{release} first")));
        server.ask::<()>(0, "SET job:1 second IFEQ second PX 60000");
        assert!(server.ask::<bool>(0, &format!("{release} second")));

        let family = &watching.stop().0.exits(1).variants()[0]["locks"][0];
        let counts =
            [&family["acquired"], &family["renewals"], &family["violations"]["lease_kept"]];
        assert_eq!(counts, [2, 1, 1], "{program}");
    }
}
