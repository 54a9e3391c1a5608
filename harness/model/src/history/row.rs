//! An event as one line of JSON: a step is an array, to keep it short, and a note is an object.

use serde::{Deserialize, Serialize};

use super::{Client, Event, Note, Step};
use crate::time::Nanos;

#[derive(Serialize, Deserialize)]
struct StepRow(
    Nanos,
    Client,
    Name,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<Nanos>,
);

#[derive(Serialize, Deserialize)]
struct NoteRow<N> {
    at: Nanos,
    #[serde(flatten)]
    note: N,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Name {
    Ask,
    Refused,
    Cancelled,
    Error,
    Enter,
    Renewed,
    Lost,
    Exit,
    Fail,
    Abort,
    Released,
    NotOwner,
    ReleaseError,
    Kept,
}

pub fn encode(event: &Event, line: &mut Vec<u8>) -> serde_json::Result<()> {
    let (at, client, step) = match *event {
        Event::Note { at, ref note } => return serde_json::to_writer(line, &NoteRow { at, note }),
        Event::Step { at, client, step } => (at, client, step),
    };
    let (name, value, due) = match step {
        Step::Ask { key, due } => (Name::Ask, Some(key), due),
        Step::Refused => (Name::Refused, None, None),
        Step::Cancelled => (Name::Cancelled, None, None),
        Step::Error => (Name::Error, None, None),
        Step::Enter { token } => (Name::Enter, token, None),
        Step::Renewed { margin } => (Name::Renewed, Some(margin), None),
        Step::Lost => (Name::Lost, None, None),
        Step::Exit => (Name::Exit, None, None),
        Step::Fail => (Name::Fail, None, None),
        Step::Abort => (Name::Abort, None, None),
        Step::Released => (Name::Released, None, None),
        Step::NotOwner => (Name::NotOwner, None, None),
        Step::ReleaseError => (Name::ReleaseError, None, None),
        Step::Kept => (Name::Kept, None, None),
    };
    serde_json::to_writer(line, &StepRow(at, client, name, value, due))
}

pub fn decode(line: &[u8]) -> serde_json::Result<Event> {
    if line.first() != Some(&b'[') {
        let NoteRow::<Note> { at, note } = serde_json::from_slice(line)?;
        return Ok(Event::note(at, note));
    }
    let StepRow(at, client, name, value, due) = serde_json::from_slice(line)?;
    let required = |field| value.ok_or_else(|| serde::de::Error::missing_field(field));
    let step = match name {
        Name::Ask => Step::Ask { key: required("key")?, due },
        Name::Refused => Step::Refused,
        Name::Cancelled => Step::Cancelled,
        Name::Error => Step::Error,
        Name::Enter => Step::Enter { token: value },
        Name::Renewed => Step::Renewed { margin: required("margin")? },
        Name::Lost => Step::Lost,
        Name::Exit => Step::Exit,
        Name::Fail => Step::Fail,
        Name::Abort => Step::Abort,
        Name::Released => Step::Released,
        Name::NotOwner => Step::NotOwner,
        Name::ReleaseError => Step::ReleaseError,
        Name::Kept => Step::Kept,
    };
    Ok(Event::Step { at, client, step })
}
