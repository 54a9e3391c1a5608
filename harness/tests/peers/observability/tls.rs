//! Remote write over HTTPS, to a Prometheus behind a TLS terminator.

use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::prometheus::Stack;
use crate::support::Finished;
use crate::support::metrics::judged;

/// Returns its URL, and its self-signed certificate as PEM.
fn terminate_tls(upstream: String) -> (String, String) {
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
    #[allow(deprecated, reason = "it is the provider that the harness builds with")]
    let config = ServerConfig::builder_with_provider(Arc::new(crypto::ring::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![own.cert.der().clone()], key.into()).unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let socket = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("https://{}", socket.local_addr().unwrap());
    let serve = async move {
        while let Ok((client, _)) = socket.accept().await {
            let Ok(mut client) = acceptor.accept(client).await else { continue };
            let mut server = TcpStream::connect(&upstream).await.unwrap();
            let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
        }
    };
    std::thread::spawn(move || runtime.block_on(serve));
    (url, own.cert.pem())
}

#[test]
fn metrics_go_only_to_a_receiver_whose_certificate_is_trusted() {
    let stack = Stack::with_prometheus();
    let (url, certificate) = terminate_tls(stack.moved("127.0.0.1:9090"));
    stack.sandbox.write("scenario.toml", "duration = '100ms'");
    stack.sandbox.write("authority.pem", certificate);
    let mut run =
        stack.sandbox.command(&["run", "scenario.toml", "--json", "--remote-write", &url]);

    Finished::from(run.output().unwrap()).exits(0).says("certificate").says("did not reach");
    assert!(stack.query("lockstorm_verdict").is_empty());

    let trusting = run.env("SSL_CERT_FILE", "authority.pem").output().unwrap();
    stack.first_and_last()[1].assert_equal_to(&judged(&trusting.into()));
}
