//! An auto-pipelining connection to Redis that does nothing else: no retry, timeout or reconnection.
//! It takes only commands that reply in one line.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, Write};
use std::rc::Rc;

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{Notify, oneshot};

/// This much is sent at once, so that Redis works on it while the other clients add theirs.
const BATCH_BYTES: usize = 4096;

pub struct Pipeline {
    writer: OwnedWriteHalf,
    unsent: RefCell<Vec<u8>>,
    has_unsent: Notify,
    callers: RefCell<VecDeque<oneshot::Sender<Result<bool>>>>,
}

impl Pipeline {
    pub async fn open(address: &str) -> Result<Rc<Self>> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let (reader, writer) = stream.into_split();
        let (unsent, has_unsent, callers) = Default::default();
        let pipeline = Rc::new(Self { writer, unsent, has_unsent, callers });
        let own = Rc::clone(&pipeline);
        tokio::task::spawn_local(async move {
            let Err(error) = tokio::try_join!(own.write(), own.read(reader)) else { return };
            eprintln!("The connection to Redis failed: {error}");
            std::process::exit(1);
        });
        Ok(pipeline)
    }

    /// Whether the reply is `OK` or 1.
    pub async fn call(&self, words: &[&str]) -> Result<bool> {
        if self.append(words)? >= BATCH_BYTES {
            self.send()?;
        }
        let (caller, reply) = oneshot::channel();
        self.callers.borrow_mut().push_back(caller);
        reply.await?
    }

    /// Returns how much is unsent.
    fn append(&self, words: &[&str]) -> io::Result<usize> {
        let mut unsent = self.unsent.borrow_mut();
        if unsent.is_empty() {
            self.has_unsent.notify_one();
        }
        write!(unsent, "*{}\r\n", words.len())?;
        for word in words {
            write!(unsent, "${}\r\n{word}\r\n", word.len())?;
        }
        Ok(unsent.len())
    }

    fn send(&self) -> io::Result<()> {
        let mut unsent = self.unsent.borrow_mut();
        match self.writer.try_write(&unsent) {
            Ok(sent) => drop(unsent.drain(..sent)),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// It wakes behind every client that was ready, so their commands go in one write.
    async fn write(&self) -> Result<()> {
        loop {
            self.has_unsent.notified().await;
            while !self.unsent.borrow().is_empty() {
                self.writer.writable().await?;
                self.send()?;
            }
        }
    }

    async fn read(&self, reader: OwnedReadHalf) -> Result<()> {
        let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
        loop {
            line.clear();
            reader.read_until(b'\n', &mut line).await?;
            let reply = match line.as_slice() {
                b"" => anyhow::bail!("it was closed"),
                b"+OK\r\n" | b":1\r\n" => Ok(true),
                b"$-1\r\n" | b":0\r\n" => Ok(false),
                other => Err(anyhow::anyhow!("{}", String::from_utf8_lossy(other).trim())),
            };
            let caller = self.callers.borrow_mut().pop_front();
            let _ = caller.context("a reply came for no command")?.send(reply);
        }
    }
}
