//! The thread on which a client runs, so that nothing its callers do can hold up a renewal.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::{Engine, Handle};
use crate::protocol::Context;
use crate::transport::{self, Settings, Transport};
use crate::{Error, Servers};

/// Connects on a new thread, which ends once the handle is gone and its releases are done.
pub(crate) async fn start(
    servers: Servers,
    settings: Settings,
    events: mpsc::UnboundedReceiver<transport::Event>,
    context: Context,
) -> Result<Handle, Error> {
    let (outcome, connected) = oneshot::channel();
    let run = move || {
        let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => runtime,
            Err(error) => return drop(outcome.send(Err(cannot_start(error)))),
        };
        let (commands, receiver) = mpsc::unbounded_channel();
        let settings = Arc::new(settings);
        let handle = Handle::new(commands, runtime.handle().clone(), &settings);
        runtime.block_on(async {
            match Transport::connect(servers, settings.clone()).await {
                Ok(transport) => {
                    drop(outcome.send(Ok(handle)));
                    Engine::new(transport, &settings, context).run(receiver, events).await;
                }
                Err(error) => drop(outcome.send(Err(error))),
            }
        });
    };
    std::thread::Builder::new().name("lockstorm-lock".into()).spawn(run).map_err(cannot_start)?;
    connected.await.unwrap_or_else(|_| Err(Error::stopped()))
}

fn cannot_start(error: std::io::Error) -> Error {
    Error::Unavailable(format!("the client's thread cannot be started: {error}"))
}
