//! The proxy's tests. Those with sockets run in front of a real `redis-server`.

mod commands;
mod conformance;
mod embedded;
mod fixture;
mod framing;
mod shaping;
mod tls;
#[cfg(feature = "toxiproxy")]
mod toxiproxy;
mod wires;
