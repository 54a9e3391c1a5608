//! Links that end TLS, in front of a Redis server with a certificate of its own.

use std::sync::Arc;

use lockstorm_model::scenario::CommandAction::ErrorReply;
use lockstorm_model::scenario::ErrorKind;
use lockstorm_model::scenario::Operation::Acquire;
use lockstorm_test_redis::{Server, reserve_port};
use rcgen::generate_simple_self_signed;
use tempfile::TempDir;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{ALL_VERSIONS, ServerConfig};

use super::fixture::{Client, on};
use crate::{Proxy, Traffic, Trust, tls};

/// A server for `localhost`, the trust that accepts it, and the folder with its `certificate.pem`.
pub fn secure_server() -> (Server, Trust, TempDir) {
    let made = generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let trust = Trust::authorities(vec![made.cert.der().clone()]).unwrap();
    let folder = TempDir::new().unwrap();
    let write = |name, text: String| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let certificate = write("certificate.pem", made.cert.pem());
    let key = write("key.pem", made.signing_key.serialize_pem());
    let files = ["--tls-cert-file", &certificate, "--tls-key-file", &key];
    let (reserved, port) = reserve_port();
    let config = format!("port 0\ntls-port {port}\ntls-auth-clients no");
    (Server::redis_on(reserved, "redis-server", &config, &files), trust, folder)
}

#[tokio::test]
async fn a_plain_client_reaches_a_tls_server_and_command_faults_work() {
    let proxy = Proxy::embedded(1).unwrap();
    let (server, trust, _folder) = secure_server();
    let localhost = trust.identity("localhost").unwrap();
    let address = server.address().to_string();
    let link = proxy.open_tls(&address, Traffic::Commands, &localhost).await.unwrap();
    proxy.recognise(&link, serde_json::from_str(r#"{"acquire": {"command": "INCR"}}"#).unwrap());
    let mut client = Client::connect(link.address).await;
    let _fault = proxy.inject(&[link], on(Acquire, ErrorReply(ErrorKind::Err))).await.unwrap();
    assert!(client.call("INCR key").await.contains("injected"));
    assert_eq!(client.call("INCR key").await, ":1");
    let value = "x".repeat(500_000);
    assert!(client.call(&format!("ECHO {value}")).await.ends_with(&value));
    assert_eq!(client.call("QUIT").await, "+OK");
    assert!(client.next().await.is_err());
}

#[tokio::test]
async fn a_certificate_for_another_name_is_an_error_at_once() {
    let proxy = Proxy::embedded(1).unwrap();
    let (server, trust, _folder) = secure_server();
    let other = trust.identity("127.0.0.1").unwrap();
    let opened = proxy.open_tls(&server.address().to_string(), Traffic::Commands, &other).await;
    assert!(
        format!("{:#}", opened.unwrap_err()).contains("is for localhost, and not for 127.0.0.1")
    );
}

/// The environment cannot be changed safely under other tests, so this test runs itself again.
#[tokio::test]
async fn a_private_authority_is_trusted_only_when_ssl_cert_file_names_it() {
    const SERVER: &str = "LOCKSTORM_TEST_TLS_SERVER";
    let open = async |address: &str| {
        let localhost = Trust::system()?.identity("localhost")?;
        Proxy::embedded(1).unwrap().open_tls(address, Traffic::Commands, &localhost).await
    };
    if let Ok(address) = std::env::var(SERVER) {
        open(&address).await.unwrap();
        return;
    }
    let (server, _, folder) = secure_server();
    let address = server.address().to_string();
    assert!(format!("{:#}", open(&address).await.unwrap_err()).contains("SSL_CERT_FILE"));

    let mut again = tokio::process::Command::new(std::env::current_exe().unwrap());
    again.arg("a_private_authority_is_trusted_only_when_ssl_cert_file_names_it");
    again.env(SERVER, address).env("SSL_CERT_FILE", folder.path().join("certificate.pem"));
    let report = String::from_utf8(again.output().await.unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
}

/// Redis does not start with a key that is not its certificate's, so this server is the test's own.
#[tokio::test]
async fn a_pinned_certificate_is_accepted_only_from_the_holder_of_its_key() {
    let [pinned, other] = [(); 2].map(|()| generate_simple_self_signed([]).unwrap());
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, pinned.cert.pem()).unwrap();
    let identity = Trust::pinned(file.path()).unwrap().identity("localhost").unwrap();
    for version in ALL_VERSIONS {
        for (signer, is_accepted) in [(&pinned, true), (&other, false)] {
            let key = PrivateKeyDer::Pkcs8(signer.signing_key.serialize_der().into());
            let key = tls::provider().key_provider.load_private_key(key).unwrap();
            let shown = CertifiedKey::new(vec![pinned.cert.der().clone()], key);
            let config = ServerConfig::builder_with_provider(tls::provider().into())
                .with_protocol_versions(&[version])
                .unwrap()
                .with_no_client_auth()
                .with_cert_resolver(Arc::new(SingleCertAndKey::from(shown)));
            let (near, far) = tokio::io::duplex(1 << 16);
            let (connected, _accepted) = tokio::join!(
                identity.trust.0.connect(identity.name.clone(), near),
                TlsAcceptor::from(Arc::new(config)).accept(far)
            );
            assert_eq!(connected.is_ok(), is_accepted, "{version:?}");
        }
    }
}
