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
        // `nohup` ignores the hang-up so that a run outlives its terminal, and a handler would undo that.
        let hangup = Some(SignalKind::hangup()).filter(|&kind| !is_ignored(kind));
        for kind in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup) {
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

fn is_ignored(kind: SignalKind) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (kind.as_raw_value() - 1)) != 0)
}
