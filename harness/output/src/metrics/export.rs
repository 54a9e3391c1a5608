//! What the listener and the remote writer need of a set of series.

use std::sync::Arc;

use prometheus::proto::MetricFamily;

pub trait Export: Send + Sync {
    fn gather(&self) -> Vec<MetricFamily>;
    /// Whether its values may be moving.
    fn is_running(&self) -> bool;
}

pub type Exports = Arc<Vec<Arc<dyn Export>>>;
