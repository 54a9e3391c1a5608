//! Finds the primary through Sentinels, and follows it.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use redis::{ConnectionInfo, RedisConnectionInfo};
use tokio::sync::{Notify, watch};

use super::Settings;
use super::link::Link;
use super::query::{self, Query};
use super::route::{Authority, Route};
use super::sentinel_view::{View, Views};
use crate::Error;

/// A planned failover breaks no connection to the old primary, so Sentinels are asked even while
/// nothing fails.
const QUIET_PERIOD: Duration = Duration::from_secs(1);

struct Follower {
    service: String,
    model: ConnectionInfo,
    settings: Arc<Settings>,
    /// The view that is followed, and whose it is.
    believed: Mutex<(usize, View)>,
    views: Arc<Views>,
    primary: watch::Sender<ConnectionInfo>,
    failed: Arc<Notify>,
}

pub(super) async fn connect(
    sentinels: Vec<ConnectionInfo>,
    service: String,
    primary: RedisConnectionInfo,
    settings: Arc<Settings>,
) -> Result<Link, Error> {
    let query = |server: &ConnectionInfo| Query::to_sentinel(server.clone(), settings.clone());
    let mut queries: Vec<_> = sentinels.iter().map(query).collect();
    let views = queries.iter_mut().enumerate().map(|(number, query)| {
        let view = View::read(query, &service, settings.now());
        async move { view.await.map(|view| (number, view)) }
    });
    let (number, first) =
        query::first_answer(views, "`Servers::Sentinel` needs at least one Sentinel").await?;

    let model = sentinels[number].clone().set_redis_settings(primary);
    let (primary, server) = watch::channel(first.primary.like(&model));
    let (views, failed) = (Arc::new(Views::default()), Arc::new(Notify::new()));
    views.all().insert(number, first.clone());
    let follower = Arc::new(Follower {
        service,
        model,
        settings: settings.clone(),
        believed: Mutex::new((number, first)),
        views: views.clone(),
        primary,
        failed: failed.clone(),
    });
    for (number, query) in queries.into_iter().enumerate() {
        tokio::spawn(follower.clone().follow(number, query));
    }
    let route = Route { server, slot: 0, authority: Authority::Sentinels(views), failed };
    Link::connect(route, settings).await
}

impl Follower {
    async fn follow(self: Arc<Self>, number: usize, mut query: Query) {
        let mut quick_rounds = 0;
        loop {
            let failure = self.failed.notified();
            match View::read(&mut query, &self.service, self.settings.now()).await {
                Ok(view) => self.consider(number, view),
                Err(error) => tracing::debug!(%error, "a Sentinel did not name the primary"),
            }
            tokio::time::sleep(query::PAUSE).await;
            let rest = if quick_rounds > 0 { Duration::ZERO } else { QUIET_PERIOD - query::PAUSE };
            quick_rounds = match tokio::time::timeout(rest, failure).await {
                Ok(()) => query::ROUNDS,
                Err(_) => quick_rounds.saturating_sub(1),
            };
        }
    }

    /// The highest epoch wins. A lower one is believed only from the same Sentinel, which was reset.
    fn consider(&self, number: usize, view: View) {
        self.views.all().insert(number, view.clone());
        let mut believed = self.believed.lock().unwrap_or_else(PoisonError::into_inner);
        if view.epoch > believed.1.epoch || number == believed.0 {
            if view.primary != believed.1.primary {
                tracing::info!(primary = %view.primary, "following a failover");
                self.primary.send_replace(view.primary.like(&self.model));
            }
            *believed = (number, view);
        }
    }
}
