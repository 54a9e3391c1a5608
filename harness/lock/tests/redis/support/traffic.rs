//! Callers that take one lock in turn while an operator is at work, and check each other.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lockstorm_lock::{Event, Locks};
use tokio::task::JoinHandle;

use super::{hold, ms, until};

struct State {
    is_inside: bool,
    last_token: u64,
    last_entry: Instant,
    longest_gap: Duration,
    entries: usize,
    is_over: bool,
}

pub struct Traffic {
    state: Arc<Mutex<State>>,
    callers: Vec<JoinHandle<()>>,
}

impl Traffic {
    /// One caller for each client. Any error, overlap or falling token fails the test.
    pub async fn start(clients: &[Locks], name: &'static str) -> Self {
        let state = Arc::new(Mutex::new(State {
            is_inside: false,
            last_token: 0,
            last_entry: Instant::now(),
            longest_gap: Duration::ZERO,
            entries: 0,
            is_over: false,
        }));
        let call = |locks: &Locks| tokio::spawn(take_turns(locks.clone(), name, state.clone()));
        let traffic = Self { callers: clients.iter().map(call).collect(), state };
        traffic.goes_on().await;
        traffic
    }

    /// Waits until the lock has changed hands a few more times.
    pub async fn goes_on(&self) {
        let entries = || self.state.lock().unwrap().entries;
        let before = entries();
        until("the lock is granted", || entries() > before + 5).await;
    }

    /// Stops, and gives the longest time for which nobody entered.
    pub async fn longest_gap(self) -> Duration {
        self.goes_on().await;
        self.state.lock().unwrap().is_over = true;
        for caller in self.callers {
            caller.await.unwrap();
        }
        self.state.lock().unwrap().longest_gap
    }
}

async fn take_turns(locks: Locks, name: &str, state: Arc<Mutex<State>>) {
    while !state.lock().unwrap().is_over {
        let guard = hold(&locks, name).await;
        {
            let mut state = state.lock().unwrap();
            assert!(!state.is_inside && state.last_token < guard.token());
            state.longest_gap = state.longest_gap.max(state.last_entry.elapsed());
            (state.is_inside, state.last_token) = (true, guard.token());
            (state.last_entry, state.entries) = (Instant::now(), state.entries + 1);
        }
        tokio::time::sleep(ms(10)).await;
        state.lock().unwrap().is_inside = false;
        guard.release().await.unwrap();
    }
}

/// Counts the primaries that a client says grant without a replica.
#[derive(Clone, Default)]
pub struct Unreplicated(Arc<Mutex<i32>>);

impl Unreplicated {
    pub fn count(&self) -> i32 {
        *self.0.lock().unwrap()
    }
}

impl lockstorm_lock::Observer for Unreplicated {
    fn observe(&self, _server: &str, event: Event<'_>) {
        *self.0.lock().unwrap() +=
            i32::from(event == Event::Unreplicated) - i32::from(event == Event::UnreplicatedEnded);
    }
}
