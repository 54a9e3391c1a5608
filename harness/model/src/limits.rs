//! How large a scenario may be. Each limit is well above real use, and stops a slip of the finger
//! from exhausting the machine.

use std::time::Duration;

pub const FILE_BYTES: usize = 4 << 20;
/// All the variants, written out in full. It leaves room below [`FILE_BYTES`], so that a saved
/// run's scenario can be read again.
pub const RESOLVED_BYTES: usize = 2 << 20;
pub const LINE_BYTES: usize = 65_536;
pub const STRING_BYTES: usize = 4_096;
pub const NAME_BYTES: usize = 200;
/// Tables and lists inside each other.
pub const NESTING: usize = 32;
/// Every `[[variant]]` times every combination of the matrix.
pub const VARIANTS: usize = 500;
/// Entries of a list or a table in one variant: faults, thresholds, directives, options.
pub const ENTRIES: usize = 256;
pub const DURATION: Duration = Duration::from_secs(7 * 24 * 3600);
pub const WORKERS: usize = 256;
/// Over all workers.
pub const CLIENTS: usize = 100_000;
pub const KEYS: u64 = 1_000_000_000;
pub const KEY_REPEAT: u64 = 1_000_000;
pub const ZIPF_EXPONENT: f64 = 100.0;
pub const DEPTH: u32 = 1_000;
/// Attempts a second.
pub const LOWEST_RATE: f64 = 0.001;
pub const HIGHEST_RATE: f64 = 10_000_000.0;
pub const QUEUE: usize = 10_000_000;
/// Redis servers that hold data.
pub const NODES: usize = 64;
/// Commands that one fault acts on.
pub const COUNT: u32 = 1_000_000_000;
pub const BYTES_PER_SECOND: u64 = 1_000_000_000_000;
/// A file of measured durations.
pub const MEASURED_FILE_BYTES: usize = 64 << 20;
/// The distinct durations that are kept of one.
pub const MEASURED_GROUPS: usize = 500;
/// How often one of them may have occurred.
pub const MEASUREMENTS: u64 = 1_000_000_000_000;
