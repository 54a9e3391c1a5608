//! A private Redis server: its own loopback port, folder and config, kept across a restart.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use lockstorm_system::BadInput;
use lockstorm_system::tool::Tool;
use redis::{IntoConnectionInfo, RedisConnectionInfo, RedisResult};
use rustix::process::Signal;

use super::admin::{Admin, Connection, Hidden};
use super::fake_clock::FakeClock;
use super::folder::Folder;
use super::log::append_to;
use super::port::{INTERNAL_HOST, PUBLIC_HOST, Port};
use super::process::Process;
use super::reaper::Reaper;

const START_PATIENCE: Duration = Duration::from_secs(30);
const START_POLL: Duration = Duration::from_millis(2);
/// How long a kill may be put off for a last question.
const KILL_PATIENCE: Duration = Duration::from_millis(250);

/// The harness logs in as this, so that a fault on the default user's connections spares its own.
const ADMIN_USER: &str = "lockstorm";

pub const SERVER: Tool = Tool::new("redis-server").at_least("7.0").saying(" v=");
pub const INSTALL_SERVER: &str =
    "sudo apt-get install redis-server                  # Debian 12, Ubuntu 24.04
    sudo dnf install valkey                            # Fedora
    micromamba install -c conda-forge redis-server     # any Linux, without root";

/// Finds the server program: the one that was asked for, or else one on PATH.
pub fn find_program(asked_for: Option<&Path>) -> Result<PathBuf> {
    if let Some(program) = asked_for {
        return which::which(program)
            .with_context(|| format!("cannot run `{}`", program.display()));
    }
    which::which(SERVER.program).or_else(|_| which::which("valkey-server")).map_err(|_| {
        anyhow!(
            "there is no redis-server or valkey-server on PATH. Install one, or pass --redis-server BIN:\n    \
             {INSTALL_SERVER}"
        )
    })
}

pub struct Server {
    // The process goes before its folder.
    process: RefCell<Option<Rc<Process>>>,
    pub(super) folder: Folder,
    port: Port,
    program: PathBuf,
    pub(super) log: PathBuf,
    reaper: Reaper,
    /// The CPU time of its current process that has been reported.
    reported_cpu_ns: Cell<u64>,
    is_paused: Cell<bool>,
    pub(super) was_seen_full: Cell<bool>,
    pub(super) is_sentinel: bool,
    pub(super) hidden: Hidden,
    pub clock: OnceCell<FakeClock>,
}

impl Server {
    /// Writes its config. `directives` come last, so they beat the defaults.
    pub fn prepare(
        program: &Path,
        port: Port,
        folder: Folder,
        directives: &BTreeMap<String, String>,
        log: PathBuf,
        reaper: &Reaper,
    ) -> Result<Self> {
        let mut config = format!(
            "bind {PUBLIC_HOST} {INTERNAL_HOST}\nport {}\nsave \"\"\n",
            port.address().port()
        );
        // Protected mode counts a connection that was reset before it was accepted as one turned away.
        config += &format!("protected-mode no\nuser {ADMIN_USER} on nopass ~* &* +@all\n");
        for (name, value) in directives {
            config += &format!("{name} {}\n", if value.is_empty() { "\"\"" } else { value });
        }
        std::fs::write(folder.path().join("redis.conf"), config)?;
        Ok(Self {
            process: RefCell::new(None),
            folder,
            port,
            program: program.into(),
            log,
            reaper: reaper.clone(),
            reported_cpu_ns: Cell::new(0),
            is_paused: Cell::new(false),
            was_seen_full: Cell::new(false),
            is_sentinel: false,
            hidden: Hidden::default(),
            clock: OnceCell::new(),
        })
    }

    /// From its next start on, it runs on a clock that a fault can step.
    pub fn fake_clock(&self, library: &Path) -> Result<()> {
        let _ = self.clock.set(FakeClock::new(library, self.folder.path())?);
        Ok(())
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn is_up(&self) -> bool {
        self.process().is_some_and(|process| process.ending().is_none())
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused.get()
    }

    pub fn is_awake(&self) -> bool {
        self.is_up() && !self.is_paused.get()
    }

    /// Starts it, or starts it again, and returns once it answers.
    pub async fn start(&self) -> Result<()> {
        let mut command = Command::new(&self.program);
        command
            .arg("redis.conf")
            .args(self.is_sentinel.then_some("--sentinel"))
            .current_dir(self.folder.path());
        command.stdin(Stdio::null()).stdout(append_to(&self.log)?);
        self.clock.get().inspect(|clock| clock.preload(&mut command));
        let process = Rc::new(Process::spawn(command, &self.log, &self.reaper)?);
        self.process.replace(Some(Rc::clone(&process)));
        self.reported_cpu_ns.set(0);
        self.is_paused.set(false);

        let answered = tokio::time::timeout(START_PATIENCE, async {
            while self.admin().ping().await.is_err() {
                if let Some(ending) = process.ending() {
                    return Err(ending);
                }
                tokio::time::sleep(START_POLL).await;
            }
            Ok(())
        });
        let Err(ending) = answered.await.unwrap_or_else(|_| Err("never answered".into())) else {
            return self.clock.get().map_or(Ok(()), |clock| clock.confirm(process.id()));
        };
        let tail = process.log_tail();
        if tail.contains("No such command in rename-command") {
            bail!(BadInput(format!(
                "`redis.without` names a command that the server does not have.{tail}"
            )));
        } else if tail.contains("FATAL CONFIG FILE ERROR") {
            bail!(BadInput(format!("The server refuses `redis.config`.{tail}")));
        }
        bail!("{} {ending}.{tail}", self.program.display())
    }

    /// Returns whether there was a process to kill.
    pub async fn kill(&self) -> bool {
        self.was_full(KILL_PATIENCE).await;
        let Some(process) = self.process.take() else { return false };
        process.signal(Signal::KILL);
        process.ended(START_PATIENCE).await;
        true
    }

    /// Returns whether there was a process to signal.
    pub fn signal(&self, signal: Signal) -> bool {
        self.is_paused.set(signal == Signal::STOP);
        self.process().inspect(|process| process.signal(signal)).is_some()
    }

    /// How it died, if it did so without being killed.
    pub fn death(&self) -> Option<String> {
        let process = self.process()?;
        Some(format!("{}.{}", process.ending()?, process.log_tail()))
    }

    /// A connection of the harness's own, which no fault touches and no figure counts.
    pub async fn connect(&self) -> RedisResult<Connection> {
        self.admin().connect().await
    }

    pub(super) fn admin(&self) -> Admin {
        let address = (self.address().ip().to_string(), self.address().port());
        let login = RedisConnectionInfo::default().set_username(ADMIN_USER).set_password("none");
        let info = address.into_connection_info().expect("a host and a port need no parsing");
        Admin { info: info.set_redis_settings(login), hidden: self.hidden.clone() }
    }

    /// The CPU time that its main thread has used since the last call.
    pub fn take_cpu_ns(&self) -> Option<u64> {
        let statistics =
            std::fs::read_to_string(format!("/proc/{}/schedstat", self.process()?.id())).ok()?;
        let total: u64 = statistics.split(' ').next()?.parse().ok()?;
        Some(total.saturating_sub(self.reported_cpu_ns.replace(total)))
    }

    fn process(&self) -> Option<Rc<Process>> {
        self.process.borrow().clone()
    }
}
