//! A message of the driver protocol that is accepted can be written as one line, and read again.

#[allow(dead_code)]
#[path = "../../drivers/src/protocol.rs"]
mod messages;

use messages::{Order, Report, line};
use serde::Serialize;

pub fn check(text: &[u8]) -> Option<()> {
    round_trip(text, Order::parse).or(round_trip(text, Report::parse))
}

fn round_trip<T: Serialize>(text: &[u8], parse: fn(&[u8]) -> serde_json::Result<T>) -> Option<()> {
    let written = line(&parse(text).ok()?);
    assert_eq!(written.iter().filter(|&&byte| byte == b'\n').count(), 1);
    assert_eq!(line(&parse(&written).unwrap()), written);
    Some(())
}
