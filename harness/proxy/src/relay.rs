//! What happens to one connection's bytes between reading and writing. No clock and no socket.

use lockstorm_system::clock::nanos;

use super::Traffic;
use super::conditions::Conditions;
use super::effect::Flow;
use super::frame::{Framer, Piece};
use super::pipe::{End, Pipe, Timing};
use super::tracker::{Action, Tracker};

pub struct Relay {
    traffic: Traffic,
    tracker: Tracker,
    framers: [Framer; 2],
    pipes: [Pipe; 2],
}

impl Relay {
    pub fn new(traffic: Traffic) -> Self {
        Self {
            traffic,
            tracker: Tracker::default(),
            framers: Default::default(),
            pipes: [Flow::Requests, Flow::Replies].map(Pipe::new),
        }
    }

    pub fn pipe(&mut self, flow: Flow) -> &mut Pipe {
        &mut self.pipes[flow as usize]
    }

    /// Takes in a chunk that was just read. Returns how many commands it completed.
    pub fn receive(
        &mut self,
        flow: Flow,
        bytes: &[u8],
        conditions: &mut Conditions,
        now_ns: u64,
    ) -> u64 {
        let timing = Timing { from_ns: now_ns, latency_ns: conditions.admit(flow) };
        let pipe = &mut self.pipes[flow as usize];
        if self.traffic == Traffic::Opaque {
            pipe.push(timing, bytes);
            return 0;
        }
        let mut commands = 0;
        self.framers[flow as usize].feed(bytes, |piece| {
            if let (Flow::Requests, Piece::Whole(command) | Piece::Head(command)) = (flow, piece) {
                commands += 1;
                conditions.taps.record(now_ns, command);
                conditions.deletes.record(now_ns, command);
            }
            let action = match flow {
                Flow::Requests => self.tracker.request(piece, conditions, now_ns),
                Flow::Replies => self.tracker.reply(piece, conditions, now_ns),
            };
            match action {
                Action::Pass => pipe.push(timing, piece.bytes()),
                Action::Delay(delay) => {
                    let from_ns = now_ns.saturating_add(nanos(delay));
                    pipe.push(Timing { from_ns, ..timing }, piece.bytes());
                }
                Action::Replace(bytes) => pipe.push(timing, bytes),
                Action::Drop => {}
                Action::HangUp => pipe.end(timing, End::HangUp),
            }
        });
        commands
    }

    /// Takes in the end of a stream, which waits its turn like a chunk.
    pub fn receive_end(&mut self, flow: Flow, end: End, conditions: &mut Conditions, now_ns: u64) {
        let timing = Timing { from_ns: now_ns, latency_ns: conditions.admit(flow) };
        let unfinished = self.framers[flow as usize].finish();
        let piece = Piece::Tail(&unfinished);
        if flow == Flow::Requests || self.tracker.reply(piece, conditions, now_ns) == Action::Pass {
            self.pipe(flow).push(timing, &unfinished);
        }
        self.pipe(flow).end(timing, end);
    }

    /// Call when the link's faults have changed.
    pub fn review(&mut self, now_ns: u64) {
        if self.tracker.silence_is_over() {
            self.pipe(Flow::Replies).end(Timing { from_ns: now_ns, latency_ns: 0 }, End::HangUp);
        }
    }
}
