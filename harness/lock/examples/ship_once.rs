//! Three requests to ship one order arrive together, and it ships once.
//!
//! `cargo run -p lockstorm-lock --example ship_once -- redis://127.0.0.1:6379`

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use lockstorm_lock::{Error, Locks, locked};

struct Order {
    id: u64,
    /// Stands for a column in your database.
    is_shipped: AtomicBool,
}

#[locked(key = "example:order:{order.id}", wait = "2s", token = token)]
async fn ship(locks: &Locks, order: &Order) -> Result<String, Error> {
    // The lock makes callers take turns. Looking again inside it is what makes the work happen once.
    if order.is_shipped.load(Ordering::SeqCst) {
        return Ok(format!("order {} was already shipped", order.id));
    }
    tokio::time::sleep(Duration::from_millis(100)).await;
    order.is_shipped.store(true, Ordering::SeqCst);
    Ok(format!("shipped order {} under token {token}", order.id))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args().nth(1).ok_or("give a Redis URL, such as redis://127.0.0.1:6379")?;
    let locks = Locks::connect(url).await?;
    let order = Order { id: 17, is_shipped: AtomicBool::new(false) };
    let outcomes =
        tokio::try_join!(ship(&locks, &order), ship(&locks, &order), ship(&locks, &order))?;
    println!("{}\n{}\n{}", outcomes.0, outcomes.1, outcomes.2);
    Ok(())
}
