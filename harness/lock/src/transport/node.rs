//! What the tasks of one link share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::Settings;
use super::info::{Info, ReplicaHistory};
use super::route::Route;
use crate::protocol::{Replicas, Time};

pub(super) struct Node {
    pub number: usize,
    /// The channel on which this primary tells us of hand-offs.
    pub inbox: String,
    pub route: Route,
    pub settings: Arc<Settings>,
    /// Notified when too few replicas have acknowledged a write.
    pub fell_short: Notify,
    replicas: Mutex<ReplicaState>,
}

pub(super) struct ReplicaState {
    pub count: Replicas,
    pub history: ReplicaHistory,
}

impl Node {
    pub fn new(number: usize, route: Route, settings: Arc<Settings>) -> Self {
        Self {
            number,
            inbox: format!("lockstorm:inbox:{}:{number}", settings.client),
            route,
            fell_short: Notify::new(),
            replicas: Mutex::new(ReplicaState {
                count: Replicas::new(settings.replicas),
                history: ReplicaHistory::default(),
            }),
            settings,
        }
    }

    pub fn replicas(&self) -> MutexGuard<'_, ReplicaState> {
        self.replicas.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How many replicas must acknowledge a write now.
    pub fn required(&self) -> u32 {
        self.replicas().count.required(self.settings.now())
    }

    /// Whether too few replicas acknowledge.
    pub fn is_short(&self) -> bool {
        self.replicas().count.is_short()
    }

    /// Takes the replies to a WAIT and an INFO that were `sent` then, where there are any. Says
    /// whether too few replicas acknowledge.
    pub fn observe(&self, sent: Time, acknowledged: Option<i64>, info: Option<&Info>) -> bool {
        let (now, mut replicas) = (self.settings.now(), self.replicas());
        let ReplicaState { count, history } = &mut *replicas;
        if let Some(acknowledged) = acknowledged {
            count.acknowledged(now, sent, acknowledged.try_into().unwrap_or(0));
        }
        if let Some(report) = info.and_then(|info| history.update(info, sent)) {
            count.reported(now, report);
        }
        if count.is_short() {
            self.fell_short.notify_one();
            self.route.failed.notify_waiters();
        }
        count.is_short()
    }
}
