//! The framer and the relay, on generated streams in generated splits.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::fixture::encode;
use super::shaping::drain;
use crate::Traffic;
use crate::conditions::Conditions;
use crate::effect::Flow;
use crate::frame::{FRAME_LIMIT_BYTES, Framer, Piece, elements};
use crate::pipe::End;
use crate::relay::Relay;

/// Any RESP2 or RESP3 value, encoded.
fn value() -> impl Strategy<Value = Vec<u8>> {
    let lines = ["+OK", "-ERR no", ":-12", "_", ",1.5", "#t", "(123", "$-1", "*-1"];
    let line = select(lines.to_vec()).prop_map(|line| format!("{line}\r\n").into_bytes());
    let blob = (select(vec!['$', '!', '=']), noise()).prop_map(|(marker, body)| {
        [format!("{marker}{}\r\n", body.len()).as_bytes(), &body, b"\r\n"].concat()
    });
    prop_oneof![line, blob].prop_recursive(4, 32, 5, |value| {
        (select(vec!['*', '~', '>', '%', '|']), vec(value, 0..6)).prop_map(
            |(marker, mut children)| {
                let paired = matches!(marker, '%' | '|');
                let length = if paired { children.len() / 2 } else { children.len() };
                children.truncate(if paired { 2 * length } else { length });
                children.extend((marker == '|').then(|| b"+described\r\n".to_vec()));
                [format!("{marker}{length}\r\n").into_bytes(), children.concat()].concat()
            },
        )
    })
}

/// Bytes that come close to being RESP.
fn noise() -> impl Strategy<Value = Vec<u8>> {
    let fragments =
        ["*", "$", ">", "|", "%", "+", "-", "1", "2", "\r\n", "\r", "\n", "é", "message"];
    let fragment = prop_oneof![20 => select(fragments.to_vec()), 1 => Just("18446744073709551615")];
    vec(fragment, 0..12).prop_map(|fragments| fragments.concat().into_bytes())
}

fn split<'a>(mut stream: &'a [u8], sizes: &'a [usize]) -> impl Iterator<Item = &'a [u8]> {
    sizes.iter().cycle().map_while(move |&size| {
        stream.split_off(..size.min(stream.len())).filter(|chunk| !chunk.is_empty())
    })
}

fn whole_frames(stream: &[u8], sizes: &[usize]) -> Vec<Vec<u8>> {
    let (mut framer, mut frames) = (Framer::default(), Vec::new());
    for chunk in split(stream, sizes) {
        framer.feed(chunk, |piece| {
            if let Piece::Whole(frame) = piece {
                frames.push(frame.to_vec());
            }
        });
    }
    frames
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_split_of_a_stream_gives_its_frames(frames in vec(value(), 0..6), sizes in vec(1..40_usize, 1..6)) {
        prop_assert_eq!(whole_frames(&frames.concat(), &sizes), frames);
    }

    #[test]
    fn any_bytes_come_through_unchanged(
        parts in vec(prop_oneof![value(), noise()], 0..6),
        sizes in vec(1..40_usize, 1..6),
    ) {
        let stream = parts.concat();
        prop_assert_eq!(whole_frames(&stream, &sizes), whole_frames(&stream, &[usize::MAX]));
        let (mut relay, conditions) = (Relay::new(Traffic::Commands), &mut Conditions::new(1));
        let _tap = conditions.taps.open();
        for flow in [Flow::Requests, Flow::Replies] {
            for chunk in split(&stream, &sizes) {
                relay.receive(flow, chunk, conditions, 0);
            }
            relay.receive_end(flow, End::Close, conditions, 0);
            let delivered = drain(relay.pipe(flow), conditions, 0).into_iter().flat_map(|(_, bytes)| bytes);
            prop_assert_eq!(delivered.collect::<Vec<_>>(), stream.clone());
        }
    }

    #[test]
    fn a_commands_elements_are_its_arguments(arguments in vec(noise(), 1..6)) {
        let command = redis::Cmd::new().arg(&arguments).get_packed_command();
        prop_assert_eq!(elements(&command).collect::<Vec<_>>(), arguments);
    }
}

#[test]
fn a_long_frame_is_passed_on_in_pieces_and_the_next_is_whole() {
    let ping = encode("PING");
    let stream = [encode(&"x".repeat(3 * FRAME_LIMIT_BYTES)), ping.clone()].concat();
    let (mut framer, mut passed) = (Framer::default(), Vec::new());
    for (index, chunk) in stream.chunks(1000).enumerate() {
        framer.feed(chunk, |piece| passed.extend_from_slice(piece.bytes()));
        assert!(index * 1000 <= passed.len() + FRAME_LIMIT_BYTES);
    }
    assert!(passed == stream);
    assert_eq!(whole_frames(&stream, &[1000]), [ping]);
}

#[test]
fn deep_nesting_needs_no_stack() {
    let frame = ["*1\r\n".repeat(200_000), ":1\r\n".into()].concat().into_bytes();
    assert!(whole_frames(&frame, &[7]) == [frame]);
}
