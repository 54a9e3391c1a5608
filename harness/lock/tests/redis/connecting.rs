//! Servers that lack something, and what a client says when it connects to one.

use lockstorm_lock::{Locks, Servers};
use redis::IntoConnectionInfo;

use crate::support::*;

#[tokio::test]
async fn a_command_that_every_lock_needs_is_named_when_it_is_missing() {
    for command in ["HELLO", "EVAL", "EVALSHA", "TIME", "PUBLISH", "SUBSCRIBE", "ZADD"] {
        let server = Server::with(&format!("rename-command {command} \"\""));
        assert_rejected(server.builder().connect().await, &format!("{command} is needed"));
    }
}

#[tokio::test]
async fn the_refusal_of_an_unknown_command_does_not_quote_the_password() {
    let server = Server::with("requirepass hunter2\nrename-command HELLO \"\"");
    let error = Locks::connect(format!("redis://:hunter2@{}", server.address())).await.unwrap_err();
    assert!(!error.to_string().contains("hunter2"), "{error}");
}

#[tokio::test]
async fn wait_is_needed_only_with_a_replica_and_a_setting_gets_round_it() {
    let primary = Server::with("rename-command WAIT \"\"");
    hold(&primary.client().await, "job").await.release().await.unwrap();
    assert_rejected(primary.builder().replicas(1).connect().await, "WAIT is needed");

    let _replica = Server::with(&format!("replicaof 127.0.0.1 {}", primary.port));
    until("it is online", || primary.call::<String>("INFO").contains("state=online")).await;
    assert_rejected(primary.builder().connect().await, "`replicas(0)`");
    let locks = primary.builder().replicas(0).connect().await.unwrap();
    assert_eq!(hold(&locks, "job").await.release().await, Ok(()));
}

#[tokio::test]
async fn a_replica_and_a_database_that_does_not_exist_are_rejected() {
    let primary = Server::start();
    let replica = replica_of(&primary).await;
    assert_rejected(replica.builder().connect().await, "address of its primary");
    assert_rejected(replica.builder().replicas(0).connect().await, "address of its primary");
    assert_rejected(Locks::connect(format!("redis://{}/99", primary.address())).await, "SELECT");
}

#[tokio::test]
async fn a_server_that_is_only_out_of_memory_is_not_rejected() {
    let server = Server::with("maxmemory 1");
    let locks = server.client().await;
    server.run("CONFIG SET maxmemory 0");
    assert_eq!(hold(&locks, "job").await.release().await, Ok(()));
}

#[tokio::test]
async fn no_script_command_is_needed_even_after_a_flush_and_no_script_is_without_a_key() {
    let server = Server::with("rename-command SCRIPT OPERATOR-SCRIPT");
    let proxy = Proxy::to(&server).await;
    let locks = proxy.client(&server).await;
    let guard = hold(&locks, "job").await;
    server.run("OPERATOR-SCRIPT FLUSH");
    assert_eq!(guard.extend(ms(60_000)).await, Ok(()));
    assert_eq!(locks.is_locked("job").await, Ok(true));
    assert_eq!(guard.release().await, Ok(()));
    let key_counts = proxy.key_counts_of_scripts();
    assert!(key_counts.len() > 5 && !key_counts.contains(&0), "{key_counts:?}");
}

/// A cluster of one node refuses keys of two slots in one script, as such an endpoint does.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn shards_behind_one_endpoint_have_a_mode_and_the_wrong_mode_names_it() {
    let server = cluster_node();
    server.run("CLUSTER ADDSLOTSRANGE 0 16383");
    until("it serves", || server.call::<String>("CLUSTER INFO").contains("cluster_state:ok")).await;
    server.run("ACL SETUSER app on >secret ~* &* +@all -cluster");
    let endpoint =
        format!("redis://app:secret@{}", server.address()).into_connection_info().unwrap();
    assert_rejected(Locks::connect(endpoint.clone()).await, "Servers::Sharded");

    let client =
        async || Locks::builder(Servers::Sharded(endpoint.clone())).connect().await.unwrap();
    let clients = [client().await, client().await];
    let names: Vec<_> = (0..200).map(|number| format!("job:{number}")).collect();
    let guards = names.iter().map(async |name| hold(&clients[0], name).await.release().await);
    assert!(futures_util::future::join_all(guards).await.iter().all(Result::is_ok));
    crate::order::contend(&clients).await;
}
