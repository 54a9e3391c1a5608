//! One line of `MONITOR`: `1700000000.123456 [0 10.0.0.7:51234] "SET" "key" "value"`.
//!
//! Words stay as the server escaped them. That is as good for comparing them, and costs no copy.

use std::hash::Hasher;
use std::net::SocketAddr;

use rustc_hash::FxHasher;

use crate::time::Nanos;

/// A reader may cut a line here. What is cut is a value, or a part of a script's arguments.
pub const LINE_LIMIT_BYTES: usize = 1 << 18;
/// Leaves room to add any ttl to a stamp.
const STAMP_LIMIT_SECONDS: u64 = 1 << 32;
const SHOWN_BYTES: usize = 200;
const AFTER_CLIENT: &[u8] = b"] ";

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// On the server's clock, since 1970.
    pub stamp: Nanos,
    pub(super) database: u32,
    /// Its address, or `lua`.
    pub(super) client: &'a [u8],
    pub(super) words: Words<'a>,
}

impl<'a> Line<'a> {
    /// Takes it with or without the protocol's `+`.
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let text = text.trim_ascii();
        let (seconds, rest) = number(text.strip_prefix(b"+").unwrap_or(text))?;
        let (micros, rest) = rest.strip_prefix(b".")?.split_at_checked(6)?;
        let (micros, []) = number(micros)? else { return None };
        let (database, rest) = number(rest.strip_prefix(b" [")?)?;
        let (client, words) = rest.split_at(memchr::memchr(b'"', rest)?);
        Some(Self {
            stamp: (seconds < STAMP_LIMIT_SECONDS)
                .then(|| (seconds * 1_000_000 + micros) * 1000)?,
            database: database.try_into().ok()?,
            client: client.strip_prefix(b" ")?.strip_suffix(AFTER_CLIENT)?,
            words: Words(words),
        })
    }

    pub(super) fn outline(&self) -> Outline {
        let Self { stamp, database, client, words } = *self;
        Outline { stamp, database, client_bytes: client.len(), words_bytes: words.0.len() }
    }

    /// The address that it came from, unless it is a call inside a script.
    pub fn address(&self) -> Option<SocketAddr> {
        str::from_utf8(self.client).ok()?.parse().ok()
    }

    /// The command's name and arguments, as they were sent.
    pub fn arguments(&self) -> impl Iterator<Item = Vec<u8>> {
        self.words.map(unescape)
    }

    pub fn is_in_script(&self) -> bool {
        self.client == b"lua"
    }
}

/// A parsed line without its text, so that whoever owns the text need not parse it again.
#[derive(Clone, Copy)]
pub(super) struct Outline {
    pub stamp: Nanos,
    database: u32,
    client_bytes: usize,
    words_bytes: usize,
}

impl Outline {
    /// `text` is what was parsed.
    pub fn line(self, text: &[u8]) -> Line<'_> {
        let text = text.trim_ascii_end();
        let (head, words) = text.split_at(text.len() - self.words_bytes);
        let end = head.len() - AFTER_CLIENT.len();
        let client = &head[end - self.client_bytes..end];
        Line { stamp: self.stamp, database: self.database, client, words: Words(words) }
    }
}

fn number(text: &[u8]) -> Option<(u64, &[u8])> {
    let (number, length) = atoi_simd::parse_prefix_pos::<u64, false>(text).ok()?;
    Some((number, &text[length..]))
}

/// The words of a command, without their quotes. The last may have been cut.
#[derive(Clone, Copy)]
pub struct Words<'a>(&'a [u8]);

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let text = self.0.trim_ascii_start().strip_prefix(b"\"")?;
        let is_closing = |&quote: &usize| {
            text[..quote].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0
        };
        let end = memchr::memchr_iter(b'"', text).find(is_closing).unwrap_or(text.len());
        self.0 = text.get(end + 1..).unwrap_or_default();
        Some(&text[..end])
    }
}

pub fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = FxHasher::default();
    hasher.write(bytes);
    hasher.finish()
}

pub fn unescape(word: &[u8]) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::with_capacity(word.len()), word);
    let digit = |byte: &u8| char::from(*byte).to_digit(16).unwrap_or(0) as u8;
    loop {
        let (byte, length) = match rest {
            [] => return bytes,
            [b'\\', b'x', high, low, ..] => (digit(high) << 4 | digit(low), 4),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'a', ..] => (7, 2),
            [b'\\', b'b', ..] => (8, 2),
            [b'\\', byte, ..] => (*byte, 2),
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// A name as its user wrote it if that is printable text, and otherwise with its escapes.
pub fn readable(word: &[u8]) -> String {
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && *byte != b'\\';
    if word.len() <= SHOWN_BYTES && word.iter().all(is_plain) {
        return String::from_utf8_lossy(word).into_owned();
    }
    let is_printable = |text: &String| !text.contains(char::is_control);
    let mut text = (String::from_utf8(unescape(word)).ok().filter(is_printable))
        .unwrap_or_else(|| String::from_utf8_lossy(word).replace(char::is_control, "\u{fffd}"));
    if text.len() > SHOWN_BYTES {
        let end = (0..=SHOWN_BYTES).rfind(|&end| text.is_char_boundary(end));
        text.replace_range(end.unwrap_or(0).., "…");
    }
    text
}
