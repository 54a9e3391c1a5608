//! Pairs one connection's replies with its commands, and decides what command faults do to each frame.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use lockstorm_model::scenario::{CommandAction, ErrorKind, Operation};

use super::conditions::Conditions;
use super::effect::{Effect, Flow};
use super::frame::{self, Piece};
use super::subscriptions::{Arrival, Change, Subscriptions};

/// With more commands unanswered than this, the connection is no longer followed.
const UNANSWERED_LIMIT: usize = 1 << 18;
/// Sent in place of a command that must fail. Redis rejects it for its missing argument, so the error
/// takes that command's turn among the replies, and aborts a transaction as a real error would.
const STAND_IN: &[u8] = b"*1\r\n$4\r\nECHO\r\n";
/// Errors that say that a command did not run, and make a client send it again.
const NOT_RUN: [&[u8]; 4] = [b"-NOSCRIPT ", b"-MOVED ", b"-ASK ", b"-EXECABORT "];

/// What becomes of a piece of the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Pass,
    Delay(Duration),
    Replace(&'static [u8]),
    Drop,
    /// Dropped, and the connection closes in its place.
    HangUp,
}

/// What the server owes for one command.
enum Expected {
    Reply(Marks),
    StandInError(ErrorKind),
    /// One for each name given. With no name, as many as it takes to leave none subscribed.
    Confirmations {
        change: Change,
        names: usize,
    },
}

/// What faults need to remember about a command until its reply.
#[derive(Default)]
struct Marks {
    operations: Vec<Operation>,
    delayed_by: Vec<Arc<Effect>>,
}

#[derive(Default)]
pub struct Tracker {
    unanswered: VecDeque<Expected>,
    subscriptions: Subscriptions,
    /// Inside MULTI, the marks of the queued commands. They belong to EXEC, whose reply has their results.
    transaction: Option<Marks>,
    /// Replies can no longer be paired with commands, so nothing more is struck.
    out_of_step: bool,
    /// The fault that dropped a reply. No later one may pass: it would answer the wrong command.
    silenced_by: Option<Arc<Effect>>,
}

impl Tracker {
    pub fn request(&mut self, piece: Piece, conditions: &Conditions, now_ns: u64) -> Action {
        let Some(command) = self.follow(piece) else { return Action::Pass };
        let mut marks = Marks::default();
        if matches!(piece, Piece::Whole(_)) && conditions.wanted().next().is_some() {
            let arguments: Vec<_> = frame::elements(command).collect();
            let performed = |operation: &_| conditions.wire.matches(*operation, &arguments);
            marks.operations.extend(conditions.wanted().filter(performed));
        }
        match conditions.strike(Flow::Requests, &marks.operations, now_ns) {
            Some((CommandAction::DelayRequest(delay), effect)) => {
                marks.delayed_by.push(effect);
                self.expect(command, marks);
                Action::Delay(delay)
            }
            Some((CommandAction::ErrorReply(error), _)) => {
                self.unanswered.push_back(Expected::StandInError(error));
                Action::Replace(STAND_IN)
            }
            _ => {
                self.expect(command, marks);
                Action::Pass
            }
        }
    }

    pub fn reply(&mut self, piece: Piece, conditions: &Conditions, now_ns: u64) -> Action {
        if self.silenced_by.is_some() {
            return Action::Drop;
        }
        let Some(frame) = self.follow(piece) else { return Action::Pass };
        let due = matches!(self.unanswered.front(), Some(Expected::Confirmations { .. }));
        let operations = match self.subscriptions.classify(frame, due) {
            Arrival::Message => vec![Operation::Notify],
            Arrival::Confirmation { change, remaining } => return self.confirm(change, remaining),
            Arrival::Other => return Action::Pass,
            Arrival::Reply => match self.unanswered.pop_front() {
                Some(Expected::Reply(marks)) => marks.settle(frame),
                Some(Expected::StandInError(error)) => {
                    return Action::Replace(error.reply().as_bytes());
                }
                Some(Expected::Confirmations { .. }) | None => return Action::Pass,
            },
        };
        if !matches!(piece, Piece::Whole(_)) {
            return Action::Pass;
        }
        match conditions.strike(Flow::Replies, &operations, now_ns) {
            Some((CommandAction::DelayReply(delay), _)) => Action::Delay(delay),
            // A message answers nothing, so the connection can go on without it.
            Some((CommandAction::DropReply { close: false }, _))
                if operations == [Operation::Notify] =>
            {
                Action::Drop
            }
            Some((action, effect)) => {
                self.silenced_by = Some(effect);
                self.out_of_step = true;
                if action == (CommandAction::DropReply { close: true }) {
                    Action::HangUp
                } else {
                    Action::Drop
                }
            }
            None => Action::Pass,
        }
    }

    /// Whether the fault that silenced this connection has healed. It cannot resume, so it must close.
    pub fn silence_is_over(&self) -> bool {
        self.silenced_by.as_ref().is_some_and(|effect| effect.is_healed())
    }

    /// The frame that `piece` starts, as long as the connection can be followed.
    fn follow<'a>(&mut self, piece: Piece<'a>) -> Option<&'a [u8]> {
        self.out_of_step |=
            matches!(piece, Piece::Foreign(_)) || self.unanswered.len() > UNANSWERED_LIMIT;
        match piece {
            Piece::Whole(frame) | Piece::Head(frame) if !self.out_of_step => Some(frame),
            _ => None,
        }
    }

    fn expect(&mut self, command: &[u8], mut marks: Marks) {
        let mut arguments = frame::elements(command);
        let name = arguments.next().unwrap_or_default();
        let is = |word: &str| name.eq_ignore_ascii_case(word.as_bytes());
        if let Some(change) = Change::named(name) {
            // Inside MULTI its confirmations spill out of the reply to EXEC.
            self.out_of_step |= self.transaction.is_some();
            let names = arguments.count();
            return self.unanswered.push_back(Expected::Confirmations { change, names });
        }
        // After these a command no longer has exactly one reply.
        self.out_of_step |= name.is_empty()
            || is("monitor")
            || is("sync")
            || is("psync")
            || is("client")
                && arguments.next().is_some_and(|word| word.eq_ignore_ascii_case(b"reply"));
        if is("multi") {
            self.transaction.get_or_insert_default();
        } else if is("exec") {
            marks = self.transaction.take().unwrap_or(marks);
        } else if is("discard") || is("reset") {
            self.transaction = None;
        } else if let Some(queued) = &mut self.transaction {
            queued.operations.append(&mut marks.operations);
            queued.operations.sort_unstable();
            queued.operations.dedup();
            queued.delayed_by.append(&mut marks.delayed_by);
        }
        self.unanswered.push_back(Expected::Reply(marks));
    }

    fn confirm(&mut self, confirmed: Change, remaining: usize) -> Action {
        // A server also unsubscribes unasked, when a shard channel's slot moves.
        if let Some(Expected::Confirmations { change, names }) = self.unanswered.front_mut()
            && *change == confirmed
        {
            match (*names, remaining) {
                (1, _) | (0, 0) => drop(self.unanswered.pop_front()),
                (0, _) => {}
                _ => *names -= 1,
            }
        }
        Action::Pass
    }
}

impl Marks {
    /// The operations that `reply` answers. None if the command did not run: faults wait for the resend.
    fn settle(self, reply: &[u8]) -> Vec<Operation> {
        if self.operations.is_empty() || ran(reply) {
            return self.operations;
        }
        self.delayed_by.iter().for_each(|effect| effect.refund());
        Vec::new()
    }
}

/// Looks at every line, because a transaction's reply has its commands' errors inside.
fn ran(reply: &[u8]) -> bool {
    let mut lines = reply.split(|&byte| byte == b'\n');
    !lines.any(|line| NOT_RUN.iter().any(|error| line.starts_with(error)))
}
