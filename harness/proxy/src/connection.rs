//! The async shell around a [`Relay`]: two sockets and an alarm.

use std::future::poll_fn;
use std::io::ErrorKind;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use lockstorm_system::clock;
use tokio::io::ReadBuf;

use super::conditions::Conditions;
use super::effect::Flow;
use super::pipe::{End, Next};
use super::relay::Relay;
use super::shared::Shared;
use super::socket::Socket;

const READ_BYTES: usize = 16 << 10;

/// Carries one client's traffic until it ends. If this is dropped first, both sides are reset.
pub async fn serve(link: Arc<Shared>, client: Socket) {
    let mut changes = link.changes.subscribe();
    // A handshake needs both directions. Meanwhile the kernel keeps what the client writes.
    while is_cut_off(&link.conditions()) {
        let _ = changes.changed().await;
    }
    let dialed = link.upstream.dial().await;
    link.conditions().failure = dialed.as_ref().err().map(|error| format!("{error:#}"));
    let Ok(server) = dialed else { return link.conditions().witness_loss() };

    let relay = Relay::new(link.traffic);
    let mut connection =
        Connection { link, relay, client, server, done: [false; 2], end: None, alarm_ns: None };
    while connection.end.is_none() {
        let alarm_ns = connection.alarm_ns;
        tokio::select! {
            biased;
            // First, so that it sees each of its wake-ups.
            () = clock::sleep_until(alarm_ns.unwrap_or_default()), if alarm_ns.is_some() => connection.alarm_ns = None,
            () = poll_fn(|context| connection.poll(context, alarm_ns)) => {}
            _ = changes.changed() => connection.relay.review(clock::now()),
        }
    }
    if connection.end != Some(End::Reset) {
        connection.client.close();
    }
    connection.server.close();
}

fn is_cut_off(conditions: &Conditions) -> bool {
    conditions.holds(Flow::Requests) | conditions.holds(Flow::Replies)
}

struct Connection {
    link: Arc<Shared>,
    relay: Relay,
    client: Socket,
    server: Socket,
    /// For each flow, whether its end was delivered or its receiver is gone.
    done: [bool; 2],
    /// How the whole connection ends, once that is settled.
    end: Option<End>,
    /// When the next queued chunk is due.
    alarm_ns: Option<u64>,
}

impl Connection {
    /// Moves all that can move. Ready when the connection has ended, or needs another alarm than `set_ns`.
    fn poll(&mut self, context: &mut Context, set_ns: Option<u64>) -> Poll<()> {
        let link = Arc::clone(&self.link);
        // tokio's budget ends this loop: when it is spent, sockets say that they are not ready.
        let mut moved = true;
        while moved && self.end.is_none() {
            // Held across the writes, so that nothing slips through once an injection has returned.
            let conditions = &mut link.conditions();
            moved = false;
            self.alarm_ns = None;
            for flow in [Flow::Requests, Flow::Replies] {
                if !self.done[flow as usize] {
                    moved |= self.read(flow, conditions, context);
                    moved |= self.write(flow, conditions, context);
                }
            }
            if self.done == [true; 2] {
                self.end.get_or_insert(End::Close);
            }
        }
        if self.end.is_some() || self.alarm_ns != set_ns { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Reads one chunk, or the end, if there is room. Returns whether it did.
    fn read(&mut self, flow: Flow, conditions: &mut Conditions, context: &mut Context) -> bool {
        if !self.relay.pipe(flow).has_room() {
            return false;
        }
        let sender = if flow == Flow::Requests { &mut self.client } else { &mut self.server };
        let mut space = [MaybeUninit::uninit(); READ_BYTES];
        let mut chunk = ReadBuf::uninit(&mut space);
        let end = match Pin::new(sender.stream()).poll_read(context, &mut chunk) {
            Poll::Pending => return false,
            Poll::Ready(Ok(())) if !chunk.filled().is_empty() => {
                let commands = self.relay.receive(flow, chunk.filled(), conditions, clock::now());
                self.link.commands.fetch_add(commands, Relaxed);
                return true;
            }
            // A client's reset is passed on as a close, so that the server still reads its last
            // requests. An unexpected end is a TLS server that closed without saying so.
            Poll::Ready(Err(error))
                if flow == Flow::Replies && error.kind() != ErrorKind::UnexpectedEof =>
            {
                End::Reset
            }
            Poll::Ready(_) => End::Close,
        };
        if flow == Flow::Replies {
            conditions.witness_loss();
        }
        self.relay.receive_end(flow, end, conditions, clock::now());
        true
    }

    /// Delivers one chunk, or the end, if it is due. Returns whether it did.
    fn write(&mut self, flow: Flow, conditions: &mut Conditions, context: &mut Context) -> bool {
        let receiver = if flow == Flow::Requests { &mut self.server } else { &mut self.client };
        let mut stream = Pin::new(receiver.stream());
        // TLS may still hold part of the last write. An error here shows again in the next call.
        if stream.as_mut().poll_flush(context).is_pending() {
            return false;
        }
        let pipe = self.relay.pipe(flow);
        if pipe.is_empty() {
            return false;
        }
        match pipe.next(conditions, clock::now()) {
            Next::Idle => return false,
            Next::NotBefore(due_ns) => {
                self.alarm_ns = Some(self.alarm_ns.map_or(due_ns, |other_ns| other_ns.min(due_ns)));
                return false;
            }
            Next::Bytes(bytes) => match stream.poll_write(context, bytes) {
                Poll::Pending => return false,
                Poll::Ready(Ok(count @ 1..)) => pipe.delivered(count),
                Poll::Ready(_) => self.done[flow as usize] = true,
            },
            Next::End(End::Close) => match stream.poll_shutdown(context) {
                Poll::Pending => return false,
                Poll::Ready(_) => self.done[flow as usize] = true,
            },
            Next::End(end) => self.end = Some(end),
        }
        true
    }
}
