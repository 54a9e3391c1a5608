//! The scenarios. Every one of them is held to all of [`super::checks`].

use super::faults::Fault;
use super::ms;
use super::scenario::Scenario;
use super::scenario::Topology::{self, Address, Quorum, Sentinels};
use crate::Options;

const LONE: Topology = Address { replicas: 0, spares: 0 };
const REPLICATED: [Topology; 4] = [
    Sentinels { replicas: 1, spares: 0 },
    Sentinels { replicas: 2, spares: 0 },
    Address { replicas: 1, spares: 0 },
    Address { replicas: 2, spares: 0 },
];
const QUORUMS: [Topology; 2] = [Quorum { nodes: 3 }, Quorum { nodes: 5 }];

/// Short leases that run out, and callers that give up, extend or hang.
fn erratic_callers() -> Scenario {
    Scenario {
        options: vec![
            Options::lease(ms(200)),
            Options::watchdog(ms(600)),
            Options::watchdog(ms(600)),
            Options::watchdog(ms(600)).max_hold(ms(300)),
            Options::lease(ms(5000)),
            Options::default(),
        ],
        waits: vec![None, None, Some(ms(0)), Some(ms(400))],
        cancel_percent: 15,
        extend_percent: 10,
        unpolled_percent: 2,
        may_lose_holds: true,
        gap_max: ms(2000),
        ..Scenario::default()
    }
}

#[test]
fn callers_are_served_in_order_but_for_local_hand_offs() {
    let scenario = Scenario {
        topologies: vec![LONE, REPLICATED[0]],
        duration: ms(10_000),
        callers_max: 10,
        holds_ms: vec![1, 5, 40, 300],
        is_ordered: true,
        ..Scenario::default()
    };
    scenario.run(&[("contended entries", 400), ("outright grants", 80), ("overtakings", 40)]);
}

#[test]
fn nobody_inherits_the_place_of_a_caller_that_gave_up() {
    let scenario = Scenario {
        duration: ms(20_000),
        callers_max: 10,
        waits: vec![None, Some(ms(0)), Some(ms(400)), Some(ms(1000))],
        cancel_percent: 15,
        is_ordered: true,
        ..Scenario::default()
    };
    scenario.run(&[("contended entries", 200), ("refusals", 200)]);
}

#[test]
fn order_holds_among_waiters_that_have_gone_idle() {
    let (duration, holds_ms) = (ms(100_000), vec![5, 15_000]);
    let scenario = Scenario { duration, holds_ms, is_ordered: true, ..Scenario::default() };
    scenario.run(&[("contended entries", 60), ("renewals", 5)]);
}

#[test]
fn a_frozen_or_cut_off_waiter_costs_at_most_two_seconds() {
    let scenario = Scenario {
        topologies: vec![LONE, REPLICATED[0]],
        duration: ms(80_000),
        holds_ms: vec![5, 300, 1000, 6000],
        faults: vec![Fault::AbsentWaiters],
        ..Scenario::default()
    };
    scenario.run(&[("freezes", 30), ("partitions", 15), ("offers that ran out", 15)]);
}

#[test]
fn waiters_that_have_gone_idle_do_not_sleep_through_a_frozen_waiters_offer() {
    let scenario = Scenario {
        topologies: vec![LONE, REPLICATED[0]],
        duration: ms(150_000),
        holds_ms: vec![20_000],
        faults: vec![Fault::AbsentWaiters],
        ..Scenario::default()
    };
    scenario.run(&[("offers that ran out", 10)]);
}

#[test]
fn a_caller_that_is_never_polled_costs_at_most_two_seconds() {
    let scenario = Scenario { clients: 2, unpolled_percent: 20, ..Scenario::default() };
    scenario.run(&[("revocations", 30), ("callers told to join again", 40)]);
}

#[test]
fn an_unpolled_caller_with_a_short_cap_does_not_keep_a_long_lease() {
    let scenario = Scenario {
        options: vec![Options::lease(ms(3_600_000)).max_hold(ms(500))],
        holds_ms: vec![300],
        unpolled_percent: 20,
        ..Scenario::default()
    };
    scenario.run(&[("revocations", 30)]);
}

#[test]
fn nobody_inherits_the_lease_of_a_caller_that_gave_up() {
    let scenario = Scenario { unpolled_percent: 0, gap_max: ms(100), ..erratic_callers() };
    scenario.run(&[("refusals", 200), ("losses", 25), ("extensions", 50), ("local hand-offs", 20)]);
}

#[test]
fn promises_are_kept_whatever_the_network_does() {
    let faults = vec![Fault::BrokenConnections, Fault::AbsentClient];
    let scenario = Scenario { topologies: vec![LONE, REPLICATED[1]], faults, ..erratic_callers() };
    scenario.run(&[("resent releases", 30), ("withdrawn acquires", 10), ("freezes", 8)]);
}

#[test]
fn a_backup_or_a_first_sync_costs_no_hold_and_under_a_second() {
    let scenario = Scenario {
        topologies: vec![Address { replicas: 0, spares: 2 }, Sentinels { replicas: 0, spares: 2 }],
        seeds: 2,
        faults: vec![Fault::Backup, Fault::FirstSync],
        gap_max: ms(1000),
        ..Scenario::default()
    };
    scenario.run(&[("backups begun or ended", 12), ("syncs", 4)]);
}

#[test]
fn a_replica_that_leaves_or_stalls_costs_no_hold_and_under_five_seconds() {
    let scenario = Scenario {
        topologies: REPLICATED.into(),
        faults: vec![Fault::ReplicaLeaves, Fault::ReplicasStall],
        gap_max: ms(5000),
        ..Scenario::default()
    };
    scenario.run(&[
        ("falls of the count", 60),
        ("entries without a replica", 200),
        ("unreplicated releases", 200),
    ]);
}

#[test]
fn a_failover_costs_no_hold_and_grants_resume_within_five_seconds() {
    let scenario = Scenario {
        topologies: REPLICATED.into(),
        faults: vec![Fault::PlannedFailover, Fault::PrimaryCrashes],
        gap_max: ms(5000),
        ..Scenario::default()
    };
    scenario.run(&[
        ("failovers during a hold", 10),
        ("failovers between holds", 10),
        ("unreplicated releases", 100),
    ]);
}

#[test]
fn a_promotion_is_not_taken_for_part_of_an_earlier_departure() {
    let scenario = Scenario {
        topologies: vec![REPLICATED[1], REPLICATED[3], Sentinels { replicas: 3, spares: 0 }],
        seeds: 2,
        faults: vec![Fault::DepartureThenFailover],
        gap_max: ms(5000),
        ..Scenario::default()
    };
    scenario.run(&[("failovers between holds", 8), ("falls of the count", 20)]);
}

#[test]
fn a_replica_that_takes_over_after_a_stall_has_every_grant() {
    let (topologies, faults) = (REPLICATED.into(), vec![Fault::StallThenCrash]);
    let scenario =
        Scenario { topologies, faults, seeds: 2, gap_max: ms(5000), ..Scenario::default() };
    scenario.run(&[("failovers between holds", 8), ("shortfalls", 100)]);
}

#[test]
fn a_split_brain_gives_no_second_holder() {
    let (topologies, faults) = (REPLICATED[..2].into(), vec![Fault::SplitBrain]);
    let scenario = Scenario { topologies, faults, gap_max: ms(5000), ..erratic_callers() };
    scenario.run(&[("refused endorsements", 100), ("entries with a node away", 100)]);
}

#[test]
fn a_quorum_goes_on_without_a_minority() {
    let scenario = Scenario {
        topologies: QUORUMS.into(),
        duration: ms(15_000),
        faults: vec![Fault::MinorityStops],
        gap_max: ms(1000),
        ..Scenario::default()
    };
    scenario.run(&[("entries with a node away", 200), ("releases resent to one node", 100)]);
}

#[test]
fn a_quorum_keeps_its_promises_whatever_the_network_does() {
    let faults = vec![Fault::Partition, Fault::BrokenConnections, Fault::AbsentClient];
    let scenario =
        Scenario { topologies: QUORUMS.into(), duration: ms(20_000), faults, ..erratic_callers() };
    scenario.run(&[("partitions", 4), ("withdrawn acquires", 40), ("losses", 30)]);
}
