//! The body of a remote-write 1.0 request: a protobuf message, compressed as one Snappy block.

use prometheus::proto::{Metric, MetricFamily, MetricType};
use prost::Message;

#[derive(Message)]
struct WriteRequest {
    #[prost(message, repeated, tag = "1")]
    series: Vec<TimeSeries>,
}

#[derive(Message)]
struct TimeSeries {
    /// Sorted by name.
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
}

#[derive(Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct Sample {
    #[prost(double, tag = "1")]
    value: f64,
    #[prost(int64, tag = "2")]
    unix_ms: i64,
}

/// The NaN that says that a series has ended.
const STALE_MARKER: f64 = f64::from_bits(0x7ff0_0000_0000_0002);

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Values,
    StaleMarkers,
}

/// The series that a scrape of these families would store, under the job `lockstorm`.
pub fn encode(families: &[MetricFamily], content: Content, unix_ms: i64) -> Vec<u8> {
    let mut series = Vec::new();
    for family in families {
        for metric in family.get_metric() {
            for (suffix, bound, value) in flatten(family.get_field_type(), metric) {
                let name = format!("{}{suffix}", family.name());
                let own = metric.get_label().iter().map(|label| (label.name(), label.value()));
                let mut labels: Vec<Label> = own
                    .chain([("__name__", name.as_str()), ("job", "lockstorm")])
                    .chain(bound.as_deref().map(|bound| ("le", bound)))
                    .map(|(name, value)| Label { name: name.into(), value: value.into() })
                    .collect();
                labels.sort_by(|left, right| left.name.cmp(&right.name));
                let value = if content == Content::Values { value } else { STALE_MARKER };
                series.push(TimeSeries { labels, samples: vec![Sample { value, unix_ms }] });
            }
        }
    }
    let mut body = snap::raw::Encoder::new()
        .compress_vec(&WriteRequest { series }.encode_to_vec())
        .expect("one variant is far below Snappy's 4 GiB");
    body.shrink_to_fit();
    body
}

/// Each sample's suffix to the name, its bucket's bound, and its value.
fn flatten(kind: MetricType, metric: &Metric) -> Vec<(&'static str, Option<String>, f64)> {
    match kind {
        MetricType::COUNTER => vec![("", None, metric.get_counter().get_value())],
        MetricType::HISTOGRAM => {
            let histogram = metric.get_histogram();
            let count = histogram.get_sample_count() as f64;
            let buckets = histogram.get_bucket().iter().map(|bucket| {
                let bound = bucket.upper_bound().to_string();
                ("_bucket", Some(bound), bucket.cumulative_count() as f64)
            });
            let totals = [
                ("_bucket", Some("+Inf".into()), count),
                ("_count", None, count),
                ("_sum", None, histogram.get_sample_sum()),
            ];
            buckets.chain(totals).collect()
        }
        _ => vec![("", None, metric.get_gauge().get_value())],
    }
}
