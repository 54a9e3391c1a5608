//! The proxy's tests. Those with sockets run in front of a real `redis-server`.

mod commands;
mod conformance;
mod embedded;
mod framing;
mod rig;
mod shaping;
mod tls;
#[cfg(feature = "toxiproxy")]
mod toxiproxy;
mod wires;
