//! One connection that reads `MONITOR`.
//!
//! It pings on the same connection. The reply queues behind the traffic, so it shows both that the
//! server is there and that the watch keeps up. The ping's own line is a reading of the server's clock.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use lockstorm_model::traffic::LINE_LIMIT_BYTES;
use lockstorm_system::BadInput;
use lockstorm_testbed::external::{Primary, Url};
use memchr::memmem::{self, Finder};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};

use crate::queue::Sender;

const PING: &[u8] = b"*1\r\n$4\r\nPING\r\n";
const PING_PERIOD: Duration = Duration::from_millis(250);
/// By default a server buffers for a monitor without limit, so one that is this far behind must go.
const PATIENCE: Duration = Duration::from_secs(2);
const CONNECT_PATIENCE: Duration = Duration::from_secs(5);
const READ_BYTES: usize = 1 << 16;
/// After a short read, so that a busy server costs few wake-ups.
const READ_PAUSE: Duration = Duration::from_millis(1);
const REPLY_LIMIT_BYTES: u64 = 1024;

pub struct Monitor {
    stream: BufReader<TcpStream>,
    /// How a line from each of its replicas goes on after the database. One means that they swapped roles.
    replicas: Vec<Finder<'static>>,
    /// A line break, then the start of a line whose end has not come.
    text: Vec<u8>,
    unanswered: usize,
    answered: Instant,
}

impl Monitor {
    pub async fn connect(primary: &Primary, url: &Url) -> Result<Self> {
        let address = &primary.address;
        let connected = timeout(CONNECT_PATIENCE, Self::handshake(primary, url)).await;
        connected.with_context(|| format!("{address} does not answer"))?
    }

    async fn handshake(primary: &Primary, url: &Url) -> Result<Self> {
        let address = &primary.address;
        let stream = TcpStream::connect(&primary.dialed).await;
        let stream = stream.with_context(|| format!("cannot connect to {address}"))?;
        stream.set_nodelay(true)?;
        let mut stream = BufReader::new(stream);
        if let Some(password) = &url.password {
            let login = redis::cmd("AUTH").arg(&url.username).arg(password).get_packed_command();
            if refusal(&mut stream, &login).await?.is_some() {
                bail!(BadInput(format!("{address} refuses the user or the password in the URL")));
            }
        }
        match refusal(&mut stream, &redis::cmd("MONITOR").get_packed_command()).await? {
            Some(reply) if reply.starts_with("NOPERM") => bail!(BadInput(format!(
                "{address} refuses MONITOR to this user: {reply}. Give it the rights +monitor +ping"
            ))),
            Some(reply) => bail!(
                "{address} refuses MONITOR: {reply}. Some hosted servers do not have it. \
                 Watch a staging server, or log your holds and use `lockstorm check`"
            ),
            None => {}
        }
        let finder = |replica: &String| Finder::new(&format!(" {replica}] \"")).into_owned();
        let replicas = primary.replicas.iter().map(finder).collect();
        Ok(Self { stream, replicas, text: vec![b'\n'], unanswered: 0, answered: Instant::now() })
    }

    /// Reads until it is told to stop, and then as far as the server has come. An error says why it let go.
    pub async fn read(
        mut self,
        server: usize,
        sender: &Sender,
        mut stop: watch::Receiver<bool>,
    ) -> Result<()> {
        let mut pings = interval(PING_PERIOD);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut is_stopping = false;
        while !is_stopping || self.unanswered > 0 {
            self.text.reserve(READ_BYTES);
            let kept = self.text.len();
            tokio::select! {
                biased;
                _ = pings.tick() => {
                    ensure!(self.answered.elapsed() < PATIENCE, "no reply came for {PATIENCE:?}, so the watch let go");
                    // One at a time, or a trickle of old replies would hide a growing delay.
                    if self.unanswered == 0 {
                        self.ping().await?;
                    }
                }
                _ = stop.changed(), if !is_stopping => {
                    self.ping().await?;
                    is_stopping = true;
                }
                read = self.stream.read_buf(&mut self.text) => {
                    let length = read.context("the connection failed")?;
                    ensure!(length > 0, "the server closed the connection");
                    self.pass_on(kept, server, sender)?;
                    if length < READ_BYTES / 4 {
                        sleep(READ_PAUSE).await;
                    }
                }
            }
        }
        Ok(())
    }

    async fn ping(&mut self) -> Result<()> {
        self.unanswered += 1;
        self.stream.write_all(PING).await.context("the connection failed")
    }

    /// `kept` bytes were there before the latest read, and have no line break but the first.
    fn pass_on(&mut self, kept: usize, server: usize, sender: &Sender) -> Result<()> {
        let Some(end) = memchr::memrchr(b'\n', &self.text[kept..]).map(|end| kept + end) else {
            self.text.truncate(LINE_LIMIT_BYTES);
            return Ok(());
        };
        let lines = &self.text[..=end];
        let is_replica = self.replicas.iter().any(|replica| replica.find(lines).is_some());
        ensure!(!is_replica, "it became a replica");
        // A ping that the user may not send is answered all the same.
        let replies =
            [&b"\n+PONG"[..], b"\n-"].map(|reply| memmem::find_iter(lines, reply).count());
        if replies != [0, 0] {
            self.unanswered = self.unanswered.saturating_sub(replies[0] + replies[1]);
            self.answered = Instant::now();
        }
        ensure!(sender.send_lines(server, &lines[1..]), "the watch fell behind, and let go");
        self.text.drain(..end);
        Ok(())
    }
}

/// The server's words, if it does not take the command.
async fn refusal(stream: &mut BufReader<TcpStream>, command: &[u8]) -> Result<Option<String>> {
    stream.write_all(command).await?;
    let mut reply = Vec::new();
    stream.take(REPLY_LIMIT_BYTES).read_until(b'\n', &mut reply).await?;
    ensure!(!reply.is_empty(), "the server closed the connection");
    let reply = String::from_utf8_lossy(reply.trim_ascii());
    Ok((reply != "+OK").then(|| reply.trim_start_matches('-').into()))
}
