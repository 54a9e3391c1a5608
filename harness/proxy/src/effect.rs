//! One injected fault, as all of its links share it: what it does, and what it has touched.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use lockstorm_model::scenario::{CommandAction, CommandFault, Direction, FaultKind, Operation};
use tokio::sync::{Mutex, mpsc};

/// Strikes that nobody has asked for are kept up to this many. Later ones are only counted.
const STRIKE_LIMIT: usize = 1 << 16;

/// One direction of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Requests,
    Replies,
}

/// Whether a fault delays, holds or throttles the bytes of `flow`.
pub fn shapes(kind: FaultKind, flow: Flow) -> bool {
    let (FaultKind::Latency { direction, .. }
    | FaultKind::Partition { direction }
    | FaultKind::Bandwidth { direction, .. }) = kind
    else {
        return false;
    };
    match direction {
        Direction::Both => true,
        Direction::Requests => flow == Flow::Requests,
        Direction::Replies => flow == Flow::Replies,
    }
}

#[derive(Debug)]
pub struct Effect {
    /// Unique in this process.
    pub id: u64,
    pub kind: FaultKind,
    command: Option<CommandFault>,
    touched: AtomicU64,
    /// How many more commands a command fault may strike.
    budget: AtomicU32,
    healed: AtomicBool,
    strikes: mpsc::Sender<u64>,
    unread_strikes: Mutex<mpsc::Receiver<u64>>,
}

impl Effect {
    pub fn new(kind: FaultKind) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let budget = kind.command().map_or(0, |command| command.count);
        let (strikes, unread_strikes) = mpsc::channel(STRIKE_LIMIT);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            kind,
            command: kind.command(),
            touched: AtomicU64::new(0),
            budget: AtomicU32::new(budget),
            healed: AtomicBool::new(false),
            strikes,
            unread_strikes: Mutex::new(unread_strikes),
        }
    }

    /// What it does and to which operation, if it is a command fault with strikes left.
    pub fn aim(&self) -> Option<(CommandAction, Operation)> {
        let CommandFault { action, operation, .. } = self.command?;
        (self.budget.load(Relaxed) > 0).then_some((action, operation))
    }

    /// Spends one strike. Only the proxy's thread does, after [`aim`](Self::aim), so there is one.
    pub fn strike(&self, at_ns: u64) {
        self.budget.fetch_sub(1, Relaxed);
        self.touch(1);
        let _ = self.strikes.try_send(at_ns);
    }

    /// Gives back a strike that was spent on a command that did not run.
    pub fn refund(&self) {
        self.budget.fetch_add(1, Relaxed);
    }

    pub async fn next_strike(&self) -> u64 {
        self.unread_strikes.lock().await.recv().await.expect("the sender lives as long as `self`")
    }

    pub fn touch(&self, count: u64) {
        self.touched.fetch_add(count, Relaxed);
    }

    /// For something that is looked at again and again, and must not be counted each time.
    pub fn touch_at_least_once(&self) {
        self.touched.fetch_max(1, Relaxed);
    }

    pub fn touched(&self) -> u64 {
        self.touched.load(Relaxed)
    }

    pub fn heal(&self) {
        self.healed.store(true, Relaxed);
    }

    pub fn is_healed(&self) -> bool {
        self.healed.load(Relaxed)
    }
}
