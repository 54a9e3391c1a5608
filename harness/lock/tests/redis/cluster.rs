//! Redis Cluster: routing, sharded channels and slot moves.

use std::collections::BTreeSet;

use futures_util::future::{join_all, try_join_all};
use lockstorm_lock::{Error, Guard, Locks, Options};

use crate::support::*;
use crate::{foreign, order};

async fn client(seed: &Server) -> Locks {
    through_cluster(seed).connect().await.unwrap()
}

fn begin_move(slot: u16, from: &Server, to: &Server) {
    to.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", node_id(from)));
    from.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", node_id(to)));
}

fn end_move(slot: u16, from: &Server, to: &Server) {
    for node in [to, from] {
        node.run(&format!("CLUSTER SETSLOT {slot} NODE {}", node_id(to)));
    }
}

#[tokio::test]
async fn locks_work_on_every_shard_and_beside_sharded_subscribers() {
    let nodes = [cluster_node(), cluster_node()];
    form_cluster(&nodes).await;
    let clients = [client(&nodes[0]).await, client(&nodes[1]).await];
    let names: Vec<_> = (0..100)
        .flat_map(|number| [format!("job:{number}"), format!("{{tag}}:{number}")])
        .collect();
    let guards = join_all(names.iter().map(|name| hold(&clients[0], name))).await;
    assert!(nodes.iter().all(|node| node.call::<u32>("DBSIZE") > 0));
    assert!(
        join_all(guards.into_iter().map(|guard| guard.release())).await.iter().all(Result::is_ok)
    );

    order::contend(&clients).await;
    foreign::waits_behind_a_foreign_holder(&nodes[0], &clients[0], true).await;
    foreign::gives_a_foreign_waiter_its_turn(&nodes[0], [&clients[0], &clients[1]], true).await;

    assert!(
        matches!(try_now(&clients[0], "a{b").await, Err(Error::Invalid(cause)) if cause.contains("hash tag"))
    );
    assert_rejected(nodes[1].builder().connect().await, "Servers::Cluster");
}

#[tokio::test]
async fn a_hold_and_its_waiter_follow_their_slot_to_another_node() {
    let nodes = [cluster_node(), cluster_node()];
    let slot = form_cluster(&nodes).await;
    let [from, to] = &nodes;
    let guard = hold(&client(from).await, "job").await;
    let waiter = wait_for(&client(from).await, "job");
    from.until_queued("job", 1).await;

    begin_move(slot, from, to);
    let keys: Vec<String> = from.call(&format!("CLUSTER GETKEYSINSLOT {slot} 10"));
    from.run(&format!("MIGRATE 127.0.0.1 {}  0 5000 KEYS {}", to.port, keys.join(" ")));
    assert_eq!(soon(guard.extend(ms(60_000))).await, Ok(()), "a renewal follows ASK");
    end_move(slot, from, to);

    let token = guard.token();
    assert_eq!(soon(guard.release()).await, Ok(()));
    let next = waiter.await.unwrap();
    assert!(next.token() > token && to.has("job"));
}

#[tokio::test]
async fn locks_are_renewed_and_released_while_their_slot_is_half_moved() {
    let nodes = [cluster_node(), cluster_node()];
    let slot = form_cluster(&nodes).await;
    let [from, to] = &nodes;
    let locks = client(from).await;
    let guards = [hold(&locks, "{job}:stays").await, hold(&locks, "{job}:moves").await];

    begin_move(slot, from, to);
    from.run(&format!("MIGRATE 127.0.0.1 {} {{job}}:moves 0 5000", to.port));
    let extensions = join_all(guards.iter().map(|guard| guard.extend(ms(60_000))));
    assert_eq!(soon(extensions).await, [Ok(()), Ok(())]);
    assert_eq!(soon(join_all(guards.map(|guard| guard.release()))).await, [Ok(()), Ok(())]);
    assert!(nodes.iter().all(|node| node.call::<Vec<String>>("KEYS {job}:[sm]*").is_empty()));
}

fn job_names(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("job:{number}")).collect()
}

async fn client_through(proxy: &Proxy, node: &Server) -> Locks {
    through_cluster(node).address_map([(node.address(), proxy.address())]).connect().await.unwrap()
}

#[tokio::test]
async fn locks_of_many_slots_share_script_calls_and_leave_only_their_floors() {
    let nodes = [cluster_node(), cluster_node(), cluster_node()];
    form_cluster(&nodes).await;
    let proxy = Proxy::to(&nodes[0]).await;
    let (locks, names) = (client_through(&proxy, &nodes[0]).await, job_names(2000));
    let guards = join_all(names.iter().map(|name| hold(&locks, name))).await;
    let held = |node: &Server| node.call::<BTreeSet<String>>("KEYS job:*");
    assert_eq!(held(&nodes[2]), held(&nodes[0]), "the replica has every grant");
    assert!(join_all(guards.into_iter().map(Guard::release)).await.iter().all(Result::is_ok));
    assert!(proxy.count("acquire") < 200 && proxy.count("release") < 200);
    let is_floor = |key: &String| key.starts_with("lockstorm:floor:");
    let is_clean = |node: &Server| node.call::<Vec<String>>("KEYS *").iter().all(is_floor);
    until("only floors are left", || nodes.iter().all(is_clean)).await;
}

#[tokio::test]
async fn each_slot_of_a_shared_call_keeps_its_own_floor() {
    let nodes = [cluster_node(), cluster_node()];
    form_cluster(&nodes).await;
    let (locks, names) = (client(&nodes[0]).await, job_names(100));
    let turn = |name| locks.with_lock(name, Options::default(), async |token| token);
    let round = || try_join_all(names.iter().map(turn));
    let ahead = round().await.unwrap()[0] + 3_600_000_000;
    for floor in nodes[0].call::<Vec<String>>("KEYS lockstorm:floor:*") {
        nodes[0].run(&format!("SET {floor} +{ahead}"));
    }
    let (earlier, later) = (round().await.unwrap(), round().await.unwrap());
    for ((name, earlier), later) in names.iter().zip(earlier).zip(later) {
        let is_on_first_node = nodes[0].try_call::<bool>(&format!("EXISTS {name}")).is_ok();
        assert!(earlier < later && (earlier > ahead) == is_on_first_node, "{name}");
    }
}

#[tokio::test]
async fn each_release_of_a_shared_call_whose_reply_was_lost_learns_its_own_outcome() {
    let nodes = [cluster_node(), cluster_node()];
    form_cluster(&nodes).await;
    let proxy = Proxy::to(&nodes[0]).await;
    let (locks, names) = (client_through(&proxy, &nodes[0]).await, job_names(40));
    let guards = join_all(names.iter().map(|name| hold(&locks, name))).await;
    let delete = |(number, name)| {
        number % 3 == 0 && nodes[0].try_call::<bool>(&format!("DEL {name}")).is_ok()
    };
    let lost: Vec<_> = names.iter().enumerate().map(delete).collect();
    proxy.arm("release", Fault::CloseAfter);
    let outcomes = join_all(guards.into_iter().map(Guard::release)).await;
    let expected = lost.iter().map(|is_lost| if *is_lost { Err(Error::Lost) } else { Ok(()) });
    assert_eq!(outcomes, expected.collect::<Vec<_>>());
    assert!(proxy.has_fired() && lost.contains(&true));
}

/// `a` is in slot 15495, far from the first of its node, which has the receipts.
#[tokio::test]
async fn a_resent_release_finds_its_receipt_though_either_slot_has_moved() {
    for moved in ["a", "job"] {
        let nodes = [cluster_node(), cluster_node()];
        form_cluster(&nodes).await;
        let [from, to] = &nodes;
        let proxy = Proxy::to(from).await;
        let guard = hold(&client_through(&proxy, from).await, "a").await;
        proxy.arm("release", Fault::CutAfter);
        let release = tokio::spawn(guard.release());
        until("the release has run", || !from.has("a")).await;

        let slot: u16 = from.call(&format!("CLUSTER KEYSLOT {moved}"));
        begin_move(slot, from, to);
        let keys: Vec<String> = from.call(&format!("CLUSTER GETKEYSINSLOT {slot} 10"));
        from.run(&format!("MIGRATE 127.0.0.1 {}  0 5000 KEYS {}", to.port, keys.join(" ")));
        end_move(slot, from, to);
        proxy.heal();
        assert_eq!(soon(release).await.unwrap(), Ok(()), "{moved}");
    }
}

#[tokio::test]
async fn a_shared_call_grants_no_lock_that_has_left_with_its_slot() {
    let nodes = [cluster_node(), cluster_node()];
    form_cluster(&nodes).await;
    let [from, to] = &nodes;
    let (locks, rival) = (client(from).await, client(from).await);
    let guard = hold(&locks, "a").await;
    let waiter = wait_for(&client(from).await, "a");
    from.until_queued("a", 1).await;
    let slot = from.call("CLUSTER KEYSLOT a");
    begin_move(slot, from, to);
    from.run(&format!("MIGRATE 127.0.0.1 {} a 0 5000", to.port));

    // With so many before it, it is hardly ever the one lock that its call declares.
    let names = job_names(100);
    let others = join_all(names.iter().map(|name| hold(&rival, name)));
    let moved = tokio::time::timeout(ms(300), rival.lock("a", Options::default()));
    let (_, moved) = tokio::join!(others, moved);
    assert!(moved.is_err() && !waiter.is_finished());
    assert_eq!(from.call::<Vec<String>>("KEYS a"), [""; 0]);
    assert_eq!(soon(guard.release()).await, Ok(()));
}

#[tokio::test]
async fn locks_are_granted_and_released_while_the_slot_of_the_receipts_is_on_the_move() {
    let nodes = [cluster_node(), cluster_node()];
    let slot = form_cluster(&nodes).await;
    let proxy = Proxy::to(&nodes[0]).await;
    let locks = client_through(&proxy, &nodes[0]).await;
    begin_move(slot, &nodes[0], &nodes[1]);
    assert_eq!(soon(hold(&locks, "a").await.release()).await, Ok(()));
    let guard = hold(&locks, "a").await;
    proxy.arm("release", Fault::CloseAfter);
    assert_eq!(soon(guard.release()).await, Ok(()));
}
