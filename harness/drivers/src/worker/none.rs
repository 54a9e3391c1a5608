//! The driver `none`: the control, which lets everyone in.

use anyhow::Result;
use lockstorm_model::scenario::DriverName;

use super::{Answer, Lock, Released, Reporter, Request};
use crate::protocol::{Capability, Hello, Setup};

pub struct NoLock;

impl Lock for NoLock {
    type Held = ();

    fn hello(name: DriverName) -> Hello {
        use Capability::{Cancel, LossNotice, Reentry, Watchdog};
        let topologies = ["single", "replicated", "sentinel", "cluster", "quorum"];
        super::hello(name, &[Watchdog, LossNotice, Cancel, Reentry], &topologies, &[])
    }

    async fn connect(_: DriverName, _: &Setup, _: &Reporter) -> Result<Self> {
        Ok(Self)
    }

    async fn acquire(&self, _: &Request<'_>, _: impl Future<Output = ()>) -> Answer<()> {
        Answer::Acquired { held: (), token: None }
    }

    async fn release(&self, _: &Request<'_>, (): ()) -> Released {
        Released::Clean
    }
}
