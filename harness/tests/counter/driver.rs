//! A driver of one client, written from the protocol's manual, whose work is to increment a file.

use std::fs::File;
use std::io::{Seek, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc;
use std::thread::{sleep, spawn};
use std::time::Duration;

use lockstorm_lock::{Locks, Options};
use lockstorm_system::clock;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

static STOPPED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counter {
    pub value: u64,
    pub writes: u64,
    pub stale_writes: u64,
    pub refused_writes: u64,
    newest_token: u64,
}

/// Standard output's own lock keeps the stamps in order.
fn report(step: Option<(&str, Option<u64>)>) {
    let mut output = std::io::stdout().lock();
    let now = clock::now();
    let steps: Vec<Value> =
        step.iter().map(|(name, detail)| json!([0, name, now, detail])).collect();
    writeln!(output, "{}", json!({"type": "steps", "now_ns": now, "steps": steps})).unwrap();
}

/// One read or write of the file, and its stamp, in one order for all workers. The file's lock is
/// not kept from the read to the write: only the lock under test protects that.
fn access<T>(path: &str, step: (&str, Option<u64>), change: impl FnOnce(&mut Counter) -> T) -> T {
    let mut file = File::options().read(true).write(true).open(path).unwrap();
    file.lock().unwrap();
    let mut counter: Counter = serde_json::from_reader(&file).unwrap();
    let outcome = change(&mut counter);
    file.rewind().unwrap();
    write!(file, "{:200}", json!(counter).to_string()).unwrap();
    report(Some(step));
    outcome
}

fn increment(path: &str, token: Option<u64>, fenced: bool, is_scratch: bool, hold: Duration) {
    let read = access(path, ("enter", token), |counter| {
        counter.newest_token = counter.newest_token.max(token.filter(|_| !is_scratch).unwrap_or(0));
        *counter
    });
    sleep(hold);
    access(path, ("exit", None), |counter| match () {
        () if is_scratch => {}
        () if fenced && token < Some(counter.newest_token) => counter.refused_writes += 1,
        () => {
            counter.stale_writes += u64::from(counter.writes != read.writes);
            (counter.value, counter.writes) = (read.value + 1, counter.writes + 1);
        }
    });
}

pub fn serve(path: &str, locked: bool, fenced: bool) {
    println!(
        "{}",
        json!({"type": "hello", "protocol": 1, "driver": "counter", "version": "1", "can": ["tokens", "watchdog"]})
    );
    let next_order = || {
        std::io::stdin()
            .lines()
            .next()
            .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap())
    };
    let setup = next_order().unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let locks = runtime
        .block_on(Locks::connect(format!(
            "redis://{}",
            setup["redis"]["addresses"][0].as_str().unwrap()
        )))
        .unwrap();
    let ttl = Duration::from_millis(setup["lock"]["ttl_ms"].as_u64().unwrap());
    let options = || {
        if setup["lock"]["expiry"] == "lease" {
            Options::lease(ttl)
        } else {
            Options::watchdog(ttl)
        }
    };
    println!("{}", json!({"type": "ready"}));

    let (queue, jobs) = mpsc::channel::<Value>();
    spawn(move || {
        while let Some(order) = next_order() {
            STOPPED.fetch_or(order["type"] == "stop", SeqCst);
            order["jobs"]
                .as_array()
                .into_iter()
                .flatten()
                .for_each(|job| queue.send(job.clone()).unwrap());
        }
    });
    spawn(|| {
        loop {
            report(None);
            sleep(Duration::from_millis(5));
        }
    });

    for job in jobs.iter().filter(|_| !STOPPED.load(SeqCst)) {
        let [key, think, hold] = [1, 3, 4].map(|index| job[index].as_u64().unwrap());
        let (name, is_scratch) = (format!("{}{key}", setup["prefix"].as_str().unwrap()), key > 0);
        sleep(Duration::from_nanos(think));
        report(Some(("ask", None)));
        let guard =
            (locked || is_scratch).then(|| runtime.block_on(locks.lock(&name, options())).unwrap());
        let is_late = STOPPED.load(SeqCst);
        if !is_late {
            increment(
                path,
                guard.as_ref().map(|guard| guard.token()),
                fenced,
                is_scratch,
                Duration::from_nanos(hold),
            );
        }
        let was_owner = guard.is_none_or(|guard| runtime.block_on(guard.release()).is_ok());
        report(Some((
            if is_late {
                "cancelled"
            } else if was_owner {
                "released"
            } else {
                "not_owner"
            },
            None,
        )));
    }
}
