//! `lockstorm watch`, and `lockstorm check` on a capture.

mod application;
mod captures;
mod drivers;
mod gaps;
mod outputs;
mod recognising;
