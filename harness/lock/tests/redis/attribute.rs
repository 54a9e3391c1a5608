//! Functions under `#[locked]`.

use std::fmt::Display;

use lockstorm_lock::{Error, Locks, locked};

use crate::support::*;

struct Order {
    id: u64,
}

struct Warehouse {
    locks: Locks,
    city: &'static str,
    shipped: Vec<u64>,
}

impl Warehouse {
    #[locked(locks = self.locks, key = "{{{self.city}}}:{order.id:03}", token = token)]
    async fn ship(&mut self, order: &Order, server: &Server) -> Result<u64, Error> {
        assert!(server.has("{oslo}:007"));
        self.shipped.push(order.id);
        Ok(token)
    }
}

#[locked(key = "parse:{text}", wait = "forever", lease = "1m")]
async fn parse(
    locks: Locks,
    text: String,
) -> Result<Box<dyn Display + Send>, Box<dyn std::error::Error + Send + Sync>> {
    if text.is_empty() {
        return Ok(Box::new("nothing"));
    }
    Ok(Box::new(text.parse::<u8>()?))
}

#[locked(key = "hang:{id}", wait = PATIENCE, watchdog = "5s", max_hold = ms(50))]
async fn hang(locks: &Locks, Order { id }: Order) -> Result<impl Display, Error> {
    std::future::pending::<()>().await;
    Ok(id)
}

#[tokio::test]
async fn the_body_runs_under_the_lock_and_not_at_all_when_it_is_busy() {
    let server = Server::start();
    let mut warehouse =
        Warehouse { locks: server.client().await, city: "oslo", shipped: Vec::new() };
    let token = warehouse.ship(&Order { id: 7 }, &server).await.unwrap();

    let rival = try_now(&server.client().await, "{oslo}:007").await.unwrap();
    assert!(rival.token() > token);
    assert_eq!(warehouse.ship(&Order { id: 7 }, &server).await, Err(Error::Busy));
    assert_eq!(warehouse.shipped, [7]);
    warehouse.locks.drain(PATIENCE).await.unwrap();
    assert_eq!(rival.release().await, Ok(()), "a lock that was not acquired is not released");
}

#[tokio::test]
async fn a_body_that_fails_or_returns_early_releases() {
    let server = Server::start();
    let locks = server.client().await;
    for (text, expected) in [("", Some("nothing")), ("12", Some("12")), ("twelve", None)] {
        let outcome = tokio::spawn(parse(locks.clone(), text.into())).await.unwrap();
        assert_eq!(outcome.ok().map(|value| value.to_string()).as_deref(), expected);
        assert!(!server.has(&format!("parse:{text}")));
    }
}

#[tokio::test]
async fn a_body_is_stopped_when_the_lock_is_lost() {
    let server = Server::start();
    assert_eq!(soon(hang(&server.client().await, Order { id: 1 })).await.err(), Some(Error::Lost));
}

#[locked(key = "account:{id}", token = token)]
async fn debit(locks: &Locks, id: u64) -> Result<u64, Error> {
    Ok(token)
}

#[locked(key = "account:{id}", token = token)]
async fn close(locks: &Locks, id: u64) -> Result<[u64; 2], Error> {
    Ok([token, debit(locks, id).await?])
}

#[tokio::test]
async fn a_function_that_calls_another_with_the_same_key_re_enters() {
    let server = Server::start();
    let locks = server.client().await;
    let [outer, inner] =
        tokio::spawn(async move { close(&locks, 7).await }).await.unwrap().unwrap();
    assert_eq!(outer, inner);
    assert!(!server.has("account:7"));
}
