//! Serves `/metrics` from a thread of its own, and knows when it was last scraped.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::response::Redirect;
use axum::routing::get;
use lockstorm_model::scenario::format_duration;
use lockstorm_system::runtime;
use prometheus::TextEncoder;
use prometheus::proto::MetricFamily;
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;

use super::export::Exports;
use super::say;

/// How long the last scrape's reply may take to go out.
const REPLY_PATIENCE: Duration = Duration::from_secs(2);
const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";
const ADVICE: &str = "Raise --scrape-wait above the scrape interval, or use --remote-write.";

pub struct Listener {
    address: SocketAddr,
    patience: Duration,
    /// When the latest scrape began to read the series.
    scraped: watch::Receiver<Option<Instant>>,
    /// Dropping it stops the server, once its replies are out.
    stop: oneshot::Sender<()>,
    stopped: oneshot::Receiver<()>,
}

impl Listener {
    pub fn start(address: SocketAddr, patience: Duration, series: Exports) -> Result<Self> {
        let socket = TcpListener::bind(address).with_context(|| {
            format!("cannot serve metrics on {address} (give --metrics another port, or 0 for any)")
        })?;
        socket.set_nonblocking(true)?;
        let address = socket.local_addr()?;
        let runtime = runtime()?;
        let socket = {
            let _inside = runtime.enter();
            tokio::net::TcpListener::from_std(socket)?
        };

        let (note_scrape, scraped) = watch::channel(None);
        let scrape = async move || {
            let began = Instant::now();
            let page = render(&series);
            note_scrape.send_replace(Some(began));
            ([(CONTENT_TYPE, TEXT_FORMAT)], page)
        };
        let routes = Router::new()
            .route("/metrics", get(scrape))
            .route("/", get(async || Redirect::temporary("/metrics")));
        let (stop, told_to_stop) = oneshot::channel();
        let (note_stop, stopped) = oneshot::channel();
        let server = axum::serve(socket, routes)
            .with_graceful_shutdown(async { told_to_stop.await.unwrap_or_default() });
        std::thread::Builder::new().name("metrics".into()).spawn(move || {
            let _ = runtime.block_on(server.into_future());
            let _ = note_stop.send(());
        })?;
        Ok(Self { address, patience, scraped, stop, stopped })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub async fn await_first_scrape(&self) {
        if self.patience.is_zero() {
            return;
        }
        say(&format!("Waiting up to {} for a first scrape", format_duration(self.patience)));
        if !self.is_scraped_after(None).await {
            say(&format!("No scrape came, so increase() may miss the first events. {ADVICE}"));
        }
    }

    /// Waits for a scrape of the final values, unless nobody has been scraping.
    pub async fn close(self) {
        let is_awaited = self.scraped.borrow().is_some() && !self.patience.is_zero();
        if is_awaited && !self.is_scraped_after(Some(Instant::now())).await {
            say(&format!("No last scrape came, so Prometheus lacks the end of the run. {ADVICE}"));
        }
        drop(self.stop);
        let _ = timeout(REPLY_PATIENCE, self.stopped).await;
    }

    async fn is_scraped_after(&self, moment: Option<Instant>) -> bool {
        let mut scraped = self.scraped.clone();
        let seen = timeout(self.patience, scraped.wait_for(|began| *began > moment)).await;
        seen.is_ok_and(|seen| seen.is_ok())
    }
}

/// The format wants all series of one name together, whichever variant they belong to.
fn render(series: &Exports) -> String {
    let mut families = BTreeMap::<String, MetricFamily>::new();
    for mut family in series.iter().flat_map(|series| series.gather()) {
        let metrics = family.take_metric();
        families.entry(family.name().into()).or_insert(family).mut_metric().extend(metrics);
    }
    let families: Vec<MetricFamily> = families.into_values().collect();
    TextEncoder::new().encode_to_string(&families).expect("a gathered family is never empty")
}
