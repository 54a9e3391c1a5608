//! Links that end TLS, in front of a Redis server with a certificate of its own.

use lockstorm_model::scenario::CommandAction::ErrorReply;
use lockstorm_model::scenario::Operation::Acquire;
use rcgen::generate_simple_self_signed;
use tempfile::TempDir;

use super::rig::{Client, Server, on};
use crate::proxy::{Proxy, Traffic, upstream};

/// A server for `localhost`, and the folder with its `certificate.pem`. `proxy` comes to trust it.
pub async fn secure_server(proxy: &Proxy) -> (Server, TempDir) {
    let made = generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    assert!(proxy.tls.set(upstream::trust(vec![made.cert.der().clone()]).unwrap()).is_ok());
    let folder = TempDir::new().unwrap();
    let write = |name, text: String| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let certificate = write("certificate.pem", made.cert.pem());
    let key = write("key.pem", made.signing_key.serialize_pem());
    let files = ["--tls-cert-file", &certificate, "--tls-key-file", &key];
    let ports = ["--tls-auth-clients", "no", "--port", "0", "--tls-port"];
    (Server::redis(&[&files[..], &ports].concat()).await, folder)
}

#[tokio::test]
async fn a_plain_client_reaches_a_tls_server_and_command_faults_work() {
    let proxy = Proxy::embedded(1).unwrap();
    let (server, _folder) = secure_server(&proxy).await;
    let address = server.address.to_string();
    let link = proxy.open_tls(&address, Traffic::Commands, "localhost").await.unwrap();
    proxy.recognise(&link, serde_json::from_str(r#"{"acquire": {"command": "INCR"}}"#).unwrap());
    let mut client = Client::connect(link.address).await;
    let _fault = proxy.inject(&[link], on(Acquire, ErrorReply)).await.unwrap();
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
    let (server, _folder) = secure_server(&proxy).await;
    let opened = proxy.open_tls(&server.address.to_string(), Traffic::Commands, "127.0.0.1").await;
    assert!(format!("{:#}", opened.unwrap_err()).contains("not valid for name"));
}

/// The environment cannot be changed safely under other tests, so this test runs itself again.
#[tokio::test]
async fn a_private_authority_is_trusted_only_when_ssl_cert_file_names_it() {
    const SERVER: &str = "LOCKSTORM_TEST_TLS_SERVER";
    let open = async |address: &str| {
        Proxy::embedded(1).unwrap().open_tls(address, Traffic::Commands, "localhost").await
    };
    if let Ok(address) = std::env::var(SERVER) {
        open(&address).await.unwrap();
        return;
    }
    let (server, folder) = secure_server(&Proxy::embedded(1).unwrap()).await;
    let address = server.address.to_string();
    assert!(format!("{:#}", open(&address).await.unwrap_err()).contains("SSL_CERT_FILE"));

    let mut again = tokio::process::Command::new(std::env::current_exe().unwrap());
    again.arg("a_private_authority_is_trusted_only_when_ssl_cert_file_names_it");
    again.env(SERVER, address).env("SSL_CERT_FILE", folder.path().join("certificate.pem"));
    let report = String::from_utf8(again.output().await.unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
}
