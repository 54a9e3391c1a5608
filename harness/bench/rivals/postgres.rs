//! Postgres's advisory locks: a private server, and a client with one session and prepared statements.
//!
//! A session's lock is re-contender and its wait blocks it, so clients cannot share one.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use anyhow::{Context, Result, bail};
use lockstorm_drivers::protocol::Setup;
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};

use super::worker::Lock;
use crate::support::eventually;
use crate::support::own_redis::reserve_port;

/// Postgres refuses to run as root, so then it runs as this user and group.
const NOBODY: u32 = 65_534;
const LOCK: &str = "pg_advisory_lock";
const TRY_LOCK: &str = "pg_try_advisory_lock";
const UNLOCK: &str = "pg_advisory_unlock";
const STARTUP: &[u8] = b"\0\x03\0\0user\0bench\0database\0postgres\0\0";

/// It listens only on loopback, and is stopped on drop.
pub struct Server {
    pub port: u16,
    process: Child,
    _folder: TempDir,
    _reserved: TcpSocket,
}

impl Server {
    pub fn start() -> Self {
        let (folder, (reserved, port), programs) =
            (TempDir::new().unwrap(), reserve_port(), programs());
        let user = geteuid().is_root().then_some(NOBODY);
        std::os::unix::fs::chown(&folder, user, user).unwrap();
        let command = |program: &str| {
            let mut command = Command::new(programs.join(program));
            if let Some(user) = user {
                command.uid(user).gid(user);
            }
            command.current_dir(&folder).args(["-D", "data"]);
            command
        };
        let options = ["--username=bench", "--auth=trust", "--no-sync", "--no-locale"];
        let created = command("initdb").args(options).output().unwrap();
        assert!(created.status.success(), "{}", String::from_utf8_lossy(&created.stderr));

        let log = folder.path().join("log");
        let mut postgres = command("postgres");
        postgres.args(["-h", "127.0.0.1", "-p", &port.to_string(), "-k", "", "-N", "600"]);
        let process = postgres.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let mut server = Self { port, process, _folder: folder, _reserved: reserved };
        eventually("Postgres to start", || {
            let log = fs::read_to_string(&log).unwrap();
            assert!(server.process.try_wait().unwrap().is_none(), "Postgres did not start:\n{log}");
            log.contains("ready to accept connections").then_some(())
        });
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.process.try_wait().is_ok_and(|status| status.is_none()) {
            // SIGKILL would leave its shared memory behind.
            let _ = kill_process(Pid::from_child(&self.process), Signal::QUIT);
            let _ = self.process.wait();
        }
    }
}

/// The folder of `initdb`, which Debian keeps off the PATH.
fn programs() -> PathBuf {
    let debian = || {
        let releases = fs::read_dir("/usr/lib/postgresql").ok()?.flatten();
        releases.map(|release| release.path().join("bin/initdb")).filter(|it| it.exists()).max()
    };
    let program = which::which("initdb").ok().or_else(debian).expect("install PostgreSQL");
    program.canonicalize().unwrap().parent().unwrap().into()
}

pub struct Advisory {
    stream: BufReader<TcpStream>,
    unsent: Vec<u8>,
    body: Vec<u8>,
}

impl Lock for Advisory {
    const TOPOLOGIES: &[&str] = &["single"];
    const OPTIONS: &[&str] = &["port"];

    async fn connect(setup: &Setup) -> Result<Vec<Self>> {
        let port = setup.lock.options.get("port").and_then(|port| port.as_u64());
        let port = port.context("set `port`")?.try_into()?;
        futures_util::future::try_join_all((0..setup.clients).map(|_| Self::open(port))).await
    }

    async fn acquire(&mut self, key: u64, may_wait: bool) -> Result<bool> {
        self.call(if may_wait { LOCK } else { TRY_LOCK }, key).await
    }

    async fn release(&mut self, key: u64) -> Result<bool> {
        self.call(UNLOCK, key).await
    }
}

impl Advisory {
    async fn open(port: u16) -> Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port)).await?;
        stream.set_nodelay(true)?;
        let mut session =
            Self { stream: BufReader::new(stream), unsent: Vec::new(), body: Vec::new() };
        session.message(b"", &[STARTUP]);
        session.exchange().await?;
        for function in [LOCK, TRY_LOCK, UNLOCK] {
            let statement = format!("{function}\0SELECT {function}($1::bigint)\0\0\0");
            session.message(b"P", &[statement.as_bytes()]);
        }
        session.message(b"S", &[]);
        session.exchange().await?;
        Ok(session)
    }

    /// Binds one binary parameter to the function's statement, and executes it, in one round trip.
    async fn call(&mut self, function: &str, key: u64) -> Result<bool> {
        let one_binary_bigint = b"\0\x01\0\x01\0\x01\0\0\0\x08";
        let name = function.as_bytes();
        self.message(b"B", &[b"\0", name, b"\0", one_binary_bigint, &key.to_be_bytes(), b"\0\0"]);
        self.message(b"E", &[&[0; 5]]);
        self.message(b"S", &[]);
        self.exchange().await
    }

    fn message(&mut self, kind: &[u8], parts: &[&[u8]]) {
        let length = 4 + parts.iter().map(|part| part.len() as u32).sum::<u32>();
        self.unsent.extend(kind);
        self.unsent.extend(length.to_be_bytes());
        parts.iter().for_each(|part| self.unsent.extend(*part));
    }

    /// Sends, and reads until the server is ready again. Returns whether a row came that is not `false`.
    async fn exchange(&mut self) -> Result<bool> {
        self.stream.write_all(&self.unsent).await?;
        self.unsent.clear();
        let mut is_true = false;
        loop {
            let (kind, length) = (self.stream.read_u8().await?, self.stream.read_u32().await?);
            self.body.resize(length as usize - 4, 0);
            self.stream.read_exact(&mut self.body).await?;
            match kind {
                b'D' => is_true = !self.body.ends_with(b"f"),
                b'E' => bail!("{}", String::from_utf8_lossy(&self.body).replace('\0', " ")),
                b'Z' => return Ok(is_true),
                _ => {}
            }
        }
    }
}
