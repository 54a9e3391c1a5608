//! Takes the place of the Toxiproxy back end in a build without the `toxiproxy` feature.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use lockstorm_model::scenario::FaultKind;

use super::effect::Effect;
use super::{INSTALL_TOXIPROXY_FEATURE, Link};

fn absent() -> Error {
    anyhow!(
        "this build has no Toxiproxy support. Install one that has: {INSTALL_TOXIPROXY_FEATURE}"
    )
}

/// Has no values, so only `connect` can be called.
pub enum Toxiproxy {}

impl Toxiproxy {
    pub async fn connect(_address: &str, _run_id: &str) -> Result<Self> {
        Err(absent())
    }

    pub async fn open(&self, _id: usize, _upstream: &str) -> Result<SocketAddr> {
        match *self {}
    }

    pub fn supports(&self, _kind: FaultKind) -> Result<(), String> {
        match *self {}
    }

    pub async fn apply(&self, _link: &Link, _effect: &Arc<Effect>) -> Result<()> {
        match *self {}
    }

    pub async fn lift(&self, _link: &Link, _effect: &Arc<Effect>) -> Result<()> {
        match *self {}
    }

    pub async fn close(self) -> Result<()> {
        match self {}
    }
}

/// Deletes a run's proxies from Toxiproxy, in a build that has the `toxiproxy` feature.
pub fn remove_from_toxiproxy(_address: &str, _run_id: &str) -> Result<()> {
    Err(absent())
}
