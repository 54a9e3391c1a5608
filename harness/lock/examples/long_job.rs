//! A job that outlasts its ttl, runs on one machine at a time, and stops if it loses the lock.
//! Start it twice, or stop Redis while it runs.
//!
//! `cargo run -p lockstorm-lock --example long_job -- redis://127.0.0.1:6379`

use std::time::Duration;

use lockstorm_lock::{Error, Locks, Options};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args().nth(1).ok_or("give a Redis URL, such as redis://127.0.0.1:6379")?;
    let locks = Locks::connect(url).await?;

    // A crash frees the lock within the ttl, and a hang within the cap.
    let options = Options::watchdog(Duration::from_secs(2)).max_hold(Duration::from_secs(60));
    let outcome = match locks.try_lock("example:reindex", Duration::ZERO, options).await {
        Ok(guard) => guard.run(reindex).await,
        Err(error) => Err(error),
    };
    match outcome {
        Ok(()) => println!("done"),
        Err(Error::Busy) => println!("it is running elsewhere"),
        Err(Error::Lost) => println!("stopped: the lock was lost"),
        Err(error) => return Err(error.into()),
    }
    Ok(locks.drain(Duration::from_secs(2)).await?)
}

async fn reindex(token: u64) {
    for part in 1..=5 {
        tokio::time::sleep(Duration::from_secs(1)).await;
        // Send the token with each write, and have the index refuse any lower than it has seen.
        println!("wrote part {part} of 5 under token {token}");
    }
}
