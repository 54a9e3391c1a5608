//! A Redis lock for tokio.
