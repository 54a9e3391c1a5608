//! Passwords, ACLs and TLS.

use futures_util::stream::BoxStream;
use lockstorm_lock::{Error, Locks, Options, Servers};
use redis::{BasicAuth, IntoConnectionInfo, RedisResult, StreamingCredentialsProvider};
use tokio::sync::watch;

use crate::support::*;

/// The rule that the manual gives.
const RIGHTS: &str = "~order:* ~lockstorm:* &lockstorm:* &redisson_lock__channel:* \
    +@scripting +@pubsub +@hash +@sortedset +@connection +get +set +append +exists +del +incrby +pexpire +pttl +time +info +wait";

async fn connect_as(server: &Server, rights: &str) -> Result<Locks, Error> {
    server.run(&format!("ACL SETUSER app reset on >secret {rights}"));
    let user = format!("redis://app:secret@{}", server.address()).into_connection_info().unwrap();
    Locks::builder(Servers::Single(user)).attempt_timeout(PATIENCE).connect().await
}

#[tokio::test]
async fn uncontended_locks_leave_only_keys_that_expire_and_have_the_scope_in_their_names() {
    let server = Server::start();
    let url = format!("redis://{}", server.address()).into_connection_info().unwrap();
    let locks = Locks::builder(Servers::Single(url)).scope("tenant").connect().await.unwrap();
    let mut keys = Vec::new();
    // It goes on until it has looked before the receipts were deleted.
    for number in 0..200 {
        hold(&locks, &format!("order:{number}")).await.release().await.unwrap();
        keys = server.keys();
        if number >= 100 && keys.len() > 1 {
            break;
        }
    }
    assert!((2..20).contains(&keys.len()), "{keys:?}");
    for (key, left_ms) in keys {
        assert!(key.contains("tenant") && left_ms > 0, "{key}");
    }
}

#[tokio::test]
async fn the_documented_rights_are_enough_and_a_forbidden_name_fails_alone() {
    let server = Server::start();
    let (locks, rival) =
        (connect_as(&server, RIGHTS).await.unwrap(), connect_as(&server, RIGHTS).await.unwrap());
    let (allowed, forbidden) =
        tokio::join!(try_now(&locks, "order:1"), try_now(&locks, "payment:1"));
    assert_rejected(forbidden, "NOPERM");
    let waiter = wait_for(&rival, "order:1");
    server.until_queued("order:1", 1).await;
    allowed.unwrap().release().await.unwrap();
    let guard = waiter.await.unwrap();
    guard.extend(ms(60_000)).await.unwrap();
    guard.release().await.unwrap();
}

#[tokio::test]
async fn missing_rights_are_named_before_any_lock_is_taken() {
    let server = Server::start();
    assert_rejected(connect_as(&server, "~* +@all").await, "&lockstorm:*");
    assert_rejected(connect_as(&server, "~* &* +@all -info").await, "`replicas`");
    assert_rejected(
        connect_as(&server, "~* &lockstorm:* +@all").await,
        "&redisson_lock__channel:*",
    );
    assert_rejected(connect_as(&server, "~order:* &* +@all").await, "~lockstorm:*");
    assert_rejected(connect_as(&server, "~* &* +@all -pexpire").await, "PEXPIRE is needed");
    assert_eq!(server.call::<usize>("DBSIZE"), 0);
}

#[tokio::test]
async fn a_right_that_is_withdrawn_later_fails_the_call_and_leaves_no_key() {
    let server = Server::start();
    let locks = connect_as(&server, RIGHTS).await.unwrap();
    server.run("ACL SETUSER app -pexpire");
    assert_rejected(try_now(&locks, "order:1").await, "");
    locks.drain(PATIENCE).await.unwrap();
    assert!(!server.has("order:1"));
}

#[tokio::test]
async fn a_held_lock_survives_a_new_password_and_a_server_that_takes_no_more_clients() {
    for change in ["ACL SETUSER app resetpass >rotated", "CONFIG SET maxclients 1"] {
        let server = Server::start();
        let _replica = replica_of(&server).await;
        let locks = connect_as(&server, RIGHTS).await.unwrap();
        let guard = locks.lock("order:1", Options::watchdog(ms(1500))).await.unwrap();
        server.run(change);
        assert!(tokio::time::timeout(ms(2000), guard.lost()).await.is_err(), "{change}");
        assert_eq!(guard.release().await, Ok(()));
    }
}

struct Tokens(watch::Receiver<&'static str>);

impl StreamingCredentialsProvider for Tokens {
    fn subscribe(&self) -> BoxStream<'static, RedisResult<BasicAuth>> {
        let mut tokens = self.0.clone();
        tokens.mark_changed();
        Box::pin(futures_util::stream::unfold(tokens, async |mut tokens| {
            tokens.changed().await.ok()?;
            let token = *tokens.borrow_and_update();
            Some((Ok(BasicAuth::new("app".into(), token.into())), tokens))
        }))
    }
}

#[tokio::test]
async fn a_provider_gives_new_credentials_to_open_connections_and_to_new_ones() {
    let server = Server::start();
    server.run(&format!("ACL SETUSER app on >first {RIGHTS}"));
    let (token, tokens) = watch::channel("first");
    let proxy = Proxy::to(&server).await;
    let builder = server.builder().address_map([(server.address(), proxy.address())]);
    let guard =
        hold(&builder.credentials(Tokens(tokens)).connect().await.unwrap(), "order:1").await;

    server.run("ACL SETUSER app resetpass >second");
    token.send_replace("second");
    until("the open connection has the new token", || proxy.count("second") > 0).await;
    assert_eq!(server.call::<u32>("CLIENT KILL USER app"), 1);
    assert_eq!(soon(guard.extend(ms(60_000))).await, Ok(()));
    assert_eq!(guard.release().await, Ok(()));
}

#[tokio::test]
async fn a_wrong_password_is_rejected_and_not_repeated() {
    let server = Server::with("requirepass right");
    for credentials in [":hunter2@", ""] {
        let error =
            Locks::connect(format!("redis://{credentials}{}", server.address())).await.unwrap_err();
        assert!(
            matches!(&error, Error::Rejected(cause) if !cause.contains("hunter2")),
            "{error:?}"
        );
    }
    let locks = Locks::connect(format!("redis://:right@{}/3", server.address())).await.unwrap();
    assert_eq!(hold(&locks, "job").await.release().await, Ok(()));
}

#[cfg(feature = "tls")]
#[tokio::test]
async fn tls_verifies_the_authority_and_the_name_that_it_is_given() {
    let folder = tempfile::TempDir::new().unwrap();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test \
        -keyout key.pem -out certificate.pem -addext subjectAltName=DNS:redis.test -addext basicConstraints=CA:FALSE";
    let made = std::process::Command::new("openssl")
        .args(request.split_whitespace())
        .current_dir(&folder)
        .output();
    assert!(made.expect("openssl must be on PATH").status.success());
    let path = folder.path().display();
    let server = Server::with(&format!(
        "tls-port SPARE_PORT\ntls-auth-clients no\ntls-key-file {path}/key.pem\ntls-cert-file {path}/certificate.pem"
    ));
    let (_, port): (String, u16) = server.call("CONFIG GET tls-port");
    let builder = || {
        Locks::builder(Servers::Single(
            format!("rediss://127.0.0.1:{port}").into_connection_info().unwrap(),
        ))
    };

    assert_rejected(builder().tls_name("redis.test").connect().await, "`certificates`");
    let root_cert = Some(std::fs::read(folder.path().join("certificate.pem")).unwrap());
    let trusting = || {
        builder()
            .certificates(redis::TlsCertificates { client_tls: None, root_cert: root_cert.clone() })
    };
    assert_rejected(trusting().connect().await, "`tls_name`");
    assert_rejected(trusting().tls_name("other.test").connect().await, "`tls_name`");
    let locks = trusting().tls_name("redis.test").connect().await.unwrap();
    let guard = hold(&locks, "job").await;
    assert!(server.has("job"));
    assert_eq!(guard.release().await, Ok(()));
}
