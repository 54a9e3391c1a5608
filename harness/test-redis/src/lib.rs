//! Real servers for tests, each on a loopback port of its own, and killed when it is dropped.
//!
//! The lock's tests use this too, so it depends on no other crate of the workspace.

use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use tempfile::TempDir;
use tokio::net::TcpSocket;

/// How long a server may take to start on a busy machine.
const START_TIMEOUT: Duration = Duration::from_secs(20);

/// A loopback port, and the socket that keeps it. The socket never listens, so a server that asks to
/// reuse the address can take the port, while the system gives it to nobody else.
pub fn reserve_port() -> (TcpSocket, u16) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}

pub struct Server {
    command: Command,
    /// Nothing once it is killed, since its id may then be given to another process.
    process: Option<Child>,
    is_ready: fn(&Self) -> bool,
    folder: TempDir,
    /// Kept while the server is down too, so that it can start again on the same port.
    reserved: TcpSocket,
}

impl Server {
    /// Starts `program` as Redis, or as a Sentinel if `arguments` has `--sentinel`. `config` is in
    /// the form of redis.conf. It saves nothing unless that says so.
    pub fn redis(program: &str, config: &str, arguments: &[&str]) -> Self {
        Self::redis_on(reserve_port().0, program, config, arguments)
    }

    /// [`redis`](Self::redis), for a caller that needs the port's number beforehand.
    pub fn redis_on(reserved: TcpSocket, program: &str, config: &str, arguments: &[&str]) -> Self {
        let (port, folder) = (reserved.local_addr().unwrap().port(), TempDir::new().unwrap());
        let config = format!("bind 127.0.0.1\nport {port}\nsave \"\"\n{config}\n");
        fs::write(folder.path().join("redis.conf"), config).unwrap();
        let mut command = Command::new(program);
        command.arg("redis.conf").args(arguments);
        // Redis listens before it has loaded its data, and a PING may need TLS or a password.
        let is_ready = |server: &Self| {
            let log = server.log();
            log.contains("Ready to accept") || log.contains("Sentinel ID is")
        };
        Self::start(command, is_ready, folder, reserved)
            .unwrap_or_else(|error| panic!("{program} must be on PATH: {error}"))
    }

    /// Starts a server that is not Redis, and waits until it listens on the port. The error says
    /// why the program could not be run.
    pub fn other(reserved: TcpSocket, command: Command) -> io::Result<Self> {
        let is_ready = |server: &Self| TcpStream::connect(server.address()).is_ok();
        Self::start(command, is_ready, TempDir::new().unwrap(), reserved)
    }

    fn start(
        mut command: Command,
        is_ready: fn(&Self) -> bool,
        folder: TempDir,
        reserved: TcpSocket,
    ) -> io::Result<Self> {
        let process = Some(spawn(&mut command, &folder)?);
        let mut server = Self { command, process, is_ready, folder, reserved };
        server.wait_until_ready();
        Ok(server)
    }

    pub fn address(&self) -> SocketAddr {
        self.reserved.local_addr().unwrap()
    }

    /// Returns once the process has gone. It does nothing to one that already has.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.id(), signal).unwrap();
    }

    fn id(&self) -> Pid {
        Pid::from_child(self.process.as_ref().expect("the server was killed"))
    }

    /// Kills it, and starts it again on the same port with whatever its config kept.
    pub fn restart(&mut self) {
        self.kill();
        self.process = Some(spawn(&mut self.command, &self.folder).unwrap());
        self.wait_until_ready();
    }

    fn wait_until_ready(&mut self) {
        let began = Instant::now();
        while !(self.is_ready)(self) {
            let is_running =
                self.process.as_mut().is_some_and(|one| one.try_wait().unwrap().is_none());
            let may_start = is_running && began.elapsed() < START_TIMEOUT;
            assert!(may_start, "{:?} did not start:\n{}", self.command, self.log());
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join("log")).unwrap()).into_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// It empties the log, so that an earlier process's readiness is not taken for this one's.
fn spawn(command: &mut Command, folder: &TempDir) -> io::Result<Child> {
    let log = File::create(folder.path().join("log"))?;
    command.current_dir(folder).stdin(Stdio::null()).stderr(log.try_clone()?).stdout(log).spawn()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_restarts_on_its_port_and_is_gone_once_dropped_even_if_stopped() {
        let mut server = Server::redis("redis-server", "", &[]);
        let address = server.address();
        server.kill();
        assert!(TcpStream::connect(address).is_err());
        server.restart();
        assert!(TcpStream::connect(address).is_ok());

        let id = server.id();
        server.signal(Signal::STOP);
        drop(server);
        assert!(rustix::process::test_kill_process(id).is_err());
    }

    #[test]
    #[should_panic(expected = "no-such-setting")]
    fn a_server_that_does_not_start_shows_its_log() {
        Server::redis("redis-server", "no-such-setting yes", &[]);
    }
}
