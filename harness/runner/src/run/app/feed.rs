//! Reads `MONITOR` on every private data node, through restarts.
//!
//! It also pings each. The ping's line shows that the script before it is whole, and lets the server's time
//! pass, so that a lease is seen to end.

use std::convert::Infallible;
use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{Stream, StreamExt};
use lockstorm_testbed::{Admin, Testbed};
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

const PING_PERIOD: Duration = Duration::from_millis(20);
/// The least time between pings, however busy the server is.
const PING_REST: Duration = Duration::from_millis(1);
const RECONNECT_PERIOD: Duration = Duration::from_millis(10);
const QUEUED_LINES: usize = 1 << 16;
const LINES_AT_ONCE: usize = 256;

/// A node and its next line. No line means that its connection was lost.
type Message = (usize, Option<String>);

pub struct Feed {
    messages: mpsc::Receiver<Message>,
    _readers: JoinSet<()>,
}

impl Feed {
    pub async fn start(testbed: &Testbed) -> Result<Self> {
        let ((sender, messages), mut readers) = (mpsc::channel(QUEUED_LINES), JoinSet::new());
        for (node, admin) in testbed.admins().enumerate() {
            let lines = admin
                .monitor()
                .await
                .with_context(|| format!("cannot read MONITOR on node {node}"))?;
            let (admin, sender) = (admin.clone(), sender.clone());
            readers.spawn(async move {
                read(node, lines, &admin, &sender).await;
                loop {
                    sleep(RECONNECT_PERIOD).await;
                    if let Ok(lines) = admin.monitor().await {
                        read(node, lines, &admin, &sender).await;
                    }
                }
            });
        }
        Ok(Self { messages, _readers: readers })
    }

    /// At least one message.
    pub async fn next(&mut self) -> Vec<Message> {
        let mut messages = Vec::new();
        if self.messages.recv_many(&mut messages, LINES_AT_ONCE).await == 0 {
            pending::<()>().await;
        }
        messages
    }
}

async fn read(
    node: usize,
    lines: impl Stream<Item = String>,
    admin: &Admin,
    sender: &mpsc::Sender<Message>,
) {
    let (mut lines, traffic) = (pin!(lines), Notify::new());
    let forward = async {
        while let Some(line) = lines.next().await {
            if !line.ends_with(r#""PING""#) {
                traffic.notify_one();
            }
            let _ = sender.send((node, Some(line))).await;
        }
    };
    tokio::select! {
        () = forward => drop(sender.send((node, None)).await),
        never = ping(admin, &traffic) => match never {},
    }
}

async fn ping(admin: &Admin, traffic: &Notify) -> Infallible {
    loop {
        if let Ok(mut connection) = admin.connect().await {
            while redis::cmd("PING").exec_async(&mut connection).await.is_ok() {
                sleep(PING_REST).await;
                let _ = timeout(PING_PERIOD, traffic.notified()).await;
            }
        }
        sleep(RECONNECT_PERIOD).await;
    }
}
