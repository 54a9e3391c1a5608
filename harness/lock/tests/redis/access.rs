//! Passwords, ACLs and TLS.

use lockstorm_lock::{Error, Locks, Servers};
use redis::IntoConnectionInfo;

use crate::support::*;

/// The rule that the manual gives.
const RIGHTS: &str = "~order:* ~lockstorm:* &lockstorm:* &redisson_lock__channel:* \
    +@scripting +@pubsub +@hash +@sortedset +@connection +get +set +append +exists +del +incrby +pexpire +pttl +time +info +wait";

async fn connect_as(server: &Server, rights: &str) -> Result<Locks, Error> {
    server.run(&format!("ACL SETUSER app reset on >secret {rights}"));
    let user = format!("redis://app:secret@{}", server.address()).into_connection_info().unwrap();
    Locks::builder(Servers::Single(user)).attempt_timeout(PATIENCE).connect().await
}

#[track_caller]
fn assert_rejected<T: std::fmt::Debug>(outcome: Result<T, Error>, hint: &str) {
    assert!(matches!(&outcome, Err(Error::Rejected(cause)) if cause.contains(hint)), "{outcome:?}");
}

#[tokio::test]
async fn uncontended_locks_leave_only_keys_that_expire_and_have_the_scope_in_their_names() {
    let server = Server::start();
    let url = format!("redis://{}", server.address()).into_connection_info().unwrap();
    let locks = Locks::builder(Servers::Single(url)).scope("tenant").connect().await.unwrap();
    for number in 0..100 {
        hold(&locks, &format!("order:{number}")).await.release().await.unwrap();
    }
    let keys = server.call::<Vec<String>>("KEYS *");
    assert!((2..20).contains(&keys.len()), "{keys:?}");
    for key in keys {
        assert!(key.contains("tenant") && server.call::<i64>(&format!("PTTL {key}")) > 0, "{key}");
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
    let locks = connect_as(&server, "~* &lockstorm:* +@all").await.unwrap();
    assert_rejected(
        soon(locks.lock("job", lockstorm_lock::Options::default())).await,
        "redisson_lock__channel:{job}",
    );
    let locks = connect_as(&server, "~* &* +@all -pexpire").await.unwrap();
    assert_rejected(try_now(&locks, "job").await, "");
    locks.drain(PATIENCE).await.unwrap();
    assert!(!server.has("job"));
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
async fn tls_works_with_a_private_authority_and_fails_without_it() {
    let folder = tempfile::TempDir::new().unwrap();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test \
        -keyout key.pem -out certificate.pem -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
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

    assert!(builder().connect().await.unwrap_err().to_string().contains("certificate"));
    let root_cert = Some(std::fs::read(folder.path().join("certificate.pem")).unwrap());
    let locks = builder()
        .certificates(redis::TlsCertificates { client_tls: None, root_cert })
        .connect()
        .await
        .unwrap();
    let guard = hold(&locks, "job").await;
    assert!(server.has("job"));
    assert_eq!(guard.release().await, Ok(()));
}
