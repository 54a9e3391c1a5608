//! How settings are declared, read from TOML and written back. It knows no particular key.
//!
//! A file and each `--set` become a `tree` whose values remember where they were written. Trees are
//! `merge`d, and only then converted, so a mistake is shown where it was made, whichever layer it came
//! from. The `settings!` macro declares a table, with a `form` for each of its values.

mod duration;
mod error;
mod field;
mod files;
pub mod form;
mod key;
pub mod merge;
mod overrides;
mod place;
pub mod schema;
mod settings;
mod table;
pub mod tree;
mod usage;
pub mod words;

pub use duration::{format_duration, parse_duration};
pub use error::{Read, ScenarioError};
pub use field::{Field, parse_ratio};
pub use files::{Files, NamedIn, Opener};
pub use key::{Key, Shape};
pub use overrides::Override;
pub use place::{Layer, Place};
pub(crate) use settings::settings;
pub use settings::{Binding, Resolved, Setting, Settings, defaults, group, not_a_key};
pub use table::Table;
pub use usage::{Condition, Usage};
pub use words::Word;
