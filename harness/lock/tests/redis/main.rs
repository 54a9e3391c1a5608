//! The lock against real Redis servers, which the tests start and stop. One binary, to link once.

mod basics;
mod support;
