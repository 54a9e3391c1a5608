//! What must hold of each parser, whatever its input. None may panic, hang or hoard memory.

mod framing;
mod history;
mod log;
mod protocol;
mod scenario;

/// Panics if a property is broken. Returns nothing if the parser refused the input.
pub type Target = fn(&[u8]) -> Option<()>;

/// Each has a folder of this name in `seeds`.
pub const ALL: [(&str, Target); 6] = [
    ("framing", framing::check),
    ("history", history::check),
    ("log", log::check),
    ("protocol", protocol::check),
    ("scenario", scenario::check_file),
    ("values", scenario::check_values),
];
