//! A private Redis server with a link to it, and a client that shows the bytes as they are.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use lockstorm_model::scenario::{CommandAction, Direction, FaultKind, Operation};
use lockstorm_test_redis::Server;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::frame::Framer;
use crate::{Injection, Link, Proxy, Traffic};

/// How long something that must happen may take, on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(20);
/// How long something that must not happen is watched for.
pub const QUIET: Duration = Duration::from_millis(150);
pub const HOUR: Duration = Duration::from_secs(3600);

pub fn latency(delay: Duration, direction: Direction) -> FaultKind {
    FaultKind::Latency { delay, jitter: Duration::ZERO, direction }
}

pub fn partition(direction: Direction) -> FaultKind {
    FaultKind::Partition { direction }
}

pub fn on(operation: Operation, action: CommandAction) -> FaultKind {
    let (op, count) = (operation, 1);
    match action {
        CommandAction::DropReply { close } => FaultKind::DropReply { op, count, close },
        CommandAction::DelayReply(delay) => FaultKind::DelayReply { op, count, delay },
        CommandAction::DelayRequest(delay) => FaultKind::DelayRequest { op, count, delay },
        CommandAction::ErrorReply(error) => FaultKind::ErrorReply { op, count, error },
    }
}

/// Encodes words that are separated by spaces as one command.
pub fn encode(command: &str) -> Vec<u8> {
    let mut packed = redis::Cmd::new();
    packed.arg(command.split(' ').collect::<Vec<_>>());
    packed.get_packed_command()
}

pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(PATIENCE, poll).await.unwrap_or_else(|_| panic!("never happened: {what}"));
}

pub struct Fixture {
    pub proxy: Proxy,
    pub link: Link,
    pub redis: Server,
    /// Connected straight to the server, to see a fault from that side.
    pub direct: Client,
}

impl Fixture {
    pub async fn new(proxy: Proxy) -> Self {
        let redis = Server::redis("redis-server", "", &[]);
        let link = proxy.open(&redis.address().to_string(), Traffic::Commands).await.unwrap();
        Self { direct: Client::connect(redis.address()).await, proxy, link, redis }
    }

    pub async fn embedded() -> Self {
        Self::new(Proxy::embedded(1).unwrap()).await
    }

    pub async fn another_link(&self, traffic: Traffic) -> Link {
        self.proxy.open(&self.redis.address().to_string(), traffic).await.unwrap()
    }

    /// A client whose connection is established all the way to the server.
    pub async fn client(&self) -> Client {
        let mut client = Client::connect(self.link.address).await;
        assert_eq!(client.call("PING").await, "+PONG");
        client
    }

    pub async fn inject(&self, kind: FaultKind) -> Injection {
        self.proxy.inject(std::slice::from_ref(&self.link), kind).await.unwrap()
    }

    pub async fn heal(&self, injection: Injection) -> u64 {
        self.proxy.heal(injection).await.unwrap()
    }

    pub async fn server_has(&mut self, key: &str) -> bool {
        self.direct.call(&format!("EXISTS {key}")).await == ":1"
    }

    pub async fn until_server_has(&mut self, key: &str) {
        eventually("the server has the key", async || self.server_has(key).await).await;
    }

    /// How many connections the server has, besides the direct one.
    pub async fn server_connections(&mut self) -> usize {
        self.direct.call("CLIENT LIST").await.matches(" addr=").count() - 1
    }

    pub async fn until_server_connections(&mut self, count: usize) {
        let reached = async || self.server_connections().await == count;
        eventually("the server's connections reach the count", reached).await;
    }
}

pub struct Client {
    pub stream: TcpStream,
    framer: Framer,
    frames: VecDeque<String>,
}

impl Client {
    pub async fn connect(address: SocketAddr) -> Self {
        Self::try_connect(address).await.unwrap()
    }

    pub async fn try_connect(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, framer: Framer::default(), frames: VecDeque::new() })
    }

    /// Sends commands that are separated by `; ` in one write.
    pub async fn send(&mut self, commands: &str) {
        let bytes: Vec<u8> = commands.split("; ").flat_map(encode).collect();
        self.stream.write_all(&bytes).await.unwrap();
    }

    pub async fn call(&mut self, command: &str) -> String {
        self.send(command).await;
        self.reply().await
    }

    /// The next frame, with spaces for line ends.
    pub async fn reply(&mut self) -> String {
        self.next().await.expect("the connection ended")
    }

    pub async fn replies(&mut self, count: usize) -> Vec<String> {
        let mut replies = Vec::new();
        for _ in 0..count {
            replies.push(self.reply().await);
        }
        replies
    }

    /// The next frame, or how the connection ended: a close reads as `UnexpectedEof`.
    pub async fn next(&mut self) -> Result<String, io::ErrorKind> {
        timeout(PATIENCE, self.read_frame()).await.expect("nothing came")
    }

    /// Whether no frame and no close comes for a while.
    pub async fn hears_nothing(&mut self) -> bool {
        timeout(QUIET, self.read_frame()).await.is_err()
    }

    async fn read_frame(&mut self) -> Result<String, io::ErrorKind> {
        while self.frames.is_empty() {
            let mut chunk = Vec::with_capacity(1 << 16);
            if self.stream.read_buf(&mut chunk).await.map_err(|error| error.kind())? == 0 {
                return Err(io::ErrorKind::UnexpectedEof);
            }
            self.framer.feed(&chunk, |piece| {
                let text = String::from_utf8_lossy(piece.bytes());
                self.frames.push_back(text.trim_end().replace("\r\n", " "));
            });
        }
        Ok(self.frames.pop_front().unwrap())
    }
}
