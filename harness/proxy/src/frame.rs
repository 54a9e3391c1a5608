//! Cuts a stream of RESP2 or RESP3 into frames, however it was split, without building values.

/// The most that is kept back of one unfinished frame. A longer one is passed on in pieces.
pub const FRAME_LIMIT_BYTES: usize = 1 << 20;

/// A stretch of the stream. Joined in order, the pieces are the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Whole(&'a [u8]),
    /// The start of a frame that is too long to keep back.
    Head(&'a [u8]),
    /// More of that frame.
    Tail(&'a [u8]),
    /// Not RESP. Everything after it is foreign too.
    Foreign(&'a [u8]),
}

impl<'a> Piece<'a> {
    pub fn bytes(self) -> &'a [u8] {
        let (Self::Whole(bytes) | Self::Head(bytes) | Self::Tail(bytes) | Self::Foreign(bytes)) =
            self;
        bytes
    }
}

#[derive(Default)]
pub struct Framer {
    scanner: Scanner,
    unfinished: Vec<u8>,
    overlong: bool,
    foreign: bool,
}

impl Framer {
    pub fn feed(&mut self, mut bytes: &[u8], mut emit: impl FnMut(Piece)) {
        while !bytes.is_empty() {
            let scanned = if self.foreign { Scanned::Foreign } else { self.scanner.scan(bytes) };
            let length = if let Scanned::Ends(length) = scanned { length } else { bytes.len() };
            let (stretch, rest) = bytes.split_at(length);
            bytes = rest;
            match scanned {
                Scanned::Ends(_) if self.overlong => {
                    self.overlong = false;
                    emit(Piece::Tail(stretch));
                }
                Scanned::Ends(_) if self.unfinished.is_empty() => emit(Piece::Whole(stretch)),
                Scanned::Ends(_) => emit(Piece::Whole(&self.take_with(stretch))),
                Scanned::Continues if self.overlong => emit(Piece::Tail(stretch)),
                Scanned::Continues if self.unfinished.len() + length > FRAME_LIMIT_BYTES => {
                    self.overlong = true;
                    emit(Piece::Head(&self.take_with(stretch)));
                }
                Scanned::Continues => self.unfinished.extend_from_slice(stretch),
                Scanned::Foreign => {
                    self.foreign = true;
                    emit(Piece::Foreign(&self.take_with(stretch)));
                }
            }
        }
    }

    /// What was kept back of a frame that the end of the stream cut short.
    pub fn finish(&mut self) -> Vec<u8> {
        self.take_with(&[])
    }

    fn take_with(&mut self, more: &[u8]) -> Vec<u8> {
        self.unfinished.extend_from_slice(more);
        std::mem::take(&mut self.unfinished)
    }
}

#[derive(Clone, Copy)]
enum Scanned {
    /// The frame ends after this many of the bytes.
    Ends(usize),
    Continues,
    Foreign,
}

/// Finds where a frame ends. Nesting needs no stack: a header adds its children to the values owed.
#[derive(Default)]
struct Scanner {
    state: State,
    /// Values that the frame still needs after the current one.
    owed: u64,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Marker,
    Line,
    Length {
        marker: u8,
        length: u64,
    },
    /// Bytes left of a string, with its line end.
    Blob(u64),
}

impl Scanner {
    fn scan(&mut self, bytes: &[u8]) -> Scanned {
        let mut position = 0;
        while position < bytes.len() {
            let Some((used, next)) = self.step(&bytes[position..]) else {
                return Scanned::Foreign;
            };
            position += used;
            self.state = next;
            if matches!(next, State::Marker) {
                let Some(owed) = self.owed.checked_sub(1) else {
                    return Scanned::Ends(position);
                };
                self.owed = owed;
            }
        }
        Scanned::Continues
    }

    /// Uses at least one byte. Returns how many and the next state, or nothing if this is not RESP.
    fn step(&mut self, bytes: &[u8]) -> Option<(usize, State)> {
        Some(match (self.state, bytes[0]) {
            (State::Marker, b'+' | b'-' | b':' | b'_' | b',' | b'#' | b'(') => (1, State::Line),
            (State::Marker, marker @ (b'$' | b'!' | b'=' | b'*' | b'~' | b'>' | b'%' | b'|')) => {
                (1, State::Length { marker, length: 0 })
            }
            (State::Line, _) => match bytes.iter().position(|&byte| byte == b'\n') {
                Some(end) => (end + 1, State::Marker),
                None => (bytes.len(), State::Line),
            },
            (State::Length { marker, length }, digit @ b'0'..=b'9') => {
                let length = length.checked_mul(10)?.checked_add(u64::from(digit - b'0'))?;
                (1, State::Length { marker, length })
            }
            // A length of -1 is RESP2's null, which has no body.
            (State::Length { length: 0, .. }, b'-') => (1, State::Line),
            (State::Length { .. }, b'\r') => (1, self.state),
            (State::Length { marker, length }, b'\n') => (1, self.open(marker, length)?),
            (State::Blob(left), _) if left <= bytes.len() as u64 => (left as usize, State::Marker),
            (State::Blob(left), _) => (bytes.len(), State::Blob(left - bytes.len() as u64)),
            (State::Marker | State::Length { .. }, _) => return None,
        })
    }

    fn open(&mut self, marker: u8, length: u64) -> Option<State> {
        let children = match marker {
            b'$' | b'!' | b'=' => return Some(State::Blob(length.checked_add(2)?)),
            b'%' => length.checked_mul(2)?,
            // Attributes precede the value that they describe.
            b'|' => length.checked_mul(2)?.checked_add(1)?,
            _ => length,
        };
        self.owed = self.owed.checked_add(children)?;
        Some(State::Marker)
    }
}

/// The leading strings and integers of an array or a push: a command's arguments, or a message's parts.
/// A null reads as empty. It stops at anything else.
pub fn elements(frame: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    let body = split_line(frame).filter(|_| matches!(frame[0], b'*' | b'>'));
    let mut rest = body.map_or(&[][..], |(_, body)| body);
    std::iter::from_fn(move || {
        let (line, after) = split_line(rest)?;
        let (element, after) = match line.split_first()? {
            (b'_', _) | (b'$', b"-1") => (&[][..], after),
            (b':' | b'+', text) => (text, after),
            (b'$', length) => {
                let (string, after) = after.split_at_checked(number(length)?)?;
                (string, after.get(2..)?)
            }
            _ => return None,
        };
        rest = after;
        Some(element)
    })
}

pub fn number(digits: &[u8]) -> Option<usize> {
    std::str::from_utf8(digits).ok()?.parse().ok()
}

fn split_line(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = bytes.iter().position(|&byte| byte == b'\r')?;
    Some((&bytes[..end], bytes.get(end + 2..)?))
}
