//! What `[app]` costs, on a service that only takes and releases a lock: `speed --service`.

use std::process::Command;
use std::time::{Duration, Instant};

use axum::http::Uri;
use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::rivals::set_nx::RELEASE;
use crate::support::eventually;
use crate::support::own_redis::reserve_port;
use crate::support::processes::Started;
use crate::table::{self, show};
use crate::{Plan, block_on, runs, server};

const KEYS: u32 = 1_000_000;

pub async fn serve() -> anyhow::Result<()> {
    let client = redis::Client::open(std::env::var("REDIS_URL")?)?;
    let connection = client.get_multiplexed_async_connection().await?;
    let release = redis::Script::new(RELEASE);
    let job = move |uri: Uri| async move {
        let (mut connection, owner) = (connection, rand::random::<u64>());
        let key = format!("order:{}", &uri.path()[1..]);
        let set = redis::cmd("SET").arg(&key).arg(owner).arg(&["NX", "PX", "30000"]).clone();
        if set.query_async(&mut connection).await.unwrap() {
            release.key(&key).arg(owner).invoke_async::<()>(&mut connection).await.unwrap();
        }
    };
    let listener = TcpListener::bind(format!("127.0.0.1:{}", std::env::var("PORT")?)).await?;
    Ok(axum::serve(listener, axum::Router::new().fallback(job)).await?)
}

pub fn app(plan: Plan) {
    let program = std::env::current_exe().unwrap();
    let run = |duration, workers: usize, clients: usize| {
        let settings = format!(
            "app = {{ command = [{program:?}, '--service'], request = 'POST /{{key}}' }}
            load = {{ workers = {workers}, clients = {clients}, keys = {KEYS} }}"
        );
        runs::run(Duration::ZERO, duration, &settings)
    };
    table::figures();
    for instances in [1, 32] {
        let duration = Duration::from_millis(100);
        let [seconds] = plan.medians(|| [run(duration, instances, 1).seconds]);
        let what = format!("A run of {instances} instance(s) takes beyond its duration, ms");
        show(&what, (seconds - duration.as_secs_f64()) * 1e3);
    }
    for clients in [1, 64] {
        let duration = plan.time(700);
        let [bare, harnessed] = plan.medians(|| {
            let jobs = run(duration, 1, clients).variant().figures.jobs.unwrap();
            [bare_loop(clients, duration), jobs.succeeded as f64 / duration.as_secs_f64()]
        });
        show(&format!("{clients} client(s): a bare HTTP loop, jobs a second"), bare);
        show("The same as `[app]`, with its proxy and `MONITOR`", harnessed);
        show("The second over the first", harnessed / bare);
    }
}

/// Jobs a second, each on a new connection, as the harness sends them.
fn bare_loop(clients: usize, duration: Duration) -> f64 {
    let ((_server, url), (_reserved, port)) = (server::start(), reserve_port());
    let mut command = Command::new(std::env::current_exe().unwrap());
    let _service =
        Started::new(command.arg("--service").env("REDIS_URL", url).env("PORT", port.to_string()));
    eventually("the service", || std::net::TcpStream::connect(("127.0.0.1", port)).ok());
    let began = Instant::now();
    let client = async |_| {
        let mut jobs = 0.0;
        while began.elapsed() < duration {
            let key = rand::random_range(0..KEYS);
            let request = format!("POST /{key} HTTP/1.1\r\nHost: app\r\nConnection: close\r\n\r\n");
            let mut stream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            stream.write_all(request.as_bytes()).await.unwrap();
            let mut answer = Vec::new();
            stream.read_to_end(&mut answer).await.unwrap();
            assert!(answer.starts_with(b"HTTP/1.1 200"));
            jobs += 1.0;
        }
        jobs
    };
    let jobs: f64 = block_on(join_all((0..clients).map(client))).iter().sum();
    jobs / began.elapsed().as_secs_f64()
}
