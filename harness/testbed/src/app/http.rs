//! One HTTP request to an instance, on a connection of its own.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::Result;
use http_body_util::BodyExt;
use hyper::header::{CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HOST, HeaderValue};
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use lockstorm_system::descriptors;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::de::IgnoredAny;
use tokio::net::TcpStream;

const NOT_IN_PATH: &AsciiSet = &CONTROLS.add(b'"').add(b'<').add(b'>').add(b'`').add(b'}');

/// A server that listens on `localhost` may have taken either address for it.
pub async fn connect(port: u16) -> io::Result<TcpStream> {
    let addresses: [SocketAddr; 2] =
        [(Ipv6Addr::LOCALHOST, port).into(), (Ipv4Addr::LOCALHOST, port).into()];
    TcpStream::connect(&addresses[..]).await.inspect_err(|error| descriptors::note(error))
}

pub fn request(
    method: &str,
    path: &str,
    headers: &[(&str, String)],
    body: String,
    port: u16,
) -> Result<Request<String>> {
    let path = utf8_percent_encode(path, NOT_IN_PATH).to_string();
    let builder = Request::builder().method(method).uri(path);
    let mut request = headers
        .iter()
        .fold(builder, |builder, (name, value)| builder.header(*name, value))
        .body(body)?;
    let is_json = serde_json::from_str::<IgnoredAny>(request.body()).is_ok();
    // Some servers refuse a POST that does not say that it has no body.
    let is_bare = request.body().is_empty() && request.method() != Method::GET;
    let defaults = [
        (HOST, Some(format!("localhost:{port}"))),
        (CONNECTION, Some("close".into())),
        (CONTENT_TYPE, is_json.then(|| "application/json".into())),
        (CONTENT_LENGTH, is_bare.then(|| "0".into())),
    ];
    for (name, value) in defaults.into_iter().filter_map(|(name, value)| Some((name, value?))) {
        request.headers_mut().entry(name).or_insert(HeaderValue::try_from(value)?);
    }
    Ok(request)
}

/// Returns the status, once the whole response has come.
pub async fn send(request: Request<String>, port: u16) -> Result<u16> {
    let stream = connect(port).await?;
    stream.set_nodelay(true)?;
    let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
        .title_case_headers(true)
        .handshake(TokioIo::new(stream))
        .await?;
    let exchange = async move {
        let mut response = sender.send_request(request).await?;
        while let Some(Ok(_)) = response.frame().await {}
        Ok(response.status().as_u16())
    };
    tokio::join!(exchange, connection).0
}
