//! Redis Cluster: routing, sharded channels and slot moves.

use futures_util::future::join_all;
use lockstorm_lock::{Error, Locks};

use crate::support::*;
use crate::{foreign, order};

async fn client(seed: &Server) -> Locks {
    through_cluster(seed).connect().await.unwrap()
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

    to.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", node_id(from)));
    from.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", node_id(to)));
    let keys: Vec<String> = from.call(&format!("CLUSTER GETKEYSINSLOT {slot} 10"));
    from.run(&format!("MIGRATE 127.0.0.1 {}  0 5000 KEYS {}", to.port, keys.join(" ")));
    assert_eq!(soon(guard.extend(ms(60_000))).await, Ok(()), "a renewal follows ASK");
    for node in [to, from] {
        node.run(&format!("CLUSTER SETSLOT {slot} NODE {}", node_id(to)));
    }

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

    to.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", node_id(from)));
    from.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", node_id(to)));
    from.run(&format!("MIGRATE 127.0.0.1 {} {{job}}:moves 0 5000", to.port));
    let extensions = join_all(guards.iter().map(|guard| guard.extend(ms(60_000))));
    assert_eq!(soon(extensions).await, [Ok(()), Ok(())]);
    assert_eq!(soon(join_all(guards.map(|guard| guard.release()))).await, [Ok(()), Ok(())]);
    assert!(nodes.iter().all(|node| node.call::<Vec<String>>("KEYS {job}:[sm]*").is_empty()));
}
