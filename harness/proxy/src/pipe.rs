//! One direction of one connection: a bounded queue in which each chunk waits for its time, in order.

use std::collections::VecDeque;

use super::conditions::Conditions;
use super::effect::Flow;

/// With this much queued the proxy stops reading, and TCP pushes back on the sender.
pub const PIPE_LIMIT_BYTES: usize = 4 << 20;
/// What a chunk weighs beyond its bytes, so that tiny ones are bounded too.
const CHUNK_OVERHEAD_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// When it arrived, plus the delay of a command fault.
    pub from_ns: u64,
    pub latency_ns: u64,
}

/// How a stream ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// This direction is finished, and the other may go on.
    Close,
    /// Both directions are closed.
    HangUp,
    Reset,
}

/// What a pipe has for its receiver.
#[derive(Debug, PartialEq, Eq)]
pub enum Next<'a> {
    Bytes(&'a [u8]),
    End(End),
    NotBefore(u64),
    /// Nothing, until more arrives or a fault heals.
    Idle,
}

pub struct Pipe {
    flow: Flow,
    chunks: VecDeque<(Timing, Vec<u8>)>,
    end: Option<(Timing, End)>,
    weight_bytes: usize,
    /// How much of the first chunk has been delivered.
    sent: usize,
    /// Bytes of the first chunk that have bandwidth booked, and when they may go.
    booking: Option<(usize, u64)>,
}

impl Pipe {
    pub fn new(flow: Flow) -> Self {
        Self { flow, chunks: VecDeque::new(), end: None, weight_bytes: 0, sent: 0, booking: None }
    }

    /// Whether to read more for it.
    pub fn has_room(&self) -> bool {
        self.end.is_none() && self.weight_bytes < PIPE_LIMIT_BYTES
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty() && self.end.is_none()
    }

    /// Bytes with the timing of the last chunk join it, so that a pipeline stays one write.
    pub fn push(&mut self, timing: Timing, bytes: &[u8]) {
        if bytes.is_empty() || self.end.is_some() {
            return;
        }
        self.weight_bytes += bytes.len();
        match self.chunks.back_mut() {
            Some((last, chunk)) if *last == timing => chunk.extend_from_slice(bytes),
            _ => {
                self.weight_bytes += CHUNK_OVERHEAD_BYTES;
                self.chunks.push_back((timing, bytes.to_vec()));
            }
        }
    }

    /// The first end counts, and nothing is taken after it.
    pub fn end(&mut self, timing: Timing, end: End) {
        self.end.get_or_insert((timing, end));
    }

    pub fn next(&mut self, conditions: &mut Conditions, now_ns: u64) -> Next<'_> {
        let (timing, next) = match (self.chunks.front(), self.end) {
            (Some((timing, chunk)), _) => (*timing, Next::Bytes(&chunk[self.sent..])),
            (None, Some((timing, end))) => (timing, Next::End(end)),
            (None, None) => return Next::Idle,
        };
        if conditions.holds(self.flow) {
            return Next::Idle;
        }
        let latency_ns = timing.latency_ns.min(conditions.latency_limit_ns(self.flow));
        let due_ns = timing.from_ns.saturating_add(latency_ns);
        if due_ns > now_ns {
            return Next::NotBefore(due_ns);
        }
        let (Next::Bytes(bytes), Some(rate)) = (&next, conditions.rate(self.flow)) else {
            return next;
        };
        let book = || conditions.book(self.flow, rate, bytes.len(), now_ns);
        match *self.booking.get_or_insert_with(book) {
            (_, crossed_ns) if crossed_ns > now_ns => Next::NotBefore(crossed_ns),
            (booked, _) => Next::Bytes(&bytes[..booked]),
        }
    }

    /// Says how many of the bytes from [`next`](Self::next) the receiver took.
    pub fn delivered(&mut self, count: usize) {
        self.sent += count;
        let unused = self.booking.filter(|&(booked, _)| booked > count);
        self.booking = unused.map(|(booked, crossed_ns)| (booked - count, crossed_ns));
        if self.chunks.front().is_some_and(|(_, chunk)| chunk.len() == self.sent) {
            self.chunks.pop_front();
            self.weight_bytes -= std::mem::take(&mut self.sent) + CHUNK_OVERHEAD_BYTES;
        }
    }
}
