//! Replicas, Sentinels and clusters, with Redis's own timers.

use std::collections::HashMap;

use lockstorm_lock::{Builder, Locks, Servers};

use super::{PATIENCE, Server, until};

/// Follows whatever listens on `port`, which is `primary` or a link to it.
pub async fn replica_through(primary: &Server, port: u16, config: &str) -> Server {
    let before = primary.call::<String>("INFO replication").matches("state=online").count();
    let replica = Server::with(&format!("replicaof 127.0.0.1 {port}\n{config}"));
    until_acknowledged(primary, before + 1).await;
    replica
}

pub async fn replica_of(primary: &Server) -> Server {
    replica_through(primary, primary.port, "").await
}

pub async fn until_acknowledged(primary: &Server, replicas: usize) {
    let mut connection = primary.connection();
    let mut probe = redis::pipe();
    probe.cmd("SET").arg("{job}:ready").arg(1).arg("PX").arg(100).ignore();
    probe.cmd("WAIT").arg(replicas).arg(10);
    // A write from before a replica attached counts as acknowledged once that has loaded the data,
    // which can be a second before it follows the stream. The second round's write comes after.
    for _ in 0..2 {
        until("replicas acknowledge", || {
            probe.query::<(usize,)>(&mut connection).unwrap().0 >= replicas
        })
        .await;
    }
}

/// Sentinels that know each other and the primary's replicas. `address` is how they reach it.
pub async fn sentinels(address: &str, count: usize, replicas: usize) -> Vec<Server> {
    let monitor = format!("sentinel monitor locks {} {}", address.replace(':', " "), count / 2 + 1);
    let sentinels: Vec<_> = (0..count).map(|_| Server::with(&monitor)).collect();
    let is_ready = |sentinel: &Server| {
        let list =
            |what| sentinel.call::<Vec<HashMap<String, String>>>(&format!("SENTINEL {what} locks"));
        let is_linked = |replica: &&HashMap<String, String>| replica["master-link-status"] == "ok";
        list("SENTINELS").len() == count - 1
            && list("REPLICAS").iter().filter(is_linked).count() == replicas
    };
    until("the Sentinels know everyone", || sentinels.iter().all(is_ready)).await;
    sentinels
}

pub fn through_sentinels(sentinels: &[Server]) -> Builder {
    let sentinels = sentinels.iter().map(Server::info).collect();
    let servers =
        Servers::Sentinel { sentinels, service: "locks".into(), primary: Default::default() };
    Locks::builder(servers).attempt_timeout(PATIENCE)
}

pub fn cluster_node() -> Server {
    Server::with("cluster-enabled yes\ncluster-port SPARE_PORT")
}

pub fn node_id(node: &Server) -> String {
    node.call("CLUSTER MYID")
}

/// The first node serves every slot from that of `job` up, the second those below, and any others
/// are replicas of the first. Gives the slot of `job`.
pub async fn form_cluster(nodes: &[Server]) -> u16 {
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
    let view = |node: &Server| node.call::<String>("CLUSTER NODES");
    let is_ready = |node: &Server| {
        node.call::<String>("CLUSTER INFO").contains("cluster_state:ok")
            && nodes.iter().all(|other| view(node).contains(&node_id(other)))
    };
    until("the cluster is up", || nodes.iter().all(is_ready)).await;

    let replicas = &nodes[2..];
    replicas.iter().for_each(|node| node.run(&format!("CLUSTER REPLICATE {}", node_id(&nodes[0]))));
    until_acknowledged(&nodes[0], replicas.len()).await;
    let knows_replicas = |node: &Server| view(node).matches("slave").count() == replicas.len();
    until("every node knows the replicas", || nodes.iter().all(knows_replicas)).await;
    slot
}

pub fn through_cluster(seed: &Server) -> Builder {
    Locks::builder(Servers::Cluster(vec![seed.info()])).attempt_timeout(PATIENCE)
}
