//! One side of a proxied connection, plain or under TLS, and the ports that links listen on.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::client::TlsStream;

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {
    fn tcp(&self) -> &TcpStream;
}

impl Stream for TcpStream {
    fn tcp(&self) -> &TcpStream {
        self
    }
}

impl Stream for TlsStream<TcpStream> {
    fn tcp(&self) -> &TcpStream {
        self.get_ref().0
    }
}

/// Sends its peer a reset when it is dropped, unless it was closed.
pub struct Socket {
    stream: Box<dyn Stream>,
    resets: bool,
}

impl Socket {
    pub fn new(stream: impl Stream + 'static) -> Self {
        // This fails only on a connection that is already dead, which the first read reports.
        let _ = stream.tcp().set_nodelay(true);
        Self { stream: Box::new(stream), resets: true }
    }

    pub fn stream(&mut self) -> &mut dyn Stream {
        &mut *self.stream
    }

    pub fn close(mut self) {
        self.resets = false;
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if self.resets {
            let _ = self.stream.tcp().set_zero_linger();
        }
    }
}

/// A socket on a free loopback port, which stays its own even after it has listened and stopped.
///
/// The kernel hands that port to nobody. While this does not listen, a server that asks to reuse the
/// address can still bind it.
pub fn reserve_port() -> io::Result<TcpSocket> {
    let bind = |address| {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind(address).map(|()| socket)
    };
    // Linux takes back a port that it chose when listening stops, but not one asked for by number.
    let chooser = bind(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)))?;
    bind(chooser.local_addr()?)
}
