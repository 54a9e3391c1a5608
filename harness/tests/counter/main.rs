//! Cross-checks the modelled resource against workers that update a real counter in a shared file.
//!
//! The workers are this same program, which is why it has no test harness to write on its output.

mod driver;
#[path = "../support/mod.rs"]
mod support;

use driver::Counter;
use lockstorm_model::history::{Event, Step};
use support::{Sandbox, VARIANT_FOLDER};

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    if let [_, role, file, lock, fence] = arguments.as_slice()
        && role == "driver"
    {
        return driver::serve(file, lock == "locked", fence == "fenced");
    }
    let cases = [
        ("unlocked", "open", "lock.expiry = 'watchdog'", "1ms..9ms", true),
        ("locked", "open", "lock.expiry = 'watchdog'", "1ms..9ms", false),
        ("locked", "open", "lock.expiry = 'lease'\nlock.ttl = '150ms'", "200ms..400ms", true),
        (
            "locked",
            "fenced",
            "lock.expiry = 'lease'\nlock.ttl = '150ms'\nresource.fenced = true",
            "200ms..400ms",
            false,
        ),
    ];
    for (lock, fence, settings, hold, loses_updates) in cases {
        the_checker_counts_the_stale_writes_that_the_file_saw(
            lock,
            fence,
            settings,
            hold,
            loses_updates,
        );
    }
    println!("counter: {} passed, 0 failed", cases.len());
}

fn the_checker_counts_the_stale_writes_that_the_file_saw(
    lock: &str,
    fence: &str,
    settings: &str,
    hold: &str,
    loses_updates: bool,
) {
    let (sandbox, program) = (Sandbox::new(), std::env::current_exe().unwrap());
    sandbox.write("counter.json", serde_json::to_vec(&Counter::default()).unwrap());
    let scenario = format!(
        "duration = '1200ms'
        lock.driver = {{ command = [{program:?}, 'driver', 'counter.json', '{lock}', '{fence}'] }}
        {settings}
        load = {{ workers = 4, clients = 1, hold = '{hold}', think = '0s..5ms' }}"
    );
    let variant = &sandbox.run(&scenario, &[]).variants()[0];
    let counter: Counter =
        serde_json::from_slice(&std::fs::read(sandbox.path("counter.json")).unwrap()).unwrap();
    let case = format!("{lock}, {fence}: {counter:?}, {}", variant["reasons"]);
    assert_eq!(variant["violations"]["no_lost_update"], counter.stale_writes, "{case}");
    assert_eq!(entries(&sandbox), counter.writes + counter.refused_writes, "{case}");
    assert_eq!(counter.value < counter.writes, loses_updates, "{case}");
    assert_eq!(counter.stale_writes > 0, loses_updates, "{case}");
    assert_eq!(counter.refused_writes > 0, fence == "fenced", "{case}");
}

/// Every entry in the history. The figure `acquired` leaves out one that raced with the run's end.
fn entries(sandbox: &Sandbox) -> u64 {
    let is_entry = |event: &Event| matches!(event, Event::Step { step: Step::Enter { .. }, .. });
    sandbox.events(VARIANT_FOLDER).filter(is_entry).count() as u64
}
