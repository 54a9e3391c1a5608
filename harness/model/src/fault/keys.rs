//! The keys that several kinds of fault have.

use std::time::Duration;

use super::effect::{Direction, Operation};
use crate::format::{Setting, form};
use crate::limits;

pub fn delay() -> Setting<Duration> {
    form::duration().about("The time that is added")
}

pub fn direction() -> Setting<Direction> {
    form::word()
        .or(Direction::Both)
        .about("Which bytes are affected: `both`, `requests` or `replies`")
}

pub fn operation() -> Setting<Operation> {
    form::word().about(
        "`acquire`, `renew`, `release`, or `notify` (a message to a waiter; only for `drop_reply` and `delay_reply`)",
    )
}

pub fn count() -> Setting<u32> {
    form::whole(1..=limits::COUNT).or(1).about("How many commands, over all the targeted links")
}
