//! A remote-write receiver over HTTP. Its credentials go into a header, and into no message.

use std::fmt;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use lockstorm_system::BadInput;
use percent_encoding::percent_decode_str;
use tokio_rustls::rustls::crypto::ring;
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use url::{Position, Url};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const PROMETHEUS_PATH: &str = "/api/v1/write";

pub struct Receiver {
    agent: Agent,
    /// Without the user and the password.
    url: Url,
    authorization: Option<String>,
}

pub struct Failure {
    pub reason: String,
    /// Whether the same request may succeed later.
    pub may_pass: bool,
}

impl Receiver {
    pub fn new(text: &str) -> Result<Self> {
        let mut url = parse(text).map_err(|reason| {
            BadInput::error(format!(
                "--remote-write: {reason}. Give a URL such as http://localhost:9090{PROMETHEUS_PATH}"
            ))
        })?;
        let authorization = (!url.username().is_empty() || url.password().is_some()).then(|| {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let pair: Vec<u8> = percent_decode_str(&pair).collect();
            format!("Basic {}", BASE64_STANDARD.encode(pair))
        });
        url.set_username("").and(url.set_password(None)).expect("an HTTP URL has a host");
        if url.path() == "/" {
            url.set_path(PROMETHEUS_PATH);
        }
        let agent = Agent::config_builder()
            .timeout_global(Some(REQUEST_TIMEOUT))
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent(concat!("lockstorm/", env!("CARGO_PKG_VERSION")))
            .tls_config(system_trust());
        Ok(Self { agent: agent.build().into(), url, authorization })
    }

    pub fn send(&self, batch: &[u8]) -> Result<(), Failure> {
        let mut request = self
            .agent
            .post(self.url.as_str())
            .content_type("application/x-protobuf")
            .header("Content-Encoding", "snappy")
            .header("X-Prometheus-Remote-Write-Version", "0.1.0");
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization);
        }
        let response = request
            .send(batch)
            .map_err(|error| Failure { reason: unreachable_because(&error), may_pass: true })?;
        // The body is not shown, because it may quote the request.
        let status = response.status();
        let advice = match status.as_u16() {
            200..=299 => return Ok(()),
            300..=399 => "Give the URL that it redirects to.",
            401 | 403 => "Check the user and password in the URL.",
            404 | 405 => "Check the path. Prometheus needs --web.enable-remote-write-receiver.",
            _ => "Its log says why.",
        };
        Err(Failure {
            reason: format!("it answered {status}. {advice}"),
            may_pass: status.is_server_error() || status.as_u16() == 429,
        })
    }
}

/// Leaves out the query, which may hold a token.
impl fmt::Display for Receiver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.url[..Position::AfterPath])
    }
}

fn parse(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|error| error.to_string())?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err("it must start with http:// or https://".into());
    }
    // Such a password ends the host early, and its parts would be shown as a port and a path.
    if url[Position::BeforePath..].contains('@') {
        return Err("percent-encode any /, ? or # in the password, and any @ after the host".into());
    }
    Ok(url)
}

fn unreachable_because(error: &ureq::Error) -> String {
    match error {
        ureq::Error::Io(error) if error.kind() == ErrorKind::ConnectionRefused => {
            format!("{error}. Check that it is running.")
        }
        ureq::Error::Io(error) => error.to_string(),
        // These quote the URL.
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => "its URL is not valid".into(),
        other => other.to_string(),
    }
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is far lighter to build")]
fn system_trust() -> TlsConfig {
    let authorities = rustls_native_certs::load_native_certs().certs;
    let authorities = authorities.iter().map(|der| Certificate::from_der(der).to_owned());
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(ring::default_provider()))
        .root_certs(RootCerts::from(authorities))
        .build()
}
