//! Ctrl-C and its kin, as something that a run can wait for.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

#[derive(Clone)]
pub struct Interrupt(watch::Receiver<bool>);

impl Interrupt {
    /// From here on these signals no longer end the process. Needs a runtime.
    pub fn listen() -> Result<Self> {
        let (raise, raised) = watch::channel(false);
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
            let (mut signals, raise) = (signal(kind)?, raise.clone());
            tokio::spawn(async move {
                while signals.recv().await.is_some() {
                    raise.send_replace(true);
                }
            });
        }
        Ok(Self(raised))
    }

    pub fn is_raised(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn raised(&self) {
        let _ = self.0.clone().wait_for(|raised| *raised).await;
    }
}
