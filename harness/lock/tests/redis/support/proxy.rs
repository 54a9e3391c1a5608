//! A link to a server that can go silent, or spoil one operation.

use std::sync::{Arc, Mutex};

use lockstorm_lock::Locks;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::Server;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The command runs, and the connection closes in place of its reply.
    CloseAfter,
    /// The command runs, and its connection never delivers another reply.
    SilenceAfter,
    /// Like `CloseAfter`, and the link is cut from when the command is passed on.
    CutAfter,
    /// The command is kept until [`Proxy::heal`], and its connection is closed meanwhile.
    Detain,
    /// This message to the client is left out. The connection goes on.
    Swallow,
}

#[derive(Default)]
struct State {
    server: Mutex<String>,
    armed: Mutex<Option<(String, Fault)>>,
    requests: Mutex<String>,
    /// Whether all traffic is held.
    cut: watch::Sender<bool>,
    healed: watch::Sender<bool>,
    detained_ran: watch::Sender<bool>,
}

pub struct Proxy {
    pub port: u16,
    state: Arc<State>,
}

impl Proxy {
    pub async fn to(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        proxy.move_to(server);
        let state = proxy.state.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, state.clone()));
            }
        });
        proxy
    }

    /// New connections go to `server`, and open ones stay where they are, as when a host name moves.
    pub fn move_to(&self, server: &Server) {
        *self.state.server.lock().unwrap() = server.address();
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub async fn client(&self, server: &Server) -> Locks {
        server.builder().address_map([(server.address(), self.address())]).connect().await.unwrap()
    }

    /// Spoils the next command that has `word` as an argument, or the next message that contains it.
    pub fn arm(&self, word: &str, fault: Fault) {
        let pattern = if fault == Fault::Swallow { word.to_owned() } else { argument(word) };
        *self.state.armed.lock().unwrap() = Some((pattern, fault));
    }

    pub fn has_fired(&self) -> bool {
        self.state.armed.lock().unwrap().is_none()
    }

    pub fn cut(&self) {
        self.state.cut.send_replace(true);
    }

    pub fn heal(&self) {
        self.state.cut.send_replace(false);
        self.state.healed.send_replace(true);
    }

    pub async fn until_detained_ran(&self) {
        self.state.detained_ran.subscribe().wait_for(|ran| *ran).await.unwrap();
    }

    /// How often clients have sent `word` as an argument.
    pub fn count(&self, word: &str) -> usize {
        self.state.requests.lock().unwrap().matches(&argument(word)).count()
    }

    /// How many keys each script call has named.
    pub fn key_counts_of_scripts(&self) -> Vec<usize> {
        let requests = self.state.requests.lock().unwrap();
        let words: Vec<_> = requests.split("\r\n").collect();
        // Each word comes after its length.
        let calls = words.windows(5).filter(|call| matches!(call[0], "EVAL" | "EVALSHA"));
        calls.map(|call| call[4].parse().unwrap()).collect()
    }
}

fn argument(word: &str) -> String {
    format!("\r\n{word}\r\n")
}

impl State {
    fn fault_for(&self, bytes: &[u8], is_request: bool) -> Option<Fault> {
        let text = String::from_utf8_lossy(bytes);
        let applies = |(pattern, fault): &mut (String, Fault)| {
            (*fault != Fault::Swallow) == is_request && text.contains(&**pattern)
        };
        self.armed.lock().unwrap().take_if(applies).map(|(_, fault)| fault)
    }
}

async fn relay(mut client: TcpStream, state: Arc<State>) -> std::io::Result<()> {
    let address = state.server.lock().unwrap().clone();
    let mut server = TcpStream::connect(address).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut request, mut reply) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let mut fault = None;
    loop {
        let (is_request, length) = tokio::select! {
            length = client.read(&mut request) => (true, length?),
            length = server.read(&mut reply) => (false, length?),
        };
        state.cut.subscribe().wait_for(|cut| !cut).await.unwrap();
        if length == 0 {
            return Ok(());
        }
        if is_request {
            let bytes = &request[..length];
            state.requests.lock().unwrap().push_str(&String::from_utf8_lossy(bytes));
            fault = fault.or_else(|| state.fault_for(bytes, true));
            if fault == Some(Fault::Detain) {
                drop(client);
                state.healed.subscribe().wait_for(|healed| *healed).await.unwrap();
                server.write_all(bytes).await?;
                server.read_u8().await?;
                state.detained_ran.send_replace(true);
                return Ok(());
            }
            if fault == Some(Fault::CutAfter) {
                state.cut.send_replace(true);
                fault = Some(Fault::CloseAfter);
            }
            server.write_all(bytes).await?;
        } else if fault == Some(Fault::CloseAfter) {
            return Ok(());
        } else if fault.is_none() && state.fault_for(&reply[..length], false).is_none() {
            client.write_all(&reply[..length]).await?;
        }
    }
}
