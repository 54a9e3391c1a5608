//! Carries traffic from the monitors to the recogniser. It is bounded in bytes, and never blocks a sender.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const LIMIT_BYTES: usize = 16 << 20;

pub enum Message {
    Lines(Lines),
    /// The server's traffic is no longer read.
    Lost {
        server: usize,
        reason: String,
    },
    /// A new primary was found, which may have served clients for this long.
    Missed {
        unread_for: Duration,
        reason: String,
    },
    /// Every primary's traffic is read again.
    Whole,
}

/// Whole lines of one server. They count towards the bound until they are dropped.
pub struct Lines {
    pub server: usize,
    pub text: Vec<u8>,
    pub arrived: Instant,
    queued: Arc<AtomicUsize>,
}

impl Drop for Lines {
    fn drop(&mut self) {
        self.queued.fetch_sub(weight(&self.text), Relaxed);
    }
}

fn weight(text: &[u8]) -> usize {
    text.len() + size_of::<Message>()
}

#[derive(Clone)]
pub struct Sender {
    messages: mpsc::Sender<Message>,
    queued: Arc<AtomicUsize>,
}

pub struct Receiver(mpsc::Receiver<Message>);

/// Every sender has gone.
pub struct Closed;

pub fn channel() -> (Sender, Receiver) {
    let (messages, received) = mpsc::channel();
    (Sender { messages, queued: Arc::default() }, Receiver(received))
}

impl Sender {
    /// False if there is no room for them.
    pub fn send_lines(&self, server: usize, text: &[u8]) -> bool {
        let has_room = self.queued.fetch_add(weight(text), Relaxed) < LIMIT_BYTES;
        let (text, arrived, queued) = (text.into(), Instant::now(), self.queued.clone());
        let lines = Lines { server, text, arrived, queued };
        has_room && self.messages.send(Message::Lines(lines)).is_ok()
    }

    pub fn send(&self, message: Message) {
        // Without a receiver, the process is about to exit.
        let _ = self.messages.send(message);
    }

    /// Whether the recogniser has all but caught up.
    pub fn is_drained(&self) -> bool {
        self.queued.load(Relaxed) < LIMIT_BYTES / 4
    }
}

impl Receiver {
    pub fn receive(&self, patience: Duration) -> Result<Option<Message>, Closed> {
        match self.0.recv_timeout(patience) {
            Ok(message) => Ok(Some(message)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(Closed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_refuses_lines_until_it_is_read() {
        let ((sender, receiver), text) = (channel(), vec![b'x'; LIMIT_BYTES / 8]);
        assert_eq!((0..20).filter(|_| sender.send_lines(0, &text)).count(), 8);
        assert!(!sender.is_drained());
        while let Ok(Some(_)) = receiver.receive(Duration::ZERO) {}
        assert!(sender.is_drained() && sender.send_lines(0, &text));
    }
}
