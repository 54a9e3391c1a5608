//! Redlock over three independent servers.

use lockstorm_lock::{Builder, Error, Locks, Options, Servers};

use crate::order::contend;
use crate::support::*;

fn start() -> [Server; 3] {
    [(); 3].map(|()| Server::start())
}

fn builder(nodes: &[Server]) -> Builder {
    Locks::builder(Servers::Quorum(nodes.iter().map(Server::info).collect()))
        .attempt_timeout(PATIENCE)
}

async fn client(nodes: &[Server]) -> Locks {
    builder(nodes).connect().await.unwrap()
}

#[tokio::test]
async fn a_quorum_excludes_with_every_node_up_and_with_one_down() {
    let mut nodes = start();
    let clients = [client(&nodes).await, client(&nodes).await, client(&nodes).await];
    contend(&clients).await;
    until("nothing is left", || nodes.iter().all(|node| !node.has("hot"))).await;
    nodes[0].kill();
    contend(&[clients[0].clone(), client(&nodes).await]).await;

    let guard = hold(&clients[0], "job").await;
    assert_eq!(try_now(&clients[1], "job").await.unwrap_err(), Error::Busy);
    assert_eq!(clients[1].force_release("job").await, Ok(true));
    assert_eq!(clients[1].is_locked("job").await, Ok(false));
    assert_eq!(guard.release().await, Err(Error::Lost));
}

#[tokio::test]
async fn without_a_majority_the_holder_is_warned_and_nobody_is_told_busy() {
    let mut nodes = start();
    let locks = builder(&nodes).attempt_timeout(ms(300)).connect().await.unwrap();
    let guard = locks.lock("job", Options::watchdog(ms(1000))).await.unwrap();
    nodes[..2].iter_mut().for_each(Server::kill);
    soon(guard.lost()).await;
    assert!(matches!(try_now(&locks, "other").await, Err(Error::Unavailable(_))));
    until("the minority is given back", || !nodes[2].has("other")).await;
}

#[tokio::test]
async fn a_minority_is_given_back_when_the_majority_is_another_clients() {
    let nodes = start();
    let locks = client(&nodes).await;
    nodes[..2].iter().for_each(|node| node.run("HSET job theirs 1"));
    assert_eq!(try_now(&locks, "job").await.unwrap_err(), Error::Busy);
    locks.drain(PATIENCE).await.unwrap();
    until("the third node is free", || !nodes[2].has("job")).await;
}

#[tokio::test]
async fn a_waiter_that_reaches_only_a_minority_leaves_it_to_those_who_reach_more() {
    let mut nodes = start();
    let proxy = Proxy::to(&nodes[1]).await;
    let map = [(nodes[1].address(), proxy.address())];
    let cut_off = builder(&nodes).address_map(map).connect().await.unwrap();
    nodes[2].kill();
    proxy.cut();
    let waiter = wait_for(&cut_off, "job");
    until("it has the one vote that it can get", || nodes[0].has("job")).await;
    assert_eq!(hold(&client(&nodes).await, "job").await.release().await, Ok(()));
    proxy.heal();
    drop(soon(waiter).await.unwrap());
}

#[tokio::test]
async fn a_silent_node_holds_nothing_up_and_is_cleaned_when_it_returns() {
    let nodes = start();
    let proxy = Proxy::to(&nodes[0]).await;
    let locks = builder(&nodes)
        .address_map([(nodes[0].address(), proxy.address())])
        .connect()
        .await
        .unwrap();
    let guard = hold(&locks, "job").await;
    until("the node has the lock", || nodes[0].has("job")).await;
    proxy.arm("release", Fault::Detain);
    assert_eq!(guard.release().await, Ok(()));
    until("the release was sent again", || !nodes[0].has("job")).await;
    proxy.cut();
    assert_eq!(hold(&locks, "job").await.release().await, Ok(()));
}

#[tokio::test]
async fn an_acquire_that_reaches_one_node_after_the_release_is_turned_down() {
    let nodes = start();
    let proxy = Proxy::to(&nodes[0]).await;
    let locks = builder(&nodes)
        .address_map([(nodes[0].address(), proxy.address())])
        .connect()
        .await
        .unwrap();
    proxy.arm("acquire", Fault::Detain);
    let guard = hold(&locks, "job").await;
    until("the client has dialed again", || proxy.count("SUBSCRIBE") > 1).await;
    assert_eq!(guard.release().await, Ok(()));
    until("the claim is withdrawn", || nodes[0].has("lockstorm:claims:{job}")).await;
    proxy.heal();
    soon(proxy.until_detained_ran()).await;
    assert!(!nodes[0].has("job"));
}

#[tokio::test]
async fn a_token_from_a_fast_clock_is_not_undercut_when_its_node_dies() {
    let mut nodes = start();
    let locks = client(&nodes).await;
    let ahead = hold(&locks, "other").await.token() + 3_600_000_000;
    nodes[0].set_floor(ahead);
    nodes[1].kill();
    let guard = locks.lock("job", Options::lease(ms(500))).await.unwrap();
    assert!(guard.token() > ahead);
    nodes[0].kill();
    nodes[1].restart();
    assert!(hold(&client(&nodes).await, "job").await.token() > guard.token());
}

#[tokio::test]
async fn a_quorum_that_cannot_be_one_is_refused() {
    let server = Server::start();
    for nodes in [vec![], vec![server.info(), server.info(), server.info()]] {
        assert!(matches!(
            Locks::builder(Servers::Quorum(nodes)).connect().await,
            Err(Error::Invalid(_))
        ));
    }
}
