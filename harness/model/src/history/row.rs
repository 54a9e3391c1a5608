//! An event as one line of JSON: a step is an array, to keep it short, and a note is an object.
//!
//! A history is nearly all steps, so those bypass serde, which takes several times as long.

use serde::{Deserialize, Serialize};

use super::{Event, Note, Step};
use crate::time::Nanos;

const NOT_A_STEP: &str = r#"it is not a step, which looks like [1204377, 0, "ask", 17]"#;

#[derive(Serialize, Deserialize)]
struct NoteRow<N> {
    at: Nanos,
    #[serde(flatten)]
    note: N,
}

pub fn encode(event: &Event, line: &mut Vec<u8>) -> serde_json::Result<()> {
    let (at, client, step) = match *event {
        Event::Note { at, ref note } => return serde_json::to_writer(line, &NoteRow { at, note }),
        Event::Step { at, client, step } => (at, client, step),
    };
    let (name, detail, due) = match step {
        Step::Ask { key, due } => ("ask", Some(key), due),
        Step::Refused => ("refused", None, None),
        Step::Cancelled => ("cancelled", None, None),
        Step::Error => ("error", None, None),
        Step::Enter { token } => ("enter", token, None),
        Step::Renewed { margin } => ("renewed", Some(margin), None),
        Step::Lost => ("lost", None, None),
        Step::Exit => ("exit", None, None),
        Step::Fail => ("fail", None, None),
        Step::Abort => ("abort", None, None),
        Step::Released => ("released", None, None),
        Step::NotOwner => ("not_owner", None, None),
        Step::ReleaseError => ("release_error", None, None),
        Step::Kept => ("kept", None, None),
    };
    push_number(line, b'[', at);
    push_number(line, b',', client.into());
    line.extend_from_slice(b",\"");
    line.extend_from_slice(name.as_bytes());
    line.push(b'"');
    detail.into_iter().chain(due).for_each(|number| push_number(line, b',', number));
    line.push(b']');
    Ok(())
}

fn push_number(line: &mut Vec<u8>, mark: u8, number: u64) {
    line.push(mark);
    line.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

pub fn decode(line: &[u8]) -> serde_json::Result<Event> {
    if line.first() == Some(&b'[') {
        return decode_step(Rest(line)).ok_or_else(|| serde::de::Error::custom(NOT_A_STEP));
    }
    let NoteRow::<Note> { at, note } = serde_json::from_slice(line)?;
    Ok(Event::note(at, note))
}

fn decode_step(mut rest: Rest<'_>) -> Option<Event> {
    let at = rest.number(b'[')?;
    let client = rest.number(b',')?.try_into().ok()?;
    let step = match rest.name()? {
        b"ask" => Step::Ask { key: rest.number(b',')?, due: rest.number(b',') },
        b"refused" => Step::Refused,
        b"cancelled" => Step::Cancelled,
        b"error" => Step::Error,
        b"enter" => Step::Enter { token: rest.number(b',') },
        b"renewed" => Step::Renewed { margin: rest.number(b',')? },
        b"lost" => Step::Lost,
        b"exit" => Step::Exit,
        b"fail" => Step::Fail,
        b"abort" => Step::Abort,
        b"released" => Step::Released,
        b"not_owner" => Step::NotOwner,
        b"release_error" => Step::ReleaseError,
        b"kept" => Step::Kept,
        _ => return None,
    };
    rest.after(b']')?.is_empty().then_some(Event::Step { at, client, step })
}

/// What is left of a step's line. It moves on only past what it returns.
struct Rest<'a>(&'a [u8]);

impl<'a> Rest<'a> {
    /// What follows `mark`, if that comes next.
    fn after(&self, mark: u8) -> Option<&'a [u8]> {
        Some(self.0.trim_ascii_start().strip_prefix(&[mark])?.trim_ascii_start())
    }

    fn number(&mut self, mark: u8) -> Option<u64> {
        let digits = self.after(mark)?;
        let (number, length) = atoi_simd::parse_prefix_pos::<u64, false>(digits).ok()?;
        self.0 = &digits[length..];
        Some(number)
    }

    fn name(&mut self) -> Option<&'a [u8]> {
        let quoted = self.after(b',')?.strip_prefix(b"\"")?;
        let length = quoted.iter().position(|&byte| byte == b'"')?;
        self.0 = &quoted[length + 1..];
        Some(&quoted[..length])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    /// Each kind of step, with the end of its array in format 1.
    fn steps(detail: u64, due: Nanos) -> [(Step, Value); 16] {
        [
            (Step::Ask { key: detail, due: None }, json!(["ask", detail])),
            (Step::Ask { key: detail, due: Some(due) }, json!(["ask", detail, due])),
            (Step::Refused, json!(["refused"])),
            (Step::Cancelled, json!(["cancelled"])),
            (Step::Error, json!(["error"])),
            (Step::Enter { token: None }, json!(["enter"])),
            (Step::Enter { token: Some(detail) }, json!(["enter", detail])),
            (Step::Renewed { margin: detail }, json!(["renewed", detail])),
            (Step::Lost, json!(["lost"])),
            (Step::Exit, json!(["exit"])),
            (Step::Fail, json!(["fail"])),
            (Step::Abort, json!(["abort"])),
            (Step::Released, json!(["released"])),
            (Step::NotOwner, json!(["not_owner"])),
            (Step::ReleaseError, json!(["release_error"])),
            (Step::Kept, json!(["kept"])),
        ]
    }

    /// Of every length.
    fn number() -> impl Strategy<Value = u64> {
        (any::<u64>(), 0..64).prop_map(|(bits, shift)| bits >> shift)
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn a_step_is_written_and_read_as_a_json_library_would(
            at in number(), client: u32, detail in number(), due in number(),
        ) {
            for (step, end) in steps(detail, due) {
                let start = [json!(at), json!(client)];
                let array: Value = start.iter().chain(end.as_array().unwrap()).cloned().collect();
                let (event, mut line) = (Event::Step { at, client, step }, Vec::new());
                encode(&event, &mut line).unwrap();
                prop_assert_eq!(&line, &array.to_string().into_bytes());
                prop_assert_eq!(&decode(&line).unwrap(), &event);
                prop_assert_eq!(decode(format!("{array:#}\r\n").as_bytes()).unwrap(), event);
            }
        }
    }

    #[test]
    fn anything_else_in_brackets_is_refused() {
        for line in [
            r#"[]"#,
            r#"[1,0,"exit""#,
            r#"[1,0,"exit",]"#,
            r#"[1,0,"exit",2]"#,
            r#"[1,0,"exit"]]"#,
            r#"[1,0,"leave"]"#,
            r#"[1,0,"ask"]"#,
            r#"[1,0,"enter",-1]"#,
            r#"[1,0,"enter",18446744073709551616]"#,
            r#"[1,0,"enter",100000000000000000000]"#,
            r#"[1.5,0,"exit"]"#,
            r#"[1,4294967296,"exit"]"#,
        ] {
            assert_eq!(decode(line.as_bytes()).unwrap_err().to_string(), NOT_A_STEP, "{line}");
        }
    }
}
