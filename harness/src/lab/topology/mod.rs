//! Starts a variant's private servers, and returns when they are ready for load.

use std::path::Path;

use anyhow::{Result, bail};
use lockstorm_model::scenario::{Topology, Variant};

use super::server::{Port, Server};
use super::site::{Site, Sites};
use super::wiring::Wiring;
use super::{Warden, find_faketime};
use crate::BadInput;
use crate::proxy::Proxy;

#[derive(Default)]
pub struct Deployment {
    pub nodes: Vec<Server>,
    pub sites: Sites,
    pub wiring: Wiring,
}

pub async fn deploy(
    variant: &Variant,
    program: &Path,
    _proxy: &Proxy,
    logs: &Path,
    warden: &Warden,
) -> Result<Deployment> {
    if variant.redis.topology != Topology::Single {
        let name = variant.redis.topology.name();
        bail!(BadInput(format!("this lockstorm has no topology `{name}`")));
    }
    let log = logs.join("node-0.log");
    let node = Server::prepare(program, Port::reserve()?, &variant.redis.config, log, warden)?;
    if let Some(library) = find_faketime(variant)? {
        node.fake_clock(&library)?;
    }
    node.start().await?;
    let upstream = node.address().to_string();
    let site = Site { upstream, tls_name: None, names: Vec::new(), contact: node.contact() };
    let sites = Sites { nodes: vec![site], ..Sites::default() };
    Ok(Deployment { nodes: vec![node], sites, wiring: Wiring::default() })
}
