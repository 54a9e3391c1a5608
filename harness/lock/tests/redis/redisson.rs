//! Beside the real Redisson. These need Java and its jars: `../with-redisson.sh` runs them.

use std::process::Stdio;

use lockstorm_lock::{Builder, Error, Locks};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::support::*;

struct Java {
    process: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Java {
    async fn start(topology: &str, server: &Server) -> Self {
        let jars =
            std::env::var("REDISSON_CLASSPATH").expect("set REDISSON_CLASSPATH to Redisson's jars");
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/redis/Peer.java");
        let mut process = Command::new("java")
            .args(["-cp", &jars, source, topology, &format!("redis://{}", server.address())])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .expect("java must be on PATH");
        let answers = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut java = Self { process, answers };
        java.tell("try ready").await;
        let ready = tokio::time::timeout(PATIENCE * 6, java.answers.next_line()).await;
        assert_eq!(ready.unwrap().unwrap().as_deref(), Some("true"));
        java
    }

    async fn tell(&mut self, order: &str) {
        self.process
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{order}\n").as_bytes())
            .await
            .unwrap();
    }

    /// Redisson sleeps for the 30 s ttl unless it is woken, so an answer in time shows that it was.
    async fn answer(&mut self) -> String {
        soon(self.answers.next_line()).await.unwrap().unwrap()
    }

    async fn ask(&mut self, order: &str) -> String {
        self.tell(order).await;
        self.answer().await
    }
}

/// `server` is the one that has the slot of `job`.
async fn share_a_lock(topology: &str, server: &Server, builder: impl Fn() -> Builder) {
    let mut java = Java::start(topology, server).await;
    let (locks, other) = (builder().connect().await.unwrap(), builder().connect().await.unwrap());
    let count = if topology == "cluster" { "SHARDNUMSUB" } else { "NUMSUB" };
    let listeners = || {
        server.call::<(String, u32)>(&format!("PUBSUB {count} redisson_lock__channel:{{job}}")).1
    };

    let guard = hold(&locks, "job").await;
    assert_eq!(java.ask("try job").await, "false");
    java.tell("lock job").await;
    until("Redisson waits", || listeners() == 1).await;
    guard.release().await.unwrap();
    assert_eq!(java.answer().await, "locked");

    assert_eq!(try_now(&locks, "job").await.unwrap_err(), Error::Busy);
    let waiter = wait_for(&locks, "job");
    server.until_queued("job", 1).await;
    java.ask("unlock job").await;
    waiter.await.unwrap().release().await.unwrap();

    let relock = async |locks: Locks| loop {
        let _guard = hold(&locks, "job").await;
        tokio::time::sleep(ms(1)).await;
    };
    let crowd = [&locks, &locks, &other, &other].map(|locks| tokio::spawn(relock(locks.clone())));
    for _ in 0..5 {
        until("our clients are queueing", || server.has("lockstorm:order:{job}")).await;
        assert_eq!(java.ask("lock job").await, "locked", "our queue must not starve it");
        java.ask("unlock job").await;
    }
    crowd.iter().for_each(|task| task.abort());

    let fenced = builder().shared_counter(true).connect().await.unwrap();
    let mut tokens = Vec::new();
    for _ in 0..3 {
        tokens.push(hold(&fenced, "fenced").await.token());
        tokens.push(java.ask("fence fenced").await.parse().unwrap());
        java.ask("unlock fenced").await;
    }
    assert_eq!(tokens, [1, 2, 3, 4, 5, 6]);
}

#[tokio::test]
#[ignore = "needs Java: run `make test-peers`"]
async fn redisson_and_we_exclude_wake_and_fence_each_other_on_one_server() {
    let server = Server::start();
    share_a_lock("single", &server, || server.builder()).await;
}

#[tokio::test]
#[ignore = "needs Java: run `make test-peers`"]
async fn redisson_and_we_exclude_wake_and_fence_each_other_on_a_cluster() {
    let nodes = [cluster_node(), cluster_node()];
    form_cluster(&nodes).await;
    share_a_lock("cluster", &nodes[0], || through_cluster(&nodes[0])).await;
}
