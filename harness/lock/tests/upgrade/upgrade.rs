//! A rolling upgrade: clients of the first release and of this lock on the same name. `run.sh` runs it.

#[path = "../redis/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "it also serves the other tests")]
mod support;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use lockstorm_lock::{Builder, Error};
use support::*;

#[derive(Default)]
struct Resource {
    is_inside: AtomicBool,
    last_token: AtomicU64,
    /// The holds of the released lock, and those of this one.
    holds: [AtomicU64; 2],
}

impl Resource {
    async fn work(&self, version: usize, token: u64) {
        assert!(!self.is_inside.swap(true, SeqCst), "two holders");
        assert!(self.last_token.swap(token, SeqCst) < token, "a token did not rise");
        tokio::task::yield_now().await;
        self.is_inside.store(false, SeqCst);
        self.holds[version].fetch_add(1, SeqCst);
    }

    fn needs_more(&self) -> bool {
        self.holds.iter().any(|holds| holds.load(SeqCst) < 300)
    }
}

/// Two clients of each version, with four callers each, go on until both versions have had their share.
async fn share_a_lock(old: released::Servers, new: impl Fn() -> Builder) {
    let (resource, mut callers) = (Arc::new(Resource::default()), Vec::new());
    for _ in 0..2 {
        let old = released::Locks::builder(old.clone()).connect().await.unwrap();
        let new = new().connect().await.unwrap();
        for _ in 0..4 {
            let (old, shared) = (old.clone(), resource.clone());
            callers.push(tokio::spawn(async move {
                while shared.needs_more() {
                    let work = |token| shared.work(0, token);
                    old.with_lock("job", released::Options::default(), work).await.unwrap();
                }
            }));
            let (new, shared) = (new.clone(), resource.clone());
            callers.push(tokio::spawn(async move {
                while shared.needs_more() {
                    let work = |token| shared.work(1, token);
                    new.with_lock("job", lockstorm_lock::Options::default(), work).await.unwrap();
                }
            }));
        }
    }
    for caller in callers {
        let ended = tokio::time::timeout(PATIENCE, caller).await;
        ended.unwrap_or_else(|_| panic!("one version starves: {:?}", resource.holds)).unwrap();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn both_exclude_each_other_with_rising_tokens_on_one_server_even_if_its_clock_is_behind() {
    let server = Server::start();
    share_a_lock(released::Servers::Single(server.info()), || server.builder()).await;
    server.set_floor(server.call::<u64>("GET lockstorm:floor:") + 3_600_000_000);
    share_a_lock(released::Servers::Single(server.info()), || server.builder()).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn both_exclude_each_other_with_rising_tokens_in_a_cluster_with_a_replica() {
    let nodes = [(); 3].map(|()| cluster_node());
    form_cluster(&nodes).await;
    let old = released::Servers::Cluster(vec![nodes[0].info()]);
    share_a_lock(old, || through_cluster(&nodes[0])).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn both_exclude_each_other_with_rising_tokens_on_a_quorum() {
    let nodes = [(); 3].map(|()| Server::start());
    let infos = || nodes.iter().map(Server::info).collect();
    let new = || lockstorm_lock::Locks::builder(lockstorm_lock::Servers::Quorum(infos()));
    share_a_lock(released::Servers::Quorum(infos()), new).await;
}

#[tokio::test]
async fn each_sees_the_others_hold_and_can_force_its_release() {
    let server = Server::start();
    let (old, new) =
        (released::Locks::connect(server.info()).await.unwrap(), server.client().await);
    let guard = old.lock("job", released::Options::default()).await.unwrap();
    assert_eq!(try_now(&new, "job").await.unwrap_err(), Error::Busy);
    assert_eq!(new.force_release("job").await, Ok(true));
    assert_eq!(guard.release().await, Err(released::Error::Lost));

    let guard = hold(&new, "job").await;
    assert_eq!(old.is_locked("job").await, Ok(true));
    assert_eq!(old.force_release("job").await, Ok(true));
    assert_eq!(guard.release().await, Err(Error::Lost));
}
