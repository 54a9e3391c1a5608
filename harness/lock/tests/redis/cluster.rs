//! Redis Cluster: routing, sharded channels, slot moves and failover.

use futures_util::future::join_all;
use lockstorm_lock::{Error, Locks, Servers};

use crate::support::*;
use crate::{foreign, order, replicas};

pub fn node() -> Server {
    Server::with("cluster-enabled yes\ncluster-port SPARE_PORT")
}

fn id(node: &Server) -> String {
    node.call("CLUSTER MYID")
}

/// The first node serves every slot from that of `job` up, and the second those below.
pub async fn form(nodes: &[Server]) -> u16 {
    let slot: u16 = nodes[0].call("CLUSTER KEYSLOT job");
    nodes[0].run(&format!("CLUSTER ADDSLOTSRANGE {slot} 16383"));
    nodes[1].run(&format!("CLUSTER ADDSLOTSRANGE 0 {}", slot - 1));
    for (number, node) in nodes.iter().enumerate() {
        node.run(&format!("CLUSTER SET-CONFIG-EPOCH {}", number + 1));
    }
    for (number, node) in nodes.iter().enumerate() {
        let (_, bus): (String, u16) = node.call("CONFIG GET cluster-port");
        nodes[..number]
            .iter()
            .for_each(|other| other.run(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", node.port)));
    }
    let is_ready = |node: &Server| {
        node.call::<String>("CLUSTER INFO").contains("cluster_state:ok")
            && nodes.iter().all(|other| node.call::<String>("CLUSTER NODES").contains(&id(other)))
    };
    until("the cluster is up", || nodes.iter().all(is_ready)).await;
    slot
}

async fn client(seed: &Server) -> Locks {
    Locks::builder(Servers::Cluster(vec![seed.info()]))
        .attempt_timeout(PATIENCE)
        .connect()
        .await
        .unwrap()
}

#[tokio::test]
async fn locks_work_on_every_shard_and_beside_sharded_subscribers() {
    let nodes = [node(), node()];
    form(&nodes).await;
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
    let unaware = try_now(&nodes[1].client().await, "job").await;
    assert!(matches!(unaware, Err(Error::Rejected(cause)) if cause.contains("Servers::Cluster")));
}

#[tokio::test]
async fn a_hold_and_its_waiter_follow_their_slot_to_another_node() {
    let nodes = [node(), node()];
    let slot = form(&nodes).await;
    let [from, to] = &nodes;
    let guard = hold(&client(from).await, "job").await;
    let waiter = wait_for(&client(from).await, "job");
    from.until_queued("job", 1).await;

    to.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(from)));
    from.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(to)));
    let keys: Vec<String> = from.call(&format!("CLUSTER GETKEYSINSLOT {slot} 10"));
    from.run(&format!("MIGRATE 127.0.0.1 {}  0 5000 KEYS {}", to.port, keys.join(" ")));
    assert_eq!(soon(guard.extend(ms(60_000))).await, Ok(()), "a renewal follows ASK");
    for node in [to, from] {
        node.run(&format!("CLUSTER SETSLOT {slot} NODE {}", id(to)));
    }

    let token = guard.token();
    assert_eq!(soon(guard.release()).await, Ok(()));
    let next = waiter.await.unwrap();
    assert!(next.token() > token && to.has("job"));
}

#[tokio::test]
async fn a_hold_follows_a_failover_and_then_needs_a_replica_of_the_new_primary() {
    let mut nodes = [node(), node(), node()];
    form(&nodes).await;
    nodes[2].run(&format!("CLUSTER REPLICATE {}", id(&nodes[0])));
    replicas::until_acknowledged(&nodes[0], 1).await;
    let (seed, replica) = (&nodes[0], id(&nodes[2]));
    seed.run("SET {job}:offset 1");
    until("the replica is listed", || {
        format!("{:?}", seed.call::<redis::Value>("CLUSTER SLOTS")).contains(&replica)
    })
    .await;
    let locks = client(seed).await;
    let guard = hold(&locks, "job").await;

    nodes[0].kill();
    nodes[2].run("CLUSTER FAILOVER TAKEOVER");
    assert_eq!(soon(guard.release()).await, Ok(()));
    let mut waiter = wait_for(&locks, "job");
    until("the new primary has granted it", || nodes[2].has("job")).await;
    assert!(tokio::time::timeout(ms(700), &mut waiter).await.is_err());

    nodes[0].restart();
    assert_eq!(waiter.await.unwrap().release().await, Ok(()));
}
