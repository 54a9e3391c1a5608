//! The proxy passes on every byte, and finds the same frames however the stream is split.

#[path = "../../proxy/src/frame.rs"]
mod frame;

use frame::{Framer, Piece, elements};

pub fn check(stream: &[u8]) -> Option<()> {
    let frames = frames(stream, usize::MAX);
    for size in [1, 2, 3, 7] {
        assert_eq!(self::frames(stream, size), frames);
    }
    for frame in &frames {
        assert_eq!(self::frames(frame, usize::MAX), std::slice::from_ref(frame));
        assert!(elements(frame).map(<[u8]>::len).sum::<usize>() < frame.len());
    }
    (frames.concat() == stream).then_some(())
}

fn frames(stream: &[u8], chunk_size: usize) -> Vec<Vec<u8>> {
    let (mut framer, mut frames, mut passed) = (Framer::default(), Vec::new(), Vec::new());
    for chunk in stream.chunks(chunk_size) {
        framer.feed(chunk, |piece| {
            passed.extend_from_slice(piece.bytes());
            frames.extend(matches!(piece, Piece::Whole(_)).then(|| piece.bytes().to_vec()));
        });
    }
    passed.extend(framer.finish());
    assert_eq!(passed, stream);
    frames
}
