//! A remote-write receiver over HTTP. Its credentials go into a header, and into no message.

use std::fmt;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use lockstorm_system::BadInput;
use percent_encoding::percent_decode_str;
use tokio_rustls::rustls::crypto::ring;
use ureq::Agent;
use ureq::http::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use url::{Position, Url};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const PROMETHEUS_PATH: &str = "/api/v1/write";

pub struct Receiver {
    agent: Agent,
    /// Without the user and the password.
    url: Url,
    headers: HeaderMap,
}

pub struct Failure {
    pub reason: String,
    /// Whether the same request may succeed later.
    pub may_pass: bool,
    /// How long the receiver asked to be left alone.
    pub retry_after: Option<Duration>,
}

impl Receiver {
    pub fn new(text: &str, header_lines: &[String]) -> Result<Self> {
        let mut url = parse(text).map_err(|reason| {
            BadInput::error(format!(
                "--remote-write: {reason}. Give a URL such as http://localhost:9090{PROMETHEUS_PATH}"
            ))
        })?;
        let mut headers = parse_headers(header_lines)
            .map_err(|reason| BadInput::error(format!("--remote-write-header: {reason}")))?;
        if !url.username().is_empty() || url.password().is_some() {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let pair: Vec<u8> = percent_decode_str(&pair).collect();
            let basic = format!("Basic {}", BASE64_STANDARD.encode(pair)).try_into()?;
            if headers.insert(AUTHORIZATION, basic).is_some() {
                return Err(BadInput::error(
                    "--remote-write: give a password in the URL or an Authorization header, not both",
                ));
            }
        }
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
        Ok(Self { agent: agent.build().into(), url, headers })
    }

    pub fn send(&self, batch: &[u8]) -> Result<(), Failure> {
        let mut request = self
            .agent
            .post(self.url.as_str())
            .content_type("application/x-protobuf")
            .header("Content-Encoding", "snappy")
            .header("X-Prometheus-Remote-Write-Version", "0.1.0");
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let response = request.send(batch).map_err(|error| Failure {
            reason: unreachable_because(&error),
            may_pass: true,
            retry_after: None,
        })?;
        // The body is not shown, because it may quote the request.
        let status = response.status();
        let advice = match status.as_u16() {
            200..=299 => return Ok(()),
            300..=399 => "Give the URL that it redirects to.",
            401 | 403 => "Check the password in the URL, or --remote-write-header.",
            404 | 405 => "Check the path. Prometheus needs --web.enable-remote-write-receiver.",
            _ => "Its log says why.",
        };
        Err(Failure {
            reason: format!("it answered {status}. {advice}"),
            may_pass: status.is_server_error() || status.as_u16() == 429,
            retry_after: response.headers().get(RETRY_AFTER).and_then(retry_after),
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

/// No message quotes a line, as it may hold a token.
fn parse_headers(lines: &[String]) -> Result<HeaderMap, &'static str> {
    let header = |line: &String| {
        let (name, value) = line.split_once(':').ok_or("write it as \"Name: value\"")?;
        let name = HeaderName::try_from(name.trim()).map_err(|_| "that is not a header's name")?;
        let value = HeaderValue::try_from(value.trim());
        Ok((name, value.map_err(|_| "its value has a control character")?))
    };
    lines.iter().filter(|line| !line.trim().is_empty()).map(header).collect()
}

/// The header is a number of seconds or a date.
fn retry_after(header: &HeaderValue) -> Option<Duration> {
    let text = header.to_str().ok()?;
    let until = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    text.parse().ok().map(Duration::from_secs).or_else(until)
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
