//! `lockstorm watch`, and `lockstorm check` on a capture.

mod captures;
mod drivers;
mod gaps;
mod outputs;
mod recognising;
