//! The thread that carries the traffic, so that nothing else the harness does can delay it.

use std::io;
use std::thread::JoinHandle;

use lockstorm_system::{clock, descriptors};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

/// Dropping it ends every task on it, and waits for that.
pub struct Thread {
    pub runtime: Handle,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Thread {
    pub fn start() -> io::Result<Self> {
        // Its tasks sleep on `clock`. tokio's timer would be looked at around every chunk.
        let runtime = Builder::new_current_thread().enable_io().build()?;
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("proxy".into()).spawn(move || {
            runtime.block_on(async {
                let _ = clock::prepare().inspect_err(|error| descriptors::note(error));
                let _ = stopped.await;
            });
            // A plain drop would wait for a name lookup that hangs.
            runtime.shutdown_background();
        })?;
        Ok(Self { runtime: handle, running: Some((stop, thread)) })
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
