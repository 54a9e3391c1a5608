//! A sentence that keeps users' names and settings apart from its own words, so that each output can
//! mark and escape them in its own way.

use std::fmt;

use crate::rows;

const LISTED: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Sentence(pub Vec<Piece>);

#[derive(Clone, Debug)]
pub enum Piece {
    Words(String),
    Name(String),
    Code(String),
}

/// Joins words and other sentences.
macro_rules! sentence {
    ($($part:expr),+ $(,)?) => {
        $crate::sentence::Sentence([$($crate::sentence::Sentence::from($part).0),+].concat())
    };
}
pub(crate) use sentence;

impl Sentence {
    pub fn name(name: &str) -> Self {
        Self(vec![Piece::Name(name.into())])
    }

    pub fn code(code: impl Into<String>) -> Self {
        Self(vec![Piece::Code(code.into())])
    }

    /// Such as "a, b, c and 4 more".
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::list_up_to(LISTED, items)
    }

    pub fn list_up_to(limit: usize, items: impl IntoIterator<Item = Self>) -> Self {
        let mut items = Vec::from_iter(items);
        // "And 1 more" would take as much room as the one.
        if items.len() > limit + 1 {
            let more = items.split_off(limit).len();
            items.push(format!("{} more", rows::count(more as u64)).into());
        }
        let last = items.len().saturating_sub(1);
        let joined = items.into_iter().enumerate().flat_map(|(index, item)| match index {
            0 => item.0,
            _ => sentence![if index == last { " and " } else { ", " }, item].0,
        });
        Self(joined.collect())
    }
}

impl Piece {
    /// A matrix puts commas in its variants' names, which would read as a list without quotes.
    pub fn quotes(name: &str) -> [&'static str; 2] {
        if name.contains(',') { ["“", "”"] } else { ["", ""] }
    }
}

impl From<String> for Sentence {
    fn from(words: String) -> Self {
        Self(vec![Piece::Words(words)])
    }
}

impl From<&str> for Sentence {
    fn from(words: &str) -> Self {
        words.to_owned().into()
    }
}

impl fmt::Display for Sentence {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Words(words) => formatter.write_str(words),
            Piece::Name(name) => {
                let [open, close] = Piece::quotes(name);
                write!(formatter, "{open}{name}{close}")
            }
            Piece::Code(code) => write!(formatter, "`{code}`"),
        })
    }
}
